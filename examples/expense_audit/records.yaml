# yaml-language-server: $schema=../../grammar/contract.schema.json
types:
  Money: number(0..) "dollars"
  Claim:
    id: string
    merchant: string
    amount: Money
    spent_on: date
  Receipt:
    total: Money
  Charge:
    merchant: string
    amount: Money
    posted_at: datetime
  Finding:
    claim: string
    problem: enum<no_receipt | wrong_amount | not_charged>
