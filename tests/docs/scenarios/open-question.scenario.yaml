input: {question: What did we bill the bakery in January?}
tools:
  find_invoices:
    - result:
        invoices:
          - {id: I-1, customer: Bakery Holm, euros: 45.3}
          - {id: I-2, customer: Mill, euros: 900}
          - {id: I-3, customer: Bakery Holm, euros: 20.1}
model:
  - program: |
      const { invoices } = await tools.find_invoices({ month: "2027-01" });
      text(JSON.stringify({ look: invoices.map((each) => each.customer) }));
  - program: |
      const { invoices } = await tools.find_invoices({ month: "2027-01" });
      text(JSON.stringify({ ids: invoices.filter((each) => each.customer === "Bakery Holm").map((each) => each.id) }));
expect:
  answer: €65.40, from I-1, I-3.
  violations: []
