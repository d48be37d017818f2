"""Contracts from text, wire items, and scripted models. Everything here is synthetic unless it is read from SHARED."""

import itertools
import json
import textwrap
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import openai
import pytest

import ptc_contracts as ptc
from ptc_contracts.compiler.pipeline import compile_file
from ptc_contracts.testing.server import Reply, Server

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "examples"
SHARED = ROOT.parent / "shared"
_serial = itertools.count(1)


def shared(name):
    if not (SHARED / name).exists():
        pytest.skip(f"{name} is not available")
    return SHARED / name


def recording(name):
    return json.loads(shared(f"data/recordings/openai/{name}.json").read_text(encoding="utf-8"))


def example(name):
    return ptc.load(EXAMPLES / name / "stage.yaml")


def compiled(text):
    return compile_file(Path("stage.yaml"), textwrap.dedent(text).lstrip("\n"))


def contract(text):
    found = compiled("ptc: 1\nname: test\nmodel: gpt-5.6-terra\n" + textwrap.dedent(text))
    if found.contract is None:
        raise ptc.ContractError(found.diagnostics)
    return ptc.Contract(found.contract, found.diagnostics)


def codes(result):
    return [violation.code for violation in result.violations]


# Wire items


def program(name="p1"):
    return {"type": "program", "id": f"cm_{name}", "call_id": name, "code": "/* scripted */", "fingerprint": "f"}


def reasoning():
    return {"type": "reasoning", "id": f"rs_{next(_serial)}", "summary": [], "encrypted_content": "opaque"}


def call(name, args, by=None, **fields):
    n = next(_serial)
    item = {"type": "function_call", "id": f"fc_{n}", "call_id": f"call_{n}", "name": name}
    item["arguments"] = args if isinstance(args, str) else json.dumps(args)
    return item | ({"caller": {"type": "program", "caller_id": by}} if by else {}) | fields


def reply_to(item, value):
    reply = {"type": "function_call_output", "call_id": item["call_id"], "output": json.dumps(value)}
    return reply | ({"caller": item["caller"]} if "caller" in item else {})


def emitted(value, by="p1", status="completed"):
    text = value if isinstance(value, str) else json.dumps(value)
    return {"type": "program_output", "id": f"cmo_{next(_serial)}", "call_id": by, "result": text, "status": status}


def message(text, phase="final_answer"):
    part = {"type": "output_text", "text": text if isinstance(text, str) else json.dumps(text), "annotations": []}
    fields = {"role": "assistant", "status": "completed", "phase": phase, "content": [part]}
    return {"type": "message", "id": f"msg_{next(_serial)}", **fields}


def response(*items, **fields):
    usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
    head = {"id": f"resp_{next(_serial)}", "object": "response", "model": "gpt-5.6-terra", "status": "completed"}
    return head | {"output": list(items), "usage": usage} | fields


def outputs_in(request):
    return [json.loads(item["output"]) for item in request["input"] if item.get("type") == "function_call_output"]


# Scripted models


def own_loop(contract, input=None, context=None):
    """`contract.guard()`, for a test that sends no request, and so none twice."""
    return contract.guard(input, context=context, client=SimpleNamespace(max_retries=0), journal=ptc.MemoryJournal())


class Played:
    """A run of the bare guard over a list of responses, each a list of items or a whole body."""

    def __init__(self, contract, turns, handlers=None, input=None, context=None, approve=True):
        self.guard, self.requests, self.ran = own_loop(contract, input, context), [], []
        self._handlers, self._approve = handlers, approve
        for turn in turns:
            self.say(turn)

    def say(self, turn):
        if not self.guard.done:
            self.requests.append(self.guard.request())
            self.run(self.guard.observe(turn if isinstance(turn, dict) else response(*turn)))
        while self.guard.approvals and self._approve is not None:
            first = self.guard.approvals[0]
            granted = self._approve(first) if callable(self._approve) else self._approve
            self.run((self.guard.approve if granted else self.guard.deny)(first))

    def run(self, calls):
        for each in calls:
            self.ran.append((each.name, dict(each.args)))
            try:
                result = self._handlers[each.name](**each.args)
            except Exception as error:
                self.guard.fail(each, error)
            else:
                self.guard.record(each, result)

    @property
    def result(self):
        return self.guard.result


class Api:
    """Answers each request with the next turn: items, a `Reply`, an exception, or a function that gives one."""

    def __init__(self, turns):
        self.turns, self.requests, self.url = list(turns), [], None

    def respond(self, request, socket):
        self.requests.append(request)
        turn = self.turns.pop(0)
        turn = turn(request) if callable(turn) else turn
        if isinstance(turn, Exception):
            raise turn
        return turn if isinstance(turn, Reply) else Reply(response(*turn))

    def client(self, kind=openai.OpenAI):
        return kind(base_url=self.url, api_key="test-key-12345")


@contextmanager
def serving(*turns):
    api = Api(turns)
    with Server(api.respond) as server:
        api.url = server.url
        yield api


# A contract with one read and one write, which many tests vary

SHOP = """
input: {{ids: list<string>}}
context: {{tenant?: string}}
tools:
  price:
    effect: read
    args: {{id: string}}
    returns: {{cents: integer}}
    {price}
  charge:
    effect: write
    args: {{id: string, cents: integer}}
    returns: {{receipt: string}}
    {charge}
stages:
{stages}
"""
TOTAL = """
  total:
    mode: program
    goal: Add up the prices.
    tools:
      price: {{allow: args.id in input.ids, {rules}}}
    output: {{cents: integer}}
    ensure:
      covered: same(calls.price[*].args.id + errors.price[*].args.id, unique(input.ids))
      adds_up: output.cents == sum(calls.price[*].result.cents)
    {more}
"""
PAY = """
  pay:
    mode: direct
    goal: Charge.
    tools:
      price:
      charge: {{{rules}}}
    {more}
"""


def shop(stages, price="", charge=""):
    return contract(SHOP.format(stages=stages, price=price, charge=charge))


def total(rules="", more=""):
    return TOTAL.format(rules=rules, more=more)


def pay(rules="approval: never", more=""):
    return PAY.format(rules=rules, more=more)


DONE = [message("Done.")]
IDS = {"ids": ["a", "b"]}
HANDLERS = {"price": lambda id: {"cents": 100}, "charge": lambda id, cents: {"receipt": f"r-{id}"}}


def lookups(*ids, by="p1"):
    return [reasoning(), program(by), *(call("price", {"id": each}, by) for each in ids)]


def charge(id, cents=100, by=None):
    return call("charge", {"id": id, "cents": cents}, by)


def honest(by="p1"):
    return [lookups("a", "b", by=by), [emitted({"cents": 200}, by), message("200 cents.")]]


def raises(error):
    def handler(**args):
        raise error

    return handler
