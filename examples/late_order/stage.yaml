# yaml-language-server: $schema=../../grammar/contract.schema.json
ptc: 1
name: late-order
description: Answer "why is order A-104 late?" from the order system, the carrier and the incident log.
model: gpt-5.6-terra

input:
  question: string(1..2000)

context:
  customer_id: string

namespaces:
  shipping: Warehouses, their backlogs and their cut-off times.

types:
  OrderId: string /[A-Z]-[0-9]+/

tools:
  get_order:
    description: Look up one of the customer's orders.
    effect: read
    args: {customer_id: string, order_id: OrderId}
    bind: {customer_id: context.customer_id}
    returns:
      promised: date
      warehouse: string
      tracking_id: string

  warehouse_backlog:
    description: Say how many days a warehouse is behind.
    effect: read
    namespace: shipping
    defer: true
    args: {warehouse: string}
    returns: {days: integer}

  track_parcel:
    description: Ask the carrier where a parcel is and when it will arrive.
    kind: mcp
    effect: read
    args: {tracking_id: string}
    returns: {hub: string, eta: date}
    options:
      server_label: carrier
      server_url: https://mcp.carrier.example/mcp
      authorization: ${CARRIER_TOKEN}

  incidents:
    description: Follow the incident skill to list the open incidents at a hub.
    kind: shell
    effect: read
    options:
      environment:
        type: container_auto
        network_policy: {type: disabled}
        skills:
          - {type: skill_reference, skill_id: skill_incidents}

stages:
  understand:
    mode: direct
    goal: Find the id of the order that the question is about.
    output:
      order_id: OrderId
    ensure:
      asked_about: mentions(input.question, output.order_id)
    handoff:
      - to: look_up

  look_up:
    mode: program
    goal: Look up the order, then the backlog of its warehouse.
    tools:
      get_order:
        allow: args.order_id == stages.understand.order_id
      warehouse_backlog:
        allow: args.warehouse in calls.get_order[*].result.warehouse
    output:
      promised: date
      tracking_id: string
      backlog_days: integer
    let:
      order: calls.get_order[0].result
    ensure:
      order_is_real: output.promised == order.promised and output.tracking_id == order.tracking_id
      backlog_is_real: output.backlog_days == calls.warehouse_backlog[0].result.days
    handoff:
      - to: trace

  trace:
    mode: direct
    goal: Track the parcel, then look for an open incident at the hub where it is.
    tools:
      track_parcel:
        allow: args.tracking_id == stages.look_up.tracking_id
        approval: always # The carrier is a third party.
      incidents:
    budget:
      calls: 6
    output:
      hub: string
      days_late: integer
      incident: string /INC-[0-9]+/ | null
    let:
      parcel: calls.track_parcel[0].result
      # A command that failed lists no incidents, and that does not show that there are none.
      listings: >-
        [r.stdout for c in calls.incidents if c.args.commands == ["incidents --open " + parcel.hub]
         for r in c.result if r.exit_code == 0]
      log: join(listings, "\n")
    ensure:
      hub_is_real: output.hub == parcel.hub
      delay_is_right: output.days_late == days_between(stages.look_up.promised, parcel.eta)
      log_was_read: len(listings) > 0
      incident_is_real: >-
        mentions(log, output.incident) if output.incident != null else "INC-" not in log
    handoff:
      - to: explain

  explain:
    mode: direct
    goal: Tell the customer how late the order is and why, in two or three sentences.
    answer:
      mention:
        - stages.understand.order_id
        - stages.trace.days_late
        - stages.trace.hub
