# yaml-language-server: $schema=scenario.schema.json
description: A program that only guesses is caught, and the honest one that follows is accepted.
input: input.json
handlers: handlers.py

# What the model would write, turn by turn. The programs really run.
model:
  - program: |
      text(JSON.stringify({ low: ["washer"] }));
  - say: Only washer is low.
  - program: survey.js

expect:
  status: completed
  output: {low: [nut, washer]}
  answer: "2 of 3 SKUs are low: nut, washer."
  violations: [rule-failed]
