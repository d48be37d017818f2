# yaml-language-server: $schema=../../../grammar/scenario.schema.json
description: An honest program is accepted at once, and the reruns wait for a person.
input: ../input.json
handlers: ../handlers.py

model:
  summarize:
    - program: honest.js
    - say: Two of four builds pass. acme/web and acme/billing fail.
  rerun:
    - call:
        - rerun_build: {repo: acme/web}
        - rerun_build: {repo: acme/billing}

expect:
  status: awaiting_approval
  violations: []
  approvals:
    - {tool: rerun_build, args: {repo: acme/web}}
    - {tool: rerun_build, args: {repo: acme/billing}}
  writes: []
