"""Made-up figures, in place of a warehouse system."""


def getInventory(sku: str) -> dict[str, object]:
    return {"sku": sku, "availableUnits": 42}


def getDemand(sku: str) -> dict[str, object]:
    return {"sku": sku, "requestedUnits": 31}
