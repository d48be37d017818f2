"""Made-up orders and warehouses. The carrier's server and the shell are hosted, so they have no handler."""

import ptc_contracts as ptc

ORDERS = {("c-7", "A-104"): {"promised": "2026-12-18", "warehouse": "Leipzig", "tracking_id": "TRK-5521"}}


def get_order(customer_id: str, order_id: str) -> dict[str, str]:
    if (customer_id, order_id) not in ORDERS:
        raise ptc.ToolError("the customer has no such order")
    return ORDERS[customer_id, order_id]


def warehouse_backlog(warehouse: str) -> dict[str, int]:
    return {"days": 1 if warehouse == "Leipzig" else 0}
