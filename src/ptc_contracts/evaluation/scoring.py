"""Scoring one run. A run that did not complete is correct in nothing."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from msgspec import UNSET, Struct

from .. import events
from ..expr.mentions import Text
from ..harness.matching import Mismatch, differences, unpaired
from ..harness.patterns import Patterns
from ..harness.steps import MadeCall, made_calls
from ..journal.history import decided, happened
from ..loop.steps import Step
from ..plan.checked import CheckedPlan
from ..result import Result, Usage, Violation
from ..schema import types
from ..util.jsondata import Json, show
from .arms import Arm
from .cases import Case, Expect
from .trace import Line, trace

_MOST_FAULTS = 10


class ScoredRun(Struct, kw_only=True):
    arm: str
    case: str
    repeat: int
    key: str
    """Stands for all that the run was given. A resumed evaluation keeps the run only if this is the same."""
    status: str
    quality: dict[str, float]
    """Each from 0 to 1. A measure that the case says nothing about is left out."""
    faults: list[str]
    violations: list[Violation]
    fallbacks: list[str]
    usage: Usage
    fees: float
    models: list[str]
    simulated: bool
    outputs: Json
    answer: str | None
    trace: list[Line]
    """Empty for a run with nothing to explain."""

    @property
    def correct(self) -> bool:
        return self.quality["correct"] == 1


class Scorer:
    def __init__(self, contract: CheckedPlan, fees: Mapping[str, float]) -> None:
        self._contract, self._fees = contract, fees
        self._has_answer_rules = any(stage.spec.answer for stage in contract.stages.values())

    def fees(self, calls: Sequence[MadeCall]) -> float:
        tools, fees = self._contract.tools, self._fees
        kinds = {name: tool.spec.kind for name, tool in tools.items()}
        return sum(fees.get(call.tool, fees.get(kinds.get(call.tool, ""), 0.0)) for call in calls)

    def score(self, arm: Arm, case: Case, repeat: int, key: str, result: Result, steps: Sequence[Step]) -> ScoredRun:
        expect, calls, completed = case.expect, made_calls(steps, self._contract), result.status == "completed"
        outputs, answer = _delivered(arm, result)
        faults = {"output": list(map(str, islice(self._output(expect, outputs), _MOST_FAULTS)))}
        if expect.answer or self._has_answer_rules:
            faults["answer"] = list(_answer(expect, answer))
        if expect.writes is not None:
            faults["writes"] = list(self._writes(expect.writes, calls))
        quality = {name: float(completed and not found) for name, found in faults.items()}
        reasons = [each for found in faults.values() for each in found] if completed else [_ending(result)]
        if wanted := sum(map(len, expect.calls.values())):
            missing = dict(self._uncovered(expect.calls, calls))
            quality["coverage"] = 1 - sum(map(len, missing.values())) / wanted
            reasons += (f"no call to `{tool}` succeeded with {show(each)}" for tool, each in missing.items())
        if calls:
            quality["tool_success"] = sum(call.succeeded for call in calls) / len(calls)
        used = [each.usage for each in happened(steps, events.ModelResponded)]
        fallbacks = [each.reason for each in decided(steps, events.Unpin)]
        return ScoredRun(
            arm=arm.label,
            case=str(case.id),
            repeat=repeat,
            key=key,
            status=result.status,
            quality={"correct": float(not reasons), **quality, "clean": float(not result.violations)},
            faults=reasons,
            violations=result.violations[:100],
            fallbacks=fallbacks,
            usage=result.usage,
            fees=self.fees(calls),
            models=sorted({each.model for each in used if each.model}),
            simulated=any(each.simulated for each in used),
            outputs=outputs,
            answer=answer,
            trace=trace(steps) if reasons or result.violations or fallbacks else [],
        )

    def _output(self, expect: Expect, outputs: Json) -> Iterator[Mismatch | str]:
        shapes, how = self._contract.outputs, {"partial": True, "any_order": expect.any_order}
        if expect.output is not UNSET:
            last = next((name for name in reversed(outputs) if outputs[name] is not None), "")
            type = shapes[last].type if last else types.ANY
            yield from differences(expect.output, outputs.get(last), type, ("output",), **how)
        for name, expected in expect.stages.items():
            if (name in outputs) != (expected is not None):
                yield f"the stage `{name}` {'should not have run' if expected is None else 'should have passed'}"
            elif name in outputs and name in shapes:
                yield from differences(expected, outputs[name], shapes[name].type, ("stages", name), **how)

    def _writes(self, expected: Mapping[str, list[Json]], calls: Sequence[MadeCall]) -> Iterator[str]:
        tools = self._contract.tools
        done: dict[str, list[Json]] = {name: [] for name in expected}
        for call in calls:
            if call.succeeded and tools[call.tool].is_write:
                done.setdefault(call.tool, []).append(call.args)
        for name, made in done.items():
            missing, extra = unpaired(expected.get(name, []), made, tools[name].args.type, partial=True)
            if missing:
                yield f"`{name}` should have run with {show(missing)}"
            if extra:
                yield f"`{name}` should not have run with {show(extra)}"

    def _uncovered(
        self, expected: Mapping[str, list[Json]], calls: Sequence[MadeCall]
    ) -> Iterator[tuple[str, list[Json]]]:
        for name, wanted in expected.items():
            patterns = Patterns(wanted, self._contract.tools[name].args.type)
            met = {
                index
                for call in calls
                if call.tool == name and call.succeeded
                for index in patterns.matching(call.args)
            }
            if missing := [args for index, args in enumerate(wanted) if index not in met]:
                yield name, missing


def _delivered(arm: Arm, result: Result) -> tuple[Json, str | None]:
    """Each stage's output and the latest answer, in the same form for every route."""
    outputs: dict[str, Any] = {}
    answer = None
    for name, stage in result.stages.items():
        outputs[name], said = (
            arm.packed[name].unpack(stage.output) if name in arm.packed else (stage.output, stage.answer)
        )
        answer = answer if said is None else said
    return outputs, answer


def _answer(expect: Expect, answer: str | None) -> Iterator[str]:
    if expect.answer and answer is None:
        yield "the run gave no answer"
    elif expect.answer and answer is not None:
        text = Text(answer)
        if missing := text.missing(expect.answer.mention):
            yield f"the answer leaves out {show(missing)}"
        if present := [each for each in expect.answer.omit if not text.missing(each)]:
            yield f"the answer should not mention {show(present)}"


def _ending(result: Result) -> str:
    why = result.failure.reason if result.failure else str(result.violations[-1]) if result.violations else ""
    return f"the run {'was rejected' if result.status == 'rejected' else 'failed'}: {why}"
