# What the contract in docs/guides/write-handlers.md includes.
ptc: 1

tools:
  list_invoices:
    description: List invoices.
    effect: read
    args:
      status: Status
      due_before: date "The first day that is left out."
    returns: list<Invoice>

  cancel_invoice:
    description: Cancel an invoice.
    effect: write
    args:
      id: string
    returns: 'null'

types:
  Invoice:
    id: string
    total: number
    due: date
    status: Status
  Status: enum<open | paid>
