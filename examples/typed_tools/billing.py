"""Ordinary typed functions. `ptcc import billing.py -o tools.yaml` writes their tools."""

import datetime as dt
from decimal import Decimal
from enum import Enum
from uuid import UUID

from pydantic import BaseModel, Field

import ptc_contracts as ptc


class Status(Enum):
    OPEN = "open"
    PAID = "paid"


class Invoice(BaseModel):
    id: str
    customer: UUID
    total: Decimal = Field(description="In euros.")
    due: dt.date
    status: Status


class Reminder(BaseModel):
    invoice: str
    fee: Decimal


_ADA = UUID("6f1c2d3e-0000-4000-8000-000000000001")
_INVOICES = [
    Invoice(id="I-1", customer=_ADA, total=Decimal("120.10"), due=dt.date(2027, 1, 10), status=Status.OPEN),
    Invoice(id="I-2", customer=_ADA, total=Decimal("35.20"), due=dt.date(2027, 1, 25), status=Status.OPEN),
    Invoice(id="I-3", customer=_ADA, total=Decimal("80.00"), due=dt.date(2027, 1, 5), status=Status.PAID),
    Invoice(id="I-4", customer=_ADA, total=Decimal("15.00"), due=dt.date(2027, 3, 1), status=Status.OPEN),
]


@ptc.read
def list_invoices(customer: UUID, status: Status) -> list[Invoice]:
    """List a customer's invoices.

    Args:
        customer: The customer's id.
        status: Only the invoices in this state.
    """
    return [each for each in _INVOICES if each.customer == customer and each.status is status]


def send_reminder(invoice: str, fee: Decimal = Field(Decimal(0), ge=0, decimal_places=2)) -> Reminder:  # noqa: B008
    """Remind a customer of an overdue invoice.

    Args:
        invoice: The invoice's id.
        fee: A late fee in euros, added to the invoice.
    """
    if all(each.id != invoice for each in _INVOICES):
        raise ptc.ToolError("there is no such invoice", code="not-found")
    return Reminder(invoice=invoice, fee=fee)
