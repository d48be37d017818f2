input: {topic: tides}
tools:
  search:
    - result: [https://sea.example/tides]
model:
  - call: {search: {queries: [tides]}}
  - output: {url: https://sea.example/tides}
expect:
  output: {url: https://sea.example/tides}
