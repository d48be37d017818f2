const { input } = await tools.stage_input({});
const { result: invoices } = await tools.list_invoices({ customer_id: input.customer_id, status: "open" });
text(JSON.stringify({ overdue: invoices.filter((invoice) => invoice.due < input.today) }));
