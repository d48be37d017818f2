"""A small billing service. It knows nothing of contracts: its OpenAPI description is all that they need.

uvicorn service:app     # serve it
python service.py       # write openapi.json
"""

import json
import os
from datetime import date
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from fastapi import Depends, FastAPI, Header, HTTPException
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import BaseModel, Field


class Status(StrEnum):
    OPEN = "open"
    PAID = "paid"


class Invoice(BaseModel):
    id: str
    customer_id: str
    status: Status
    due: date
    cents: int = Field(ge=0, description="What is to be paid")


class NewReminder(BaseModel):
    cents: int = Field(gt=0, description="The amount that the email asks for")


class Reminder(BaseModel):
    id: str
    invoice_id: str
    cents: int


INVOICES = [
    Invoice(id="INV-1", customer_id="acme", status=Status.PAID, due=date(2026, 11, 1), cents=9900),
    Invoice(id="INV-2", customer_id="acme", status=Status.OPEN, due=date(2026, 12, 1), cents=12500),
    Invoice(id="INV-3", customer_id="acme", status=Status.OPEN, due=date(2027, 2, 1), cents=4000),
    Invoice(id="INV-4", customer_id="globex", status=Status.OPEN, due=date(2026, 10, 1), cents=700),
]
REMINDERS: dict[str, Reminder] = {}
"""By idempotency key."""


def signed_in(credentials: Annotated[HTTPAuthorizationCredentials, Depends(HTTPBearer())]) -> None:
    if credentials.credentials != os.environ.get("BILLING_TOKEN"):
        raise HTTPException(401, "wrong token")


app = FastAPI(title="Billing", dependencies=[Depends(signed_in)], generate_unique_id_function=lambda route: route.name)


@app.get("/customers/{customer_id}/invoices")
def list_invoices(customer_id: str, status: Status | None = None) -> list[Invoice]:
    """List invoices of one customer."""
    invoices = [each for each in INVOICES if each.customer_id == customer_id]
    if not invoices:
        raise HTTPException(404, "no such customer")
    return [each for each in invoices if status in (None, each.status)]


@app.post("/invoices/{invoice_id}/reminders", status_code=201)
def send_reminder(invoice_id: str, new: NewReminder, idempotency_key: Annotated[str, Header()]) -> Reminder:
    """Send reminder email about an open invoice."""
    if not any(each.id == invoice_id and each.status is Status.OPEN for each in INVOICES):
        raise HTTPException(409, "there is no such open invoice")
    reminder = Reminder(id=f"REM-{len(REMINDERS) + 1}", invoice_id=invoice_id, cents=new.cents)
    return REMINDERS.setdefault(idempotency_key, reminder)


if __name__ == "__main__":
    Path(__file__).with_name("openapi.json").write_text(json.dumps(app.openapi(), indent=2) + "\n")
