"""The shop's own functions. `ptcc import shop.py -o tools.yaml` writes their tools."""

from decimal import Decimal
from typing import Literal

from pydantic import BaseModel, Field

import ptc_contracts as ptc


class Order(BaseModel):
    id: str
    item: str
    status: Literal["shipped", "delivered"]
    refundable: Decimal = Field(description="In dollars: what was paid and has not been refunded.")


class Refund(BaseModel):
    receipt: str
    amount: Decimal


_ORDERS = {  # A real shop has a database here.
    ("ana", "A-1001"): Order(id="A-1001", item="Walking boots", status="delivered", refundable=Decimal(89)),
    ("ana", "A-1002"): Order(id="A-1002", item="Wool socks", status="delivered", refundable=Decimal(12)),
    ("ana", "A-1003"): Order(id="A-1003", item="Rain jacket", status="shipped", refundable=Decimal(140)),
    ("bob", "B-2001"): Order(id="B-2001", item="Tent", status="delivered", refundable=Decimal(310)),
}


def _find(customer: str, order: str) -> Order:
    if (customer, order) not in _ORDERS:
        raise ptc.ToolError("this customer has no such order", code="not-found")
    return _ORDERS[customer, order]


@ptc.read
def get_order(customer: str, order: str) -> Order:
    """Look up one of the customer's orders."""
    return _find(customer, order)


def refund(customer: str, order: str, amount: Decimal) -> Refund:
    """Pay an order back.

    Args:
        amount: In dollars.
    """
    found = _find(customer, order)
    _ORDERS[customer, order] = found.model_copy(update={"refundable": found.refundable - amount})
    return Refund(receipt=f"R-{order[2:]}", amount=amount)
