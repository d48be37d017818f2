tools:
  get_stock:
    description: Look up how many units of a product are in stock.
    effect: read
    args: {sku: string}
    returns: {sku: string, units: integer}
  get_order:
    description: Look up an order.
    effect: read
    args: {order_id: string}
    returns: {status: string, sku: string}
  cancel_order:
    description: Cancel an order.
    effect: write
    args: {order_id: string}
    returns: {receipt: string}
