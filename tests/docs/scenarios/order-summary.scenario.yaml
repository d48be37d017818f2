description: One order is late, and the total carries float noise.
input: {ids: [A-1, A-2, A-3], today: "2027-01-31"}
tools:
  get_order:
    - args: {id: A-1}
      result: {status: open, placed_at: "2027-01-01T09:00:00Z", lines: [{sku: nail, price: 0.1, units: 3}]}
    - args: {id: A-2}
      result: {status: shipped, placed_at: "2027-01-02T09:00:00Z", lines: [{sku: saw, price: 19.9, units: 3}]}
    - args: {id: A-3}
      result: {status: open, placed_at: "2027-01-30T09:00:00Z", lines: [{sku: glue, price: 4.35, units: 1}]}
model:
  - program: |
      const { input } = await tools.stage_input({});
      const ids = [...new Set(input.ids)];
      const orders = await Promise.all(ids.map((id) => tools.get_order({ id })));
      const total = orders.flatMap((order) => order.lines).reduce((sum, line) => sum + line.price * line.units, 0);
      const by_status = {};
      for (const { status } of orders) by_status[status] = (by_status[status] ?? 0) + 1;
      const age = (order) => (Date.parse(input.today) - Date.parse(order.placed_at.slice(0, 10))) / 86400000;
      const late = ids.filter((id, at) => orders[at].status === "open" && age(orders[at]) > 7);
      text(JSON.stringify({ total, by_status, late }));
  - say: The orders total $64.35, and A-1 is late.
expect:
  output: {total: 64.35, by_status: {open: 2, shipped: 1}, late: [A-1]}
