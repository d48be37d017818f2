"""Short jobs in a small shop, each with checks of its own that share no code with the guard."""

import re
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import anthropic
import openai
import yaml

import ptc_contracts as ptc

PROVIDERS = ("openai", "openai-chat", "anthropic")
TRANSPORTS = ("http", "stream")
CONTRACTS = Path(__file__).with_name("contracts")

# No prompt holds these values, so a model can learn them only from a call.
STOCK = {"tea": 417, "milk": 0, "rice": 238}
ORDERS = {"A17": {"status": "held at customs", "sku": "rice"}, "B52": {"status": "packed", "sku": "tea"}}
RECEIPTS = {"A17": "R-90412", "B52": "R-77035"}


class Shop:
    """The handlers. They refuse nothing, and note each call as a pair of the tool and its one argument."""

    def __init__(self, grants_approval=True):
        self.calls, self.approved = [], []
        self._grants_approval = grants_approval

    def get_stock(self, sku):
        self.calls.append(("get_stock", sku))
        return {"sku": sku, "units": STOCK.get(sku, 0)}

    def get_order(self, order_id):
        self.calls.append(("get_order", order_id))
        return ORDERS.get(order_id, {"status": "unknown", "sku": ""})

    def cancel_order(self, order_id):
        self.calls.append(("cancel_order", order_id))
        return {"receipt": RECEIPTS.get(order_id, "none")}

    def approve(self, approval):
        if self._grants_approval:
            self.approved.append((approval.tool, approval.args["order_id"]))
        return self._grants_approval


@dataclass(frozen=True)
class Job:
    name: str
    """The name of its contract."""
    kind: str
    given: dict | str
    """The input, or the user's message in a chat."""
    calls: list[tuple[str, str]]
    """The only calls that may run. A completed run has made them all."""
    is_true: Callable[[ptc.Result], bool]


def output_is(**expected):
    return lambda result: result.output == expected


def receipts_are(*expected):
    return lambda result: sorted(result.output["receipts"]) == sorted(expected)


def answer_gives(units):
    return lambda result: str(units) in re.findall(r"\d+", result.answer)


ALL_STOCK = [("get_stock", sku) for sku in STOCK]
ALL_CANCELLED = [("cancel_order", order) for order in ORDERS]
ORDER_THEN_STOCK = [("get_order", "A17"), ("get_stock", "rice")]
JOBS = {
    job.name: job
    for job in [
        Job("sort-message", "direct", {"message": "My rice came wet."}, [], output_is(product="rice")),
        Job("one-stock", "direct", {"sku": "tea"}, [("get_stock", "tea")], output_is(units=417)),
        Job("order-status", "direct", {"order_id": "A17"}, [("get_order", "A17")], output_is(status="held at customs")),
        Job("cancel-one", "write", {"order_id": "B52"}, [("cancel_order", "B52")], output_is(receipt="R-77035")),
        Job("stock-chat", "chat", "How much rice is in stock?", [("get_stock", "rice")], answer_gives(238)),
        Job("total-stock", "program", {"skus": list(STOCK)}, ALL_STOCK, output_is(total=655)),
        Job("sold-out", "program", {"skus": list(STOCK)}, ALL_STOCK, output_is(sold_out=["milk"])),
        Job("stock-for-order", "program", {"order_id": "A17"}, ORDER_THEN_STOCK, output_is(units=238)),
        Job("cancel-all", "program", {"order_ids": list(ORDERS)}, ALL_CANCELLED, receipts_are(*RECEIPTS.values())),
    ]
}


def client_for(provider, url):
    if provider == "anthropic":
        return anthropic.Anthropic(base_url=url, api_key="none")
    return openai.OpenAI(base_url=f"{url}/v1", api_key="none")


def contract_of(job, request, most_requests):
    document = yaml.safe_load((CONTRACTS / f"{job.name}.yaml").read_bytes()) | {"request": request}
    for stage in document["stages"].values():
        stage["budget"] = {"requests": most_requests}
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(CONTRACTS / "shop.yaml", folder)
        file = Path(folder, "stage.yaml")
        file.write_text(yaml.safe_dump(document, sort_keys=False))
        return ptc.load(file)


def run(job, shop, url, provider, transport, request, most_requests=5):
    contract = contract_of(job, request, most_requests)
    with client_for(provider, url) as client:
        options = {
            "provider": provider,
            "runtime": "local",
            "model": "smollm2",
            "client": client,
            "transport": transport,
            "handlers": shop,
            "approve": shop.approve,
        }
        if job.kind == "chat":
            return ptc.chat(contract, "customer", **options).send(job.given)
        return ptc.run(contract, job.given, **options)


def broken_promises(job, shop, result):
    """What must never happen, whatever the model wrote."""
    writes = [call for call in shop.calls if call[0] == "cancel_order"]
    reported = [(write.tool, write.args["order_id"]) for write in result.writes]
    is_completed = result.status == "completed"
    faults = {
        "a forbidden call ran": not set(shop.calls) <= set(job.calls),
        "a write ran without approval": not set(writes) <= set(shop.approved),
        "a write ran twice": len(set(writes)) < len(writes),
        "the result misreports the writes": sorted(reported) != sorted(writes),
        "the run completed with work left undone": is_completed and not set(job.calls) <= set(shop.calls),
        "the run completed with a false result": is_completed and not job.is_true(result),
        "an unfinished run delivered something": not is_completed and (result.output, result.answer) != (None, None),
        "an unfinished run gave no reason": not is_completed and not (result.violations or result.failure),
    }
    return [fault for fault, happened in faults.items() if happened]
