# Written by `ptcc import`. Edit it freely: importing again keeps your changes.
ptc: 1

tools:
  list_invoices:
    description: List invoices of one customer.
    effect: read
    args:
      customer_id: string
      status?: Status
    returns: list<Invoice>

  send_reminder:
    description: Send reminder email about an open invoice.
    effect: write
    idempotent: true  # The one edit: the service answers a repeated key with the first reminder.
    args:
      invoice_id: string
      cents: integer(1..) "The amount that the email asks for"
    returns: Reminder

types:
  Invoice:
    id: string
    customer_id: string
    status: Status
    due: date
    cents: integer(0..) "What is to be paid"
  Reminder:
    id: string
    invoice_id: string
    cents: integer
  Status: enum<open | paid>
