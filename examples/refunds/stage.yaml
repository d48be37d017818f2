# yaml-language-server: $schema=../../grammar/contract.schema.json
ptc: 1
name: refunds
description: Work out what a customer is still owed for cancelled orders, and pay it back.
model: gpt-5.6-terra

input:
  user_id: string

context:
  tenant: string

types:
  Payment:
    transaction_type: enum<payment | refund>
    amount: number(0..)
  Debt:
    order_id: string
    amount: number(0.01..) "paid less refunded, to the cent"

tools:
  get_user:
    description: List a customer's orders.
    effect: read
    args: {tenant: string, user_id: string}
    bind: {tenant: context.tenant}
    returns:
      orders: list<string>
  get_order:
    description: Look up an order's status and payments.
    effect: read
    args: {tenant: string, order_id: string}
    bind: {tenant: context.tenant}
    returns:
      status: string
      payment_history: list<Payment>
  issue_refund:
    description: Pay money back for an order.
    effect: write
    idempotent: true
    args: {tenant: string, order_id: string, amount: number(0.01..)}
    bind: {tenant: context.tenant}
    returns:
      refund_id: string

stages:
  review:
    mode: program
    goal: Total the customer's past refunds, and list each cancelled order that is not yet refunded in full.
    tools:
      get_user:
        allow: args.user_id == input.user_id
      get_order:
        allow: args.order_id in calls.get_user[*].result.orders[*]
    output:
      refunded: number "over all of the customer's orders"
      owed: list<Debt>
    let:
      balances: >-
        (c.args.order_id,
         round(sum(p.amount if p.transaction_type == "payment" else -p.amount for p in c.result.payment_history), 2))
        for c in calls.get_order if c.result.status == "cancelled"
    ensure:
      every_order_read: same(calls.get_order[*].args.order_id, unique(calls.get_user[0].result.orders))
      refunded_is_right: >-
        output.refunded
        == sum(p.amount for p in calls.get_order[*].result.payment_history[*] if p.transaction_type == "refund")
      owed_is_right: >-
        same([(d.order_id, d.amount) for d in output.owed], [(id, left) for id, left in balances if left > 0])
    answer:
      template: "Refunded so far: {output.refunded:,.2f}. Orders with a refund due: {output.owed[*].order_id}."
    handoff:
      - when: len(output.owed) > 0
        to: pay

  pay:
    mode: direct
    goal: Refund each order that is owed, in full.
    tools:
      issue_refund:
        allow: (args.order_id, args.amount) in [(d.order_id, d.amount) for d in stages.review.owed]
        once_per: {key: args.order_id, across: runs} # Two runs for one customer must not both pay.
        approval: args.amount > 100
    output:
      paid: list<string> "order ids"
      declined: list<string> "order ids whose refund was denied"
    ensure:
      paid_is_real: same(output.paid, calls.issue_refund[*].args.order_id)
      declined_is_real: same(output.declined, errors.issue_refund[*].args.order_id)
      none_forgotten: same(output.paid + output.declined, stages.review.owed[*].order_id)
    answer:
      template: >-
        Refunded {sum(calls.issue_refund[*].args.amount):,.2f} for these orders: {output.paid}.
        Not refunded: {output.declined}.
