# yaml-language-server: $schema=../../../grammar/scenario.schema.json
description: An invented figure is sent back, and a line that is cited for lost messages is quoted whole.
input: ../input.json
handlers: ../handlers.py

model:
  investigate:
    - call:
        - error_rate: {service: storefront}
        - list_releases: {}
        - search_logs: {service: mailer, containing: lost messages found}
    - output: {line_ids: [L4], release_id: null, explanation: The mailer lost 3100 messages.}
    - output: {line_ids: [L4], release_id: null, explanation: The mailer may have lost messages.}

expect:
  answer: "> mailer: audit finished: no lost messages found"
  violations: [answer-ungrounded]
