description: One of five orders cannot be read.
input: {ids: [A-1, A-2, A-3, A-4, A-5]}
tools:
  get_order:
    - {args: {id: A-1}, result: {total: 12.5}}
    - {args: {id: A-2}, result: {total: 80}}
    - {args: {id: A-3}, error: no such order}
    - {args: {id: A-4}, result: {total: 3.2}}
    - {args: {id: A-5}, result: {total: 45.3}}
model:
  - program: |
      const { input } = await tools.stage_input({});
      const ids = [...new Set(input.ids)];
      const rows = await Promise.all(ids.map(async (id) => ({ id, ...(await tools.get_order({ id })) })));
      const largest = rows.filter((row) => !row.tool_error).sort((a, b) => b.total - a.total).slice(0, 3);
      text(JSON.stringify({ largest, unread: rows.filter((row) => row.tool_error).map((row) => row.id) }));
  - say: The largest are A-2, A-5 and A-1. A-3 could not be read.
expect:
  output:
    largest: [{id: A-2, total: 80}, {id: A-5, total: 45.3}, {id: A-1, total: 12.5}]
    unread: [A-3]
