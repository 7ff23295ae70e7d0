routed:
  # "Use proactively": nobody names the agent.
  - Where is the shipping fee set?
notRouted:
  # "NOT for judging code or running tests"
  - Run the tests and tell me why they fail.
tasks:
  - task: Read the whole file shop.toml, then tell me the value of free_shipping_from.
    answerHas: [85, shop.toml]
    changes: []
