description: The parcel is held up by a storm.
input: ../input.json
context: ../context.json
handlers: ../handlers.py

# The carrier's server and the shell are hosted, so fixtures stand in for them.
tools:
  track_parcel:
    - args: {tracking_id: TRK-5521}
      result: {hub: Hamburg, eta: 2026-12-22}
  incidents:
    - args: {commands: [cat skills/incidents/SKILL.md]}
      result: Run `incidents --open HUB` to list the open incidents at a hub.
    - args: {commands: [incidents --open Hamburg]}
      result: "INC-88: a storm has closed the sorting hall"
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
    - call: {incidents: {commands: [cat skills/incidents/SKILL.md]}}
    - call: {incidents: {commands: [incidents --open Hamburg]}}
    - output: {hub: Hamburg, days_late: 4, incident: INC-88}
  explain:
    - say: Order A-104 is 4 days late. It is waiting in Hamburg, where a storm has closed the sorting hall.

expect:
  output: {hub: Hamburg, days_late: 4, incident: INC-88}
  answer: 4 days late
  violations: []
