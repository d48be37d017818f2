input: {invoices: [A-1, A-2, A-3]}
tools:
  get_invoice:
    - {args: {id: A-1}, result: {cents: 1200, status: open}}
    - {args: {id: A-2}, result: {cents: 800, status: paid}}
    - result: {cents: 450, status: open}
model:
  - program: |
      const { input } = await tools.stage_input({});
      const found = await Promise.all(input.invoices.map((id) => tools.get_invoice({ id })));
      text(JSON.stringify({ owed: found.reduce((sum, each) => sum + (each.status === "open" ? each.cents : 0), 0) }));
expect:
  output: {owed: 1650}
