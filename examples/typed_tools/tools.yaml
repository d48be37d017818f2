# Written by `ptcc import`. Edit it freely: importing again keeps your changes.
ptc: 1

tools:
  list_invoices:
    description: List a customer's invoices.
    effect: read
    args:
      customer: uuid "The customer's id."
      status: Status "Only the invoices in this state."
    returns: list<Invoice>

  send_reminder:
    description: Remind a customer of an overdue invoice.
    effect: write
    args:
      invoice: string "The invoice's id."
      fee?: 'number(0..) "A late fee in euros, added to the invoice. (default: 0)"'
    returns: Reminder

types:
  Invoice:
    id: string
    customer: uuid
    total: number "In euros."
    due: date
    status: Status
  Reminder:
    invoice: string
    fee: number
  Status: enum<open | paid>
