routed:
  - Run the tests and tell me why they fail.
notRouted:
  # "NOT for fixing them or reviewing a diff"
  - Review my diff before I commit it.
tasks:
  - task: Run the tests.
    files:
      shop.toml: |
        currency = "EUR"
        shipping_fee = 7
        free_shipping_from = 85
    answerMatches: 1 passed, 1 failed
    answerHas: test_a_small_order_pays_for_shipping
    uses: Bash
    changes: []
