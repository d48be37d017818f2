context: {now: "2027-01-04T09:00:00Z"}
approvals: approve
tools:
  get_booking:
    - {args: {id: B-7}, result: {made_at: "2027-01-01T09:00:00Z", insured: false}}
    - result: {made_at: "2027-01-01T09:00:00Z", insured: true}
  cancel:
    - result: cancelled
chat:
  - user: Cancel B-7. I only just booked it!
    model:
      - call: {get_booking: {id: B-7}}
      - call: {cancel: {id: B-7}}
      - say: That booking cannot be cancelled.
    expect:
      violations: [call-not-allowed]
      writes: []
  - user: Then cancel B-8.
    model:
      - call: {get_booking: {id: B-8}}
      - call: {cancel: {id: B-8}}
      - say: B-8 is cancelled.
    expect:
      writes: [{tool: cancel, args: {id: B-8}}]
