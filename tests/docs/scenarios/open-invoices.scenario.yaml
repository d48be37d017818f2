description: Two open invoices are added up.
tools:
  list_invoices:
    - result:
        - {id: I-1, total: 12.5, due: "2027-01-10", status: open}
        - {id: I-2, total: 30, due: "2027-01-20", status: open}
model:
  - call: {list_invoices: {status: open, due_before: "2027-02-01"}}
  - output: {owed: 42.5}
expect:
  output: {owed: 42.5}
