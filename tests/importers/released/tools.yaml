# Written by `ptcc import`. Edit it freely: importing again keeps your changes.
ptc: 1

tools:
  shop_cart_add_5d7de7:
    upstream: cart.add
    description: Add items to the cart.
    effect: write
    args:
      items: list<ShopCartAdd5d7de7ItemsItem>

  shop_stock:
    upstream: stock
    description: Count.
    effect: read
    parameters:
      type: object
      properties:
        sku: {type: string, format: uri}
    returns:
      units: number

types:
  ShopCartAdd5d7de7ItemsItem:
    sku: string
