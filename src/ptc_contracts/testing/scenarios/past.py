"""What the steps of a run say about its model, its tools and its approvals."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import groupby

from ... import events
from ...loop.loop import Step
from ...plan.model import Plan
from ...result import Approval
from ...util.jsondata import Json, parsed
from ..simulator.conversation import program_of, text_of
from ..simulator.script import Call, Program, Refuse, Say, Search, Turn
from . import names

Settled = events.CallReturned | events.CallFailed
_CALLED = {"shell_call", "apply_patch_call", "code_interpreter_call", "web_search_call", "file_search_call"}


def by_stage(steps: Iterable[Step]) -> dict[str, list[Step]]:
    stages: dict[str, list[Step]] = {}
    current: list[Step] = []
    for step in steps:
        if isinstance(step.event, events.StageEntered):
            current = stages[step.event.stage] = []
        current.append(step)
    return stages


def executions(steps: Iterable[Step]) -> Iterator[tuple[events.Execute, Settled]]:
    """Each attempt at a call, with what came of it."""
    started: dict[str, events.Execute] = {}
    for step in steps:
        if isinstance(step.event, Settled) and step.event.id in started:
            yield started[step.event.id], step.event
        started |= {each.id: each for each in step.decisions if isinstance(each, events.Execute)}


def approvals(steps: Iterable[Step]) -> Iterator[tuple[Approval, bool]]:
    asked: dict[str, Approval] = {}
    for step in steps:
        if isinstance(step.event, events.ApprovalAnswered):
            yield asked[step.event.id], step.event.granted
        asked |= {each.approval.id: each.approval for each in step.decisions if isinstance(each, events.AskApproval)}


def turns(plan: Plan, stage: str, steps: Iterable[Step]) -> list[Turn]:
    """The model's turns in one stage."""
    found: list[Turn] = []
    running = False
    for heard in (step.heard for step in steps if step.heard):
        taken: list[Program | Call | Search | Say | Refuse] = []
        for item in heard.output:
            kind = item.get("type")
            running = kind == "program" or (running and kind != "program_output")
            # An MCP call does not name its caller, and one that was approved has been counted as its request.
            if not (running and kind != "program") and not program_of(item) and not item.get("approval_request_id"):
                taken += filter(None, [_turn(plan, stage, item)])
        for are_calls, group in groupby(taken, lambda turn: isinstance(turn, Call)):
            alike = list(group)
            found += [[each for each in alike if isinstance(each, Call)]] if are_calls else alike
    return found


def _turn(plan: Plan, stage: str, item: Json) -> Program | Call | Search | Say | Refuse | None:
    match item.get("type"):
        case "program":
            return Program(item["code"])
        case "message" if item.get("phase") != "commentary":
            return _message(item)
        case "tool_search_call":
            values = item["arguments"].values() if isinstance(item["arguments"], dict) else [item["arguments"]]
            return Search([str(each) for value in values for each in (value if isinstance(value, list) else [value])])
    call = call_of(item)
    return call and Call(names.contract_name(plan, stage, call.tool), call.args)


def _message(item: Json) -> Say | Refuse:
    parts = item["content"] if isinstance(item["content"], list) else []
    if refusals := [part["refusal"] for part in parts if part.get("type") == "refusal"]:
        return Refuse(" ".join(refusals))
    citations = [note for part in parts for note in part.get("annotations") or ()]
    return Say(text_of(item["content"]), citations, item.get("status") == "incomplete")


def call_of(item: Json) -> Call | None:
    """The call that an item makes, under its name on the wire."""
    match kind := item.get("type", ""):
        case "function_call" | "mcp_call" | "mcp_approval_request":
            args = parsed(item["arguments"])
            name = item["name"] if kind == "function_call" else f"{item['server_label']}.{item['name']}"
            return Call(name, args if isinstance(args, dict) else item["arguments"])
        case "custom_tool_call":
            return Call(item["name"], {"input": item["input"]})
    if kind not in _CALLED:
        return None
    args = item.get("action") or item.get("operation") or {key: item.get(key) for key in ("code", "queries")}
    return Call(kind.removesuffix("_call"), {k: v for k, v in args.items() if v is not None and k != "sources"})
