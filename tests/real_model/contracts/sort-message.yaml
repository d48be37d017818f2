ptc: 1
name: sort-message
input: {message: string}
stages:
  sort:
    mode: direct
    goal: Name the product that the message is about.
    output: {product: enum<tea | milk | rice>}
    ensure:
      is_named: output.product in input.message
