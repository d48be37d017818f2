ptc: 1
name: stock-chat
include: shop.yaml
chat: true
stages:
  reply:
    mode: direct
    goal: Look up the product that the customer asks about, and say how many units are in stock.
    tools:
      get_stock: {allow: 'args.sku in ["tea", "milk", "rice"] and args.sku in chat.message'}
    ensure:
      looked_up: len(calls.get_stock) > 0
    answer:
      mention: calls.get_stock[*].result.units
