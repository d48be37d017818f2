"""Judging an output and an answer."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from msgspec import Struct, field

from ..events import ProgramOutput
from ..expr.evaluate import Scope
from ..expr.explain import Fact
from ..expr.mentions import Text
from ..expr.rule import Rule
from ..expr.values import EvaluationError
from ..plan.checked import CheckedStage
from ..result import Failure
from ..util import jsondata
from ..util.jsondata import show
from .calls import Refused
from .ledger import Evidence


class Verdict(Struct):
    objections: list[Refused] = field(default_factory=list)
    output: Any = None
    next: str | None = None
    failure: Failure | None = None
    """The program's own report that it could not finish."""


def judge_program(stage: CheckedStage, item: ProgramOutput, evidence: Evidence) -> Verdict:
    if not item.complete:
        ending = f"; it left {show(item.text)}" if item.text else ""
        return Verdict([Refused("program-incomplete", f"the program did not run to its end{ending}")])
    if evidence.refused:
        message = f"the program's output does not count, because {evidence.refused} of its calls were refused"
        return Verdict([Refused("unhandled-error", message)])
    try:
        value = _parse(item.text)
    except Refused as refused:
        return Verdict([refused])
    if failure := _reported_failure(value):
        return Verdict(failure=failure)
    unhandled = list(_unhandled(stage, evidence))
    verdict = _judge_value(stage, value, item.text, evidence.scope())
    verdict.objections[:0] = unhandled
    return verdict


def judge_message(stage: CheckedStage, text: str, evidence: Evidence) -> Verdict:
    """The final message of a direct stage, which is its output if it declares one."""
    scope = evidence.scope()
    scope["answer"] = text
    try:
        return _judge_value(stage, _parse(text) if stage.output else None, text, scope)
    except Refused as refused:
        return Verdict([refused])


def judge_answer(stage: CheckedStage, text: str, evidence: Evidence) -> list[Refused]:
    if not text.strip():
        return [Refused("answer-incomplete", "the final message is empty")]
    scope = evidence.scope()
    scope["answer"] = text
    objections, indexed = [], Text(text) if stage.mention else None
    for rule in stage.mention:
        message = f"the final message must mention `{' '.join(rule.source.split())}`"
        try:
            if indexed and (missing := indexed.missing(rule.value(scope))):
                reason = rule.reason([Fact(f"it leaves out {show(missing, 2000)}", (rule.typed,))])
                objections.append(Refused("answer-incomplete", message, reason, "mention"))
        except EvaluationError as error:
            objections.append(Refused("answer-incomplete", message, rule.unevaluable(error), "mention"))
    return [*objections, *broken_rules(stage.answer_ensure, scope)]


def _parse(text: str) -> Any:
    try:
        return jsondata.loads(text)
    except ValueError as error:
        why = f"{show(text, 80)} ({error})" if text.strip() else "it is empty"
        raise Refused("output-not-json", f"the output is not one JSON value: {why}") from None


def _reported_failure(value: Any) -> Failure | None:
    match value:
        case {"failure": {"reason": str(reason), **details}, **others} if not others:
            missing = details.get("missing")
            return Failure(reason, missing if isinstance(missing, list) else [] if missing is None else [missing])
    return None


def _unhandled(stage: CheckedStage, evidence: Evidence) -> Iterator[Refused]:
    for name, use in stage.uses.items():
        if evidence.intolerable(use):
            failures = evidence.failures(name)
            shown = [
                {"args": {k: v for k, v in row["args"].items() if k not in use.tool.bind}, "error": row["error"]}
                for row in failures[:5]
            ]
            tolerated = f"{use.spec.tolerate_percent:g}%" if use.spec.tolerate_percent else use.spec.tolerate
            message = f"{len(failures)} of the calls to `{name}` failed, and {tolerated} may: {show(shown, 600)}"
            yield Refused("unhandled-error", message, rule="tolerate")


def _judge_value(stage: CheckedStage, value: Any, text: str, scope: Scope) -> Verdict:
    if stage.output:
        value = stage.output.from_wire(value)
        problem = stage.output.problem(value, "output")
        if not problem and stage.contract.has_programs:
            problem = jsondata.unsafe_integer(value, text)
        if problem:
            return Verdict([Refused("output-shape", f"the output has the wrong shape: {problem}")])
        scope["output"] = value
    if objections := list(broken_rules(stage.ensure, scope)):
        return Verdict(objections)
    for when, target in stage.handoff:
        if when is None:
            return Verdict(output=value, next=target)
        try:
            if when.test(scope):
                return Verdict(output=value, next=target)
        except EvaluationError as error:
            return Verdict([Refused("rule-failed", f"the handoff to `{target}`", when.unevaluable(error), "handoff")])
    return Verdict(output=value)


def broken_rules(rules: Mapping[str, Rule], scope: Scope) -> Iterator[Refused]:
    for name, rule in rules.items():
        if reason := rule.objection(scope):
            yield Refused("rule-failed", f"the rule `{name}` failed", reason, name)
