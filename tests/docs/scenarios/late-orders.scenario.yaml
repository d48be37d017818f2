input: {ids: [A-1, A-2, A-3], today: 2027-01-31}
tools:
  get_order:
    - {args: {id: A-1}, result: {due: 2027-01-10, cents: 120000}}
    - {args: {id: A-2}, result: {due: 2027-02-10, cents: 800}}
    - result: {due: 2027-01-20, cents: 1650}
model:
  - program: |
      const { input } = await tools.stage_input({});
      const found = await Promise.all(input.ids.map((id) => tools.get_order({ id })));
      text(JSON.stringify({ late: input.ids.filter((_, n) => found[n].due < input.today) }));
expect:
  answer: "Late on 31 January: A-1, A-3, worth $1,216.50."
  violations: []
