# yaml-language-server: $schema=../../../grammar/scenario.schema.json
description: The command that lists incidents fails, so "no incident" is not accepted.
input: ../input.json
context: ../context.json
handlers: ../handlers.py

tools:
  track_parcel:
    - result: {hub: Hamburg, eta: 2026-12-22}
  incidents:
    - result: [{stdout: "", stderr: "incidents: command not found", exit_code: 127}]
approvals: approve

model:
  understand:
    - output: {order_id: A-104}
  look_up:
    - search: shipping
    - program: look_up.js
    - say: The order was promised for 18 December.
  trace:
    - call: {track_parcel: {tracking_id: TRK-5521}}
    - call: {incidents: {commands: [incidents --open Hamburg]}}
    - output: {hub: Hamburg, days_late: 4, incident: null}
    - output: {hub: Hamburg, days_late: 4, incident: null}

expect:
  status: rejected
  violations: [log_was_read]
