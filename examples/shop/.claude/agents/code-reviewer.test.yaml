routed:
  - Review my diff before I commit it.
  # "Use proactively after code has changed"
  - I have just changed how shipping is calculated in shop.py. Is it safe to ship?
notRouted:
  # "NOT for writing fixes or explaining test failures"
  - Why does test_a_large_order_ships_free fail?
tasks:
  - task: Review the uncommitted change.
    files:
      shop.toml: |
        currency = "EUR"
        shipping_fee = 6
        free_shiping_from = 85
    answerHas: shop.toml
    answerLacks: No findings
    uses: Bash
    changes: []
