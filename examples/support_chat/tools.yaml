# Written by `ptcc import`. Edit it freely: importing again keeps your changes.
ptc: 1

tools:
  get_order:
    description: Look up one of the customer's orders.
    effect: read
    args:
      customer: string
      order: string
    bind: {customer: context.customer}
    returns: Order

  refund:
    description: Pay an order back.
    effect: write
    args:
      customer: string
      order: string
      amount: number "In dollars."
    bind: {customer: context.customer}
    returns: Refund

types:
  Order:
    id: string
    item: string
    status: enum<shipped | delivered>
    refundable: 'number "In dollars: what was paid and has not been refunded."'
  Refund:
    receipt: string
    amount: number
