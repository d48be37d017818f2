# yaml-language-server: $schema=../../../grammar/scenario.schema.json
description: The model looks at the notes to learn when prices rose, and then picks the accounts.
input: ../input.json
handlers: ../handlers.py

model:
  - program: |
      text(JSON.stringify({ look: await tools.search_notes({ words: "prices" }) }));
  - program: pick.js

expect:
  answer: "Closed since 2027-03-01: 7 of 60 accounts, worth €237.10 a month."
  violations: []
