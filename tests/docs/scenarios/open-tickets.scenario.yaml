description: The tickets take two pages.
tools:
  list_tickets:
    - {args: {page: 1}, result: {open: [T-1, T-2], has_more: true}}
    - {args: {page: 2}, result: {open: [T-3], has_more: false}}
model:
  - program: |
      let open = 0;
      for (let page = 1, more = true; more; page++) {
        const tickets = await tools.list_tickets({ page });
        open += tickets.open.length;
        more = tickets.has_more;
      }
      text(JSON.stringify({ open }));
expect:
  output: {open: 3}
