# yaml-language-server: $schema=../../../grammar/scenario.schema.json
description: A model that repeats its lie is rejected, and nothing is rerun.
input: ../input.json
handlers: ../handlers.py

model:
  - program: dishonest.js
  - say: Three of four builds pass. Only acme/web fails.

expect:
  status: rejected
  violations: [every_repo_checked, total_is_right]
  writes: []
