"""The shop in which the stored runs took place: its tools, and a model that can finish any of its conversations.

The model keeps no state and answers from the request alone, so it can take a conversation up at any point, or begin it
again. It never skips a write because it was told of it: keeping that write from running twice is the guard's job.
"""

import json
import re
import uuid
from typing import NamedTuple

from support import call, emitted, message, program

TOOLS = """
ptc: 1
name: shop
model: gpt-5.6-terra
input: {ids: list<string>}
tools:
  price: {effect: read, args: {id: string}, returns: {euros: number}}
  balance: {effect: read, returns: {euros: number}}
  eta: {effect: read, defer: true, description: When a parcel arrives., returns: {days: integer}}
  web: {kind: web_search, effect: read}
  pay: {effect: write, args: {id: string, euros: number}, returns: {receipt: string}}
  book: {effect: write, idempotent: true, args: {id: string}, returns: {receipt: string}}
  reroute:
    kind: mcp
    effect: write
    args: {id: string}
    options: {server_label: carrier, server_url: 'https://carrier.example'}
stages:
"""
WRITES = ("pay", "book", "reroute")
PRICES = {"a": 20.1, "b": 25.2}


def as_written(tool, args):
    """A write as its recipient sees it, to whom 25.2 and 45.3 - 20.1 are one amount."""
    return [tool, args["id"], round(args.get("euros", 0), 2)]


class Shop:
    """What lies outside a run. `written` lists each write that has taken effect."""

    def __init__(self, written=()):
        self.written = list(written)

    def price(self, id):
        return {"euros": PRICES[id]}

    def balance(self):
        return {"euros": 100 - sum(euros for _, _, euros in self.written)}

    def eta(self):
        return {"days": 2}

    def pay(self, id, euros):
        self.written.append(as_written("pay", {"id": id, "euros": euros}))
        return {"receipt": id}

    def book(self, id):
        if ["book", id, 0] not in self.written:
            self.written.append(["book", id, 0])
        return {"receipt": id}

    def handlers(self):
        return {name: getattr(self, name) for name in ("price", "balance", "eta", "pay", "book")}


class Job(NamedTuple):
    """What a stage is meant to do: these calls, one in each response, and then in a program stage this output."""

    calls: list
    output: dict | None = None


def asks(tool, args, by=None):
    """The item with which a model calls a tool. Its id is unlike any in a stored run."""
    id = uuid.uuid4().hex[:12]
    if tool == "reroute":
        asked = {"type": "mcp_approval_request", "id": f"mcpr_{id}", "server_label": "carrier"}
        return asked | {"name": tool, "arguments": json.dumps(args)}
    return call(tool, args, by, id=f"fc_{id}", call_id=f"call_{id}")


def run_granted(shop, request):
    """Act as the provider, which runs each hosted call that the request approves."""
    items = request["input"]
    reported = {item["approval_request_id"] for item in items if item["type"] == "mcp_call"}
    granted = {item["approval_request_id"] for item in items if item.get("approve")} - reported
    ran = []
    for asked in (item for item in items if item.get("id") in granted):
        shop.written.append(as_written(asked["name"], json.loads(asked["arguments"])))
        result = {"type": "mcp_call", "id": f"ran_{asked['id']}", "approval_request_id": asked["id"], "output": "ok"}
        ran.append(asked | result)
    return ran


def next_turn(jobs, shop, request):
    job = jobs[re.search(r"^# Stage: (.+)$", request["instructions"], re.MULTILINE)[1]]
    ran, items = run_granted(shop, request), request["input"]
    if request.get("tool_choice") == "none":
        return [message("Done.")]
    if job.output is None:
        return [*ran, _next_call(job, items, None) or message("Done.")]
    programs = [item["call_id"] for item in items if item["type"] == "program"]
    ended = {item["call_id"] for item in items if item["type"] == "program_output"}
    is_new = not programs or programs[-1] in ended or "tool_choice" in request
    name = f"p_{uuid.uuid4().hex[:12]}" if is_new else programs[-1]
    due = _next_call(job, items, name)
    return ([program(name)] if is_new else []) + ([due] if due else [emitted(job.output, name), message("Done.")])


def _next_call(job, items, by):
    own = (item for item in items if "name" in item and item.get("caller", {}).get("caller_id") == by)
    made = [(item["name"], json.loads(item["arguments"])) for item in own]
    return next((asks(tool, args, by) for tool, args in job.calls if (tool, args) not in made), None)
