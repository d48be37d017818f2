const { input } = await tools.stage_input({});
const { result: open } = await tools.list_invoices({ customer: input.customer, status: "open" });
const late = open.filter((invoice) => invoice.due < input.today);
const cents = late.reduce((sum, invoice) => sum + Math.round(100 * invoice.total), 0);
text(JSON.stringify({ overdue: late.map((invoice) => invoice.id), owed: cents / 100 }));
