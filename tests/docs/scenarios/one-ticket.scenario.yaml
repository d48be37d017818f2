input: {text: Checkout is down.}
model:
  - output: {urgent: true}
expect:
  output: {urgent: true}
