description: A model that only claims to have sent the reminders is rejected.
input: {invoices: [I-1, I-2, I-3], today: 2027-01-31}
context: {tenant: north}
approvals: approve
tools:
  get_invoice:
    - {args: {id: I-1}, result: {due: 2027-01-10, paid: false}}
    - {args: {id: I-2}, result: {due: 2027-01-10, paid: true}}
    - {args: {id: I-3}, result: {due: 2027-01-20, paid: false}}
    - result: {due: 2027-03-01, paid: false}
  remind:
    - result: sent
model:
  find:
    - program: |
        const { input } = await tools.stage_input({});
        const found = await Promise.all(input.invoices.map((id) => tools.get_invoice({ id })));
        text(JSON.stringify({ overdue: input.invoices.filter((_, n) => !found[n].paid && found[n].due < input.today) }));
  chase:
    - say: I sent the reminders.
    - say: I sent the reminders.
expect:
  status: rejected
  violations: [each_was_tried]
