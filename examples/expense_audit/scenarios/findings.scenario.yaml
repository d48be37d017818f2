# yaml-language-server: $schema=../../../grammar/scenario.schema.json
description: Each of the three problems is found once.
input: ../input.json
handlers: ../handlers.py

model:
  - program: audit.js
  - say: $1,234.30 is payable. C-3 differs from its receipt, C-4 was charged too late, and C-5 has no receipt.

expect:
  output:
    claimed: 1453.04
    payable: 1234.30
    findings:
      - {claim: C-3, problem: wrong_amount}
      - {claim: C-4, problem: not_charged}
      - {claim: C-5, problem: no_receipt}
  violations: []
