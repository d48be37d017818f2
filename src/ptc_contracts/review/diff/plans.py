"""What a change to each part of a plan means."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import zip_longest

from ...expr.rule import Rule
from ...plan.checked import CheckedPlan, CheckedStage, CheckedTool, CheckedUse
from ...plan.model import Budget, ChatBudget, Use
from . import answers, values
from .change import KINDS, Change, verb
from .rules import Rules
from .values import Judge, always, doubtful, entries, limit, permission, settings, wording


def compare(old: CheckedPlan | None, new: CheckedPlan) -> list[Change]:
    """The changes, gravest first. With no `old`, the contract is new."""
    found = [Change("widens", "contract", "added"), *_parts(None, new)] if old is None else _plan(old, new)
    return sorted(dict.fromkeys(found), key=lambda change: list(KINDS).index(change.kind))


def _plan(old: CheckedPlan, new: CheckedPlan) -> Iterator[Change]:
    judges: dict[str, Judge] = {"name": wording, "description": wording, "namespaces": entries({}, wording)}
    judges |= {"input": values.from_host, "context": values.from_host, "chat": _chat}
    yield from settings("", old.plan, new.plan, judges, skip=("format", "tools", "stages"))
    if old.stages and new.stages and old.plan.entry != new.plan.entry:
        yield Change("widens", "stages", "the run starts at another stage", old.plan.entry, new.plan.entry)
    for name, tool in old.tools.items():
        place = f"tools.{name}"
        yield from (
            _tool(place, tool, new.tools[name], new) if name in new.tools else [Change("narrows", place, "removed")]
        )
    for name, stage in old.stages.items():
        if name in new.stages:
            yield from _stage(f"stages.{name}", stage, new.stages[name])
        else:
            yield Change("breaks", f"stages.{name}", "removed, so results no longer hold it")
    yield from _parts(old, new)


def _chat(place: str, old: ChatBudget | None, new: ChatBudget | None) -> Iterator[Change]:
    if old is None or new is None:
        yield Change("breaks", place, f"the contract is {'no longer' if new is None else 'now'} a chat")
    else:
        yield from settings(f"{place}.budget", old, new, dict.fromkeys(ChatBudget.__struct_fields__, limit))


def _parts(old: CheckedPlan | None, new: CheckedPlan) -> Iterator[Change]:
    """The tools and stages that are new."""
    for name, tool in new.tools.items():
        if old is None or name not in old.tools:
            yield Change("widens", f"tools.{name}", f"new {tool.spec.effect}")
    for name, stage in new.stages.items():
        if old is None or name not in old.stages:
            yield Change("widens", f"stages.{name}", f"new {stage.spec.mode} stage")
            yield from (_new_use(f"stages.{name}.tools.{tool}", use) for tool, use in stage.uses.items())


# Tools

_TOOL: dict[str, Judge] = {
    "effect": always("widens", "the guard treats its calls differently"),
    "description": wording,
    "timeout": limit,
    "rate": limit,
    "idempotent": permission("a write may be sent again"),
    "repeatable": permission("an identical call runs again"),
    "options": entries({}, doubtful),
    "namespace": always("widens", "a namespace may choose the MCP server that runs the tool"),
    "defer": wording,
}


def _tool(place: str, old: CheckedTool, new: CheckedTool, contract: CheckedPlan) -> Iterator[Change]:
    a, b, rules = old.spec, new.spec, Rules({}, {})
    yield from settings(place, a, b, _TOOL, skip=("parameters", "returns", "bind", "error_when"))
    yield from values.arguments(f"{place}.args", a.parameters, b.parameters)
    if a.returns is not None or b.returns is not None:
        yield from values.from_host(f"{place}.returns", a.returns, b.returns)
    for name in {**old.bind, **new.bind}:
        yield from rules.value(f"{place}.bind.{name}", old.bind.get(name), new.bind.get(name))
    for change in rules.condition(f"{place}.error_when", old.error_when, new.error_when, "or"):
        if change.kind == "narrows" and not _failure_voids_output(new, contract):
            message = "more calls count as failed, and rules over its successful calls no longer see them"
            change = Change("widens", change.place, message, change.old, change.new)
        yield change


def _failure_voids_output(tool: CheckedTool, contract: CheckedPlan) -> bool:
    uses = [(stage, stage.spec.tools[tool.name]) for stage in contract.stages.values() if tool.name in stage.uses]
    return not tool.is_write and all(s.is_program and not (use.tolerate or use.tolerate_percent) for s, use in uses)


# Stages


def _budget(place: str, old: Budget, new: Budget) -> Iterator[Change]:
    return settings(place, old, new, dict.fromkeys(Budget.__struct_fields__, limit))


def _unchecked(place: str, old: tuple[str, ...], new: tuple[str, ...]) -> Iterator[Change]:
    if added := sorted(set(new) - set(old)):
        yield Change("widens", place, "more is taken on the model's word", None, "\n".join(added))
    if removed := sorted(set(old) - set(new)):
        yield Change("narrows", place, "less is taken on the model's word", "\n".join(removed))


def _fallback(place: str, old: str | None, new: str | None) -> Iterator[Change]:
    return always("narrows" if new is None else "widens")(place, old, new)


def _program(place: str, old: str | None, new: str | None) -> Iterator[Change]:
    if old is None or new is None or old.strip() != new.strip():
        yield from always("widens", "the model writes the program again" if new is None else "")(place, old, new)


_REQUEST: dict[str, Judge] = {
    "store": permission("the API keeps the responses"),
    "metadata": wording,
    "max_output_tokens": limit,
    "max_tool_calls": limit,
}
_STAGE: dict[str, Judge] = {
    "goal": wording,
    "model": always("widens", "measure its quality and cost before you switch"),
    "provider": always("widens", "another service gets the stage's data"),
    "runtime": always("widens", "programs run somewhere else"),
    "request": entries(_REQUEST, doubtful),
    "concurrency": limit,
    "retries": limit,
    "repairs": limit,
    "budget": _budget,
    "output": values.output,
    "unchecked": _unchecked,
    "tool_search": wording,
    "on_failure": _fallback,
    "program": _program,
}


def _stage(place: str, old: CheckedStage, new: CheckedStage) -> Iterator[Change]:
    rules = Rules(old.spec.let, new.spec.let)
    skip = ("tools", "computed", "let", "ensure", "answer", "answer_sources", "handoff", "prompt")
    yield from settings(place, old.spec, new.spec, _STAGE, skip)
    for name in {**old.uses, **new.uses}:
        at = f"{place}.tools.{name}"
        if name not in new.uses:
            yield Change("narrows", at, "the stage can no longer call it")
        elif name not in old.uses:
            yield _new_use(at, new.uses[name])
        else:
            yield from _use(at, old.uses[name], new.uses[name], rules)
            yield from _tolerance(f"{at}.tolerate", _tolerated(old, name), _tolerated(new, name))
    for name in {**old.computed, **new.computed}:
        yield from rules.value(f"{place}.computed.{name}", old.computed.get(name), new.computed.get(name))
    yield from rules.named(f"{place}.ensure", old.ensure, new.ensure)
    yield from rules.listed(f"{place}.answer.mention", old.mention, new.mention)
    yield from rules.named(f"{place}.answer.ensure", old.answer_ensure, new.answer_ensure)
    yield from answers.template(f"{place}.answer.template", old, new, rules)
    yield from answers.sources(f"{place}.answer.sources", old, new, rules)
    if old.spec.answers and not new.spec.answers:
        yield Change("breaks", f"{place}.answer", "the stage's result no longer holds an answer")
    elif (old.spec.answer is None) != (new.spec.answer is None) and old.spec.answers != new.spec.answers:
        yield Change("wording", f"{place}.answer", "the stage's result now holds an answer")
    yield from _handoffs(f"{place}.handoff", old, new, rules)
    if old.spec.prompt != new.spec.prompt and not (_has_own_prompt(old) and _has_own_prompt(new)):
        yield Change("wording", f"{place}.prompt", "the compiled prompt differs", old.spec.prompt, new.spec.prompt)


def _has_own_prompt(stage: CheckedStage) -> bool:
    """False for a `guard.json` that was edited, or that another release compiled."""
    from ...compiler.prompt import render

    return stage.spec.prompt == render(stage)


def _handoffs(place: str, old: CheckedStage, new: CheckedStage, rules: Rules) -> Iterator[Change]:
    for index, (a, b) in enumerate(zip_longest(old.handoff, new.handoff)):
        if a and b and a[1] == b[1] and rules.same(a[0], b[0]):
            continue
        conditions = rules.shown(a and a[0], b and b[0])
        shown = [
            each and f"to {each[1]}" + (f" when {when}" if when else "")
            for each, when in zip((a, b), conditions, strict=True)
        ]
        if b is None:
            yield Change("breaks", f"{place}[{index}]", "removed, so a run may end with an earlier output", *shown)
        else:
            yield Change("widens", f"{place}[{index}]", verb(a, b), *shown)


# The rules for one tool in one stage


def _new_use(place: str, use: CheckedUse) -> Change:
    message = f"the stage can call this {use.tool.spec.effect}"
    if use.tool.is_write and use.approval is not True:
        message += " without approval" if use.approval is False else ", at times without approval"
    return Change("widens", place, message, None, use.spec.allow and f"allow: {use.spec.allow.strip()}")


def _use(place: str, old: CheckedUse, new: CheckedUse, rules: Rules) -> Iterator[Change]:
    judges: dict[str, Judge] = {"max_calls": limit, "in_program": permission("a program may call this write")}
    once, tolerate = (
        ("once_per", "once_across_runs", "once_for"),
        ("tolerate", "tolerate_percent", "tolerate_is_explicit"),
    )
    yield from settings(place, old.spec, new.spec, judges, skip=("allow", "approval", *once, *tolerate))
    yield from rules.condition(f"{place}.allow", old.allow, new.allow)
    yield from rules.value(f"{place}.once_per", old.once_per, new.once_per)
    yield from _once_across_runs(f"{place}.once_per", old.spec, new.spec)
    a, b, at = old.approval, new.approval, f"{place}.approval"
    if isinstance(a, Rule) and isinstance(b, Rule):
        yield from rules.condition(at, a, b, "or")
    elif a is True or b is False:
        if a is not b:
            message = "approval dropped" if b is False else "approval dropped for some calls"
            yield Change("widens", at, message, old.spec.approval, new.spec.approval)
    else:
        yield Change("narrows", at, "more calls need approval", old.spec.approval, new.spec.approval)


def _once_across_runs(place: str, old: Use, new: Use) -> Iterator[Change]:
    if new.once_across_runs and not old.once_across_runs:
        yield Change("narrows", f"{place}.across", "a key is now used once across all runs")
    elif old.once_across_runs and not new.once_across_runs:
        yield Change("widens", f"{place}.across", "another run may use the same key again")
    elif old.once_for != new.once_for:
        shown = ["for ever" if use.once_for is None else f"{use.once_for:.0f} seconds" for use in (old, new)]
        if (new.once_for or math.inf) < (old.once_for or math.inf):
            yield Change("widens", f"{place}.for", "a key is free again sooner", *shown)
        else:
            yield Change("narrows", f"{place}.for", "a key stays used for longer", *shown)


def _tolerated(stage: CheckedStage, tool: str) -> tuple[float, float]:
    """The number and the percentage of calls that may fail. A direct stage has no limit unless it states one."""
    use = stage.spec.tools[tool]
    return (use.tolerate, use.tolerate_percent) if stage.is_program or use.tolerate_is_explicit else (math.inf, 100)


def _tolerance(place: str, old: tuple[float, float], new: tuple[float, float]) -> Iterator[Change]:
    shown = [None if count == math.inf else f"{percent:g}%" if percent else str(count) for count, percent in (old, new)]
    if new[0] > old[0] or new[1] > old[1]:
        yield Change("widens", place, "more calls may fail", *shown)
    elif new != old:
        yield Change("narrows", place, "fewer calls may fail", *shown)
