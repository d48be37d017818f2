"""One function for each tool in stage.yaml, sync or async."""

from ptc_contracts import ToolError

STOCK = {"bolt": 120, "nut": 4, "washer": 0}


def get_stock(sku: str) -> dict[str, int]:
    if sku not in STOCK:
        raise ToolError(f"no SKU is named {sku}")
    return {"units": STOCK[sku]}
