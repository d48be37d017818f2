"""The steps of a run as the parts of a scenario that would play it again: moves, fixtures and approvals."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from msgspec.structs import replace

from ... import events
from ...harness import steps as reading
from ...harness.fixtures import Fixture
from ...loop.steps import Step
from ...plan.checked import CheckedPlan, CheckedStage
from ...plan.model import RUN_PROGRAM
from ...util.jsondata import Json, canonical, parsed
from ..simulator.conversation import text_of
from ..simulator.script import Call, Move, Program, Refuse, Say, Search

_FAULTS: dict[str, Any] = {"timeout": "timeout", "unavailable": "transient"}


def moves(stage: CheckedStage, steps: Sequence[Step]) -> list[Move]:
    """The model's moves in one stage."""
    direct = {id(each.call) for each in reading.requested_calls(steps) if each.program is None}
    found: list[Move] = []
    for step in steps:
        if isinstance(step.event, events.ModelResponded):
            taken = [move for item in _counted_items(step) if (move := _move(stage, item, direct, step.event))]
            for are_calls, group in groupby(taken, lambda move: isinstance(move, Call)):
                alike = list(group)
                found += [[each for each in alike if isinstance(each, Call)]] if are_calls else alike
    return found


def _counted_items(step: Step) -> list[events.Item]:
    """A response's items, as a script would give them."""
    items = list(reading.items_of(step.event))
    if in_text := [program for _, program in reading.written_programs([step]) if events.is_guards_own(program.id)]:
        return [*in_text]
    ended_program = any(isinstance(item, events.ProgramOutput) for item in items)
    if ended_program and any(isinstance(each, events.AskModel) and each.answer_only for each in step.decisions):
        return [item for item in items if not isinstance(item, events.Answer)]  # The guard asks for it again.
    return items


def _move(stage: CheckedStage, item: events.Item, direct: set[int], response: events.ModelResponded) -> Move | None:
    match item:
        case events.ProgramCode():
            return Program(item.code)
        case events.Answer():
            return Say(item.text, item.citations, cut_off=response.cut_off is not None)
        case events.ModelRefusal():
            return Refuse(item.text)
        case events.ToolSearch():
            return Search(item.query.split())
        case (events.ToolCall() as made) | events.HostedCall(call=made) if id(made) in direct:
            call = call_of(stage, made)
            code = call.args.get("code") if call.tool == RUN_PROGRAM and isinstance(call.args, dict) else None
            return Program(code) if isinstance(code, str) else call
    return None


def call_of(stage: CheckedStage, call: events.ToolCall) -> Call:
    """A call as a script makes it, with the tool's name in the contract."""
    use = stage.use_of(call)
    if use is None:
        name = f"{call.namespace}.{call.tool}" if call.kind == "mcp" else call.tool
    else:
        is_whole_server = use.tool.server and not use.tool.spec.upstream
        name = f"{use.tool.name}.{call.tool}" if is_whole_server else use.tool.name
    args = {"input": call.arguments} if call.kind == "custom" else parsed(call.arguments)
    if not isinstance(args, dict):
        return Call(name, call.arguments)
    return Call(name, args if call.kind in ("function", "mcp") else {k: v for k, v in args.items() if v is not None})


def hosted_result(item: events.HostedCall) -> Any:
    """A hosted call's result, as a fixture gives it."""
    field = {"code_interpreter": "logs", "web_search": "sources"}.get(item.call.kind)
    return item.result[field] if field else parsed(item.result)


def fixtures(contract: CheckedPlan, steps: Sequence[Step], *, with_faults: bool = True) -> dict[str, list[Fixture]]:
    """A fixture for each time that a tool ran. Without faults, a call gets at once what its last attempt gave."""
    found: dict[str, list[Fixture]] = {}
    for name, own in reading.by_stage(steps).items():
        stage = contract.stages[name]
        for tool, fixture in (*_handled(contract, own, with_faults), *_hosted(stage, own)):
            found.setdefault(tool, []).append(fixture)
    return {tool: _in_order(each) for tool, each in found.items()}


def _handled(contract: CheckedPlan, steps: list[Step], with_faults: bool) -> Iterator[tuple[str, Fixture]]:
    attempts = [each for each in reading.attempts(steps) if not contract.tools[each[0].tool].is_hosted]
    for call, ended in attempts if with_faults else {each[0].id: each for each in attempts}.values():
        if isinstance(ended, events.CallReturned):
            yield call.tool, Fixture(call.args, ended.value)
        elif (ended.kind, ended.code) == ("refused", "invalid-arguments"):
            yield call.tool, Fixture(call.args, fault="invalid-arguments")
        elif ended.kind in ("declined", "refused") or not with_faults:
            yield call.tool, Fixture(call.args, error=ended.message, code=ended.code)
        else:
            yield call.tool, Fixture(call.args, fault=_FAULTS.get(ended.code, "crash"))


def _hosted(stage: CheckedStage, steps: list[Step]) -> Iterator[tuple[str, Fixture]]:
    for each in reading.requested_calls(steps):
        if each.hosted and stage.use_of(each.hosted.call):
            call, error = call_of(stage, each.hosted.call), each.hosted.error
            args = call.args if isinstance(call.args, dict) else {}
            if error is None:
                yield call.tool, Fixture(args, hosted_result(each.hosted))
            else:
                yield call.tool, Fixture(args, error=text_of(parsed(error)) or error)


def _in_order(recorded: list[Fixture]) -> list[Fixture]:
    """Fixtures with equal arguments each answer once, apart from the last."""
    exact = _exact([fixture.args for fixture in recorded])
    last = {canonical(args): position for position, args in enumerate(exact)}
    return [
        replace(fixture, args=args, times=None if last[canonical(args)] == position else 1)
        for position, (fixture, args) in enumerate(zip(recorded, exact, strict=True))
    ]


def _exact(patterns: list[Json]) -> list[Json]:
    """An argument that a pattern leaves out matches anything. So each says null for those that only others have."""
    absent = {name: None for args in patterns for name in args}
    return [absent | args for args in patterns]


def approvals(steps: Sequence[Step]) -> list[Json]:
    by_tool: dict[str, list[tuple[Json, str]]] = {}
    for approval, granted in reading.approvals(steps):
        by_tool.setdefault(approval.tool, []).append((approval.args, "approve" if granted else "deny"))
    return [
        {"tool": tool, "args": args, "answer": answer}
        for tool, rows in by_tool.items()
        for args, (_, answer) in zip(_exact([args for args, _ in rows]), rows, strict=True)
    ]
