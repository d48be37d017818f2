input: {question: How long do I have to return a parcel?}
tools:
  search:
    - result: {passages: [{id: p1, text: Returns are taken for 30 days.}, {id: p2, text: Delivery takes 4 days.}]}
model:
  - call: {search: {words: returns}}
  - output: {reply: You have 4 days., passage_ids: [p1]}
  - output: {reply: You have 30 days., passage_ids: [p1]}
expect:
  answer: "You have 30 days.\n> Returns are taken for 30 days."
  violations: [answer-ungrounded]
