"""One made-up customer. The tenant comes from the host's context; the model never sees it."""

from ptc_contracts import ToolError

USERS = {("north", "mira"): {"email": "mira@example.com", "orders": ["A-101", "A-102", "A-103", "A-104"]}}
ORDERS = {
    ("north", "A-101"): ("delivered", [80.00]),
    ("north", "A-102"): ("cancelled", [59.90, -59.90]),
    ("north", "A-103"): ("cancelled", [45.30, -20.10]),
    ("north", "A-104"): ("cancelled", [240.00]),
}


def get_user(tenant: str, user_id: str) -> dict[str, object]:
    if (tenant, user_id) not in USERS:
        raise ToolError("there is no such customer")
    return USERS[tenant, user_id]  # `returns` does not declare the email, so the guard drops it.


def get_order(tenant: str, order_id: str) -> dict[str, object]:
    status, amounts = ORDERS[tenant, order_id]
    payments = [{"transaction_type": "payment" if each > 0 else "refund", "amount": abs(each)} for each in amounts]
    return {"status": status, "payment_history": payments}


def issue_refund(tenant: str, order_id: str, amount: float, idempotency_key: str) -> dict[str, str]:
    return {"refund_id": f"re_{idempotency_key[:8]}"}
