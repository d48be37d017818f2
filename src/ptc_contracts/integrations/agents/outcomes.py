"""What a run's result becomes in the SDK.

The SDK's items may reach a session, and through it another model. So they hold no violation, no bound argument and
nothing else of the context; the whole result travels beside them, as data that the SDK never sends.
"""

from __future__ import annotations

import os
from typing import Any

import msgspec
from agents import AgentsException, ToolCallOutputItem
from agents.result import RunResultBase
from msgspec import Struct

from ...errors import PtcError, UsageError
from ...plan.checked import CheckedPlan
from ...result import Result
from ...util import jsondata
from ...util.jsondata import Json

TOOL = "run_contract"
_KEY = "ptc_contracts"


class ContractFailed(AgentsException, PtcError):
    """The run ended `rejected` or `failed`. The message quotes no data; `result` says the rest."""

    def __init__(self, result: Result) -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        found = (f"{v.code}{f' `{v.rule}`' if v.rule else ''} in `{v.stage}`" for v in self.result.violations)
        why = ", ".join(dict.fromkeys(found)) or "the program reported a failure"
        return f"the run `{self.result.run_id}` ended as {self.result.status}: {why}"


class Asked(Struct, frozen=True):
    id: str
    tool: str
    call_id: str
    """Of the call that stands for it in the SDK."""


class Summary(Struct, frozen=True, omit_defaults=True):
    run_id: str
    status: str
    asked: list[Asked] = []


class ContractOutcome:
    """What the call to the contract returns. The SDK keeps its text, which is a `Summary`."""

    def __init__(self, result: Result, contract: CheckedPlan) -> None:
        self.result = result
        self.calls = [
            (
                Asked(each.id, each.tool, new_call_id("ask")),
                {name: value for name, value in each.args.items() if name not in contract.tools[each.tool].bind},
            )
            for each in result.approvals
        ]
        """Each waiting approval, with the arguments that the model chose."""

    def __repr__(self) -> str:
        return jsondata.dumps(Summary(self.result.run_id, self.result.status, [asked for asked, _ in self.calls]))

    def custom_data(self) -> Json:
        return {_KEY: self.result.to_dict()}


def new_call_id(kind: str) -> str:
    return f"ptc_{kind}_{os.urandom(12).hex()}"


def resuming(run_id: str) -> list[Any]:
    """The input for `Runner` that goes on with a run from its journal, after an API error or a crash."""
    call_id, summary = new_call_id("run"), jsondata.dumps(Summary(run_id, "stopped"))
    return [  # A session keeps these, and the API refuses an output without its call.
        {"type": "function_call", "call_id": call_id, "name": TOOL, "arguments": "{}"},
        {"type": "function_call_output", "call_id": call_id, "output": summary},
    ]


def result_of(run: RunResultBase) -> Result:
    """The contract's own result of a run of a guarded agent: stages, writes, approvals, repaired violations, cost."""
    for item in reversed(run.new_items):
        if isinstance(item, ToolCallOutputItem) and _KEY in (item.custom_data or ()):
            return msgspec.convert((item.custom_data or {})[_KEY], Result)
    raise UsageError("this run holds no result of a guarded agent; if it is streamed, read the stream to its end first")
