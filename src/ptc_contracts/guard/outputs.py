"""Judging an output: its shape, its computed fields, its rules, and the answer that a template makes of it.

Objections reach updates and spans, so they never quote the text that was rejected. Only the model is shown that.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec import Struct, field

from ..events import ProgramOutput
from ..expr.indexes import Scope
from ..expr.rule import Reason
from ..expr.values import EvaluationError
from ..plan.checked import CheckedStage, CheckedUse
from ..result import Failure
from ..schema.shape import Shape
from ..util import jsondata
from ..util.jsondata import Json, show
from .answers import broken_answer_rules, broken_rules, ungrounded_holes, write_answer
from .calls import Refused
from .evidence import Evidence


class Verdict(Struct):
    objections: list[Refused] = field(default_factory=list)
    output: Any = None
    next: str | None = None
    failure: Failure | None = None
    """The program's own report that it could not finish."""
    look: bool = False
    """The program only showed the model some data. It is neither accepted nor at fault."""
    answer: str | None = None
    """The text that the stage's template gives. All the answer's rules have already passed on it."""


def judge_program(stage: CheckedStage, item: ProgramOutput, evidence: Evidence) -> Verdict:
    if not item.complete:
        error = "\n".join(line for line in item.text.splitlines() if not line.lstrip().startswith(("{", "[", '"')))
        ending = f"; it left {show(error)}" if error else ""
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
    if _is_look(stage, value):
        return Verdict(look=True)
    verdict = _judge_value(stage, value, evidence.scope())
    verdict.objections[:0] = _unhandled(stage.uses.values(), evidence)
    return verdict


def judge_message(stage: CheckedStage, text: str, evidence: Evidence) -> Verdict:
    """The final message of a direct stage, which is its output if it declares one."""
    scope = evidence.scope()
    scope["answer"] = text
    try:
        verdict = _judge_value(stage, _parse(text) if stage.output else None, scope)
    except Refused as refused:
        verdict = Verdict([refused])
    limited = (use for use in stage.uses.values() if use.spec.tolerate_is_explicit and not use.tool.is_write)
    verdict.objections[:0] = _unhandled(limited, evidence)
    return verdict


def _parse(text: str) -> Any:
    try:
        return jsondata.loads(text)
    except ValueError as error:
        reason = (
            Reason(str(error), f"{show(text, 80)} ({error})") if text.strip() else Reason("it is empty", "it is empty")
        )
        raise Refused("output-not-json", "the output is not one JSON value", reason) from None


def _reported_failure(value: Any) -> Failure | None:
    match value:
        case {"failure": {"reason": str(reason), **details}, **others} if not others:
            missing = details.get("missing")
            return Failure(reason, missing if isinstance(missing, list) else [] if missing is None else [missing])
    return None


def _is_look(stage: CheckedStage, value: Any) -> bool:
    return stage.may_look and isinstance(value, dict) and value.keys() == {"look"}


def _unhandled(uses: Iterable[CheckedUse], evidence: Evidence) -> Iterator[Refused]:
    for use in uses:
        if evidence.intolerable(use):
            name = use.tool.name
            failures = evidence.failures(name)
            shown = [
                {"args": {k: v for k, v in row["args"].items() if k not in use.tool.bind}, "error": row["error"]}
                for row in failures[:5]
            ]
            tolerated = f"{use.spec.tolerate_percent:g}%" if use.spec.tolerate_percent else use.spec.tolerate
            message = f"{len(failures)} of the calls to `{name}` failed, and {tolerated} may: {show(shown, 600)}"
            yield Refused("unhandled-error", message, rule="tolerate")


def _judge_value(stage: CheckedStage, value: Any, scope: Scope) -> Verdict:
    try:
        if stage.output and stage.asked:
            value = _fitting(stage, stage.asked, _as_asked(stage, stage.asked, value))
            if stage.computed:
                value = _fitting(stage, stage.output, _with_computed(stage, stage.output, value, scope))
            scope["output"] = value
    except Refused as refused:
        return Verdict([refused])
    answer, objections = None, []
    if stage.template is not None:
        try:
            answer = write_answer(stage.template, scope)
        except Refused as refused:
            objections = [refused]
        scope["answer"] = answer or ""
    # A false output is the cause of whatever is wrong with the answer that is made from it, so it is reported alone.
    objections = list(broken_rules(stage.ensure, scope)) or objections
    if answer is not None and not objections:
        objections = [*broken_answer_rules(stage, answer, scope), *ungrounded_holes(stage, scope)]
    if objections:
        return Verdict(objections)
    for when, target in stage.handoff:
        if when is None:
            return Verdict(output=value, next=target, answer=answer)
        try:
            if when.test(scope):
                return Verdict(output=value, next=target, answer=answer)
        except EvaluationError as error:
            return Verdict([Refused("rule-failed", f"the handoff to `{target}`", when.unevaluable(error), "handoff")])
    return Verdict(output=value, answer=answer)


def _as_asked(stage: CheckedStage, asked: Shape, value: Any) -> Any:
    """The model's own value for a computed field is ignored, so that a pinned program outlives the change."""
    if stage.computed and isinstance(value, dict):
        value = {name: each for name, each in value.items() if name not in stage.computed}
    return asked.as_declared(value)


def _with_computed(stage: CheckedStage, output: Shape, value: Json, scope: Scope) -> Any:
    for name, rule in stage.computed.items():
        scope["output"] = value
        try:
            value = value | {name: rule.value(scope)}  # A new object, since rules remember values by identity.
        except EvaluationError as error:
            message = f"the field `{name}` cannot be computed"
            raise Refused("rule-failed", message, rule.unevaluable(error), name) from None
    in_declared_order = {name: value[name] for name in output.schema["properties"] if name in value}
    return output.mapper.restore(in_declared_order | value)


def _fitting(stage: CheckedStage, shape: Shape, value: Any) -> Any:
    """Raises `Refused` unless the value has the shape."""
    problem = shape.problem(value, "output")
    if not problem and stage.contract.has_programs:
        problem = jsondata.unsafe_integer(value, jsondata.dumps(value))
    if not problem:
        return value
    unquoted = f"{problem.partition(': ')[0]} does not fit its type"
    # A computed value may come from the context, which the model must not see.
    is_secret = shape is not stage.asked and stage.computes_from_secrets
    reason = Reason(unquoted if _quotes_prose(problem, value) else problem, unquoted if is_secret else problem)
    raise Refused("output-shape", "the output has the wrong shape", reason)


def _quotes_prose(problem: str, value: Any) -> bool:
    texts = (leaf for _, leaf in jsondata.leaves(value) if isinstance(leaf, str) and (" " in leaf or len(leaf) > 40))
    return any(end in problem for text in map(jsondata.dumps, texts) for end in (text[:12], text[-12:]))
