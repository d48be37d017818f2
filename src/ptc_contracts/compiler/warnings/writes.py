"""Writes that the model could claim without making them, or make twice."""

from __future__ import annotations

from collections.abc import Iterator

from ...expr.claims import holds_without_calls
from ...expr.parse import member
from ...plan.checked import CheckedStage, CheckedUse
from ...util.diagnostics import Finding
from .reading import at_tool, claims_of, uses_calls, written_by_guard


def unchecked_write(stage: CheckedStage) -> Iterator[Finding]:
    """A write is accounted for by a test that can fail when it was not made, or by the guard's own report of it."""
    tests = claims_of([*stage.ensure.values(), *stage.answer_ensure.values()])
    for name, use in stage.uses.items():
        if not use.tool.is_write or use.spec.max_calls == 0 or name in stage.unchecked_tools:
            continue
        if any(uses_calls(value, name) for value in written_by_guard(stage)):
            continue
        if all(holds_without_calls(test, name) for test in tests if uses_calls(test, name)):
            message = f"no rule accounts for the calls to `{name}`, so the model could claim a write that it never made"
            leave = f"leave the calls to the model with `unchecked: [calls.{name}]`"
            yield at_tool(stage, name, "unchecked-write", message, f"{_rule_for(stage, name)}, or {leave}")


def _rule_for(stage: CheckedStage, name: str) -> str:
    """In a chat the user decides what is written, so there it is the answer that a rule can hold to the calls."""
    if stage.contract.plan.chat and stage.spec.output is None:
        rule = f'len({member("chat.calls", name)}) > 0 or not mentions(answer, "WORD")'
        return f"add a rule under `answer.ensure` for each word that would claim it, as in `{rule}`"
    made = f"{member('calls', name)}[*].args.{_likely_key(stage.uses[name])}"
    return f"add an `ensure` rule that compares `{made}` with what must be written or with a field of `output`"


def missing_once_per(stage: CheckedStage) -> Iterator[Finding]:
    """On a second attempt the guard cannot tell a new write from an earlier one in other words, so it asks."""
    for name, use in stage.uses.items():
        if use.once_per is None and _may_differ_unasked(use) and (attempt := _second_attempt(stage, name)):
            message = f"`{name}` has no `once_per`, so once {attempt}, a new call to it will wait for approval"
            help = f"say what makes two writes the same, as in `once_per: args.{_likely_key(use)}`"
            yield at_tool(stage, name, "missing-once-per", message, help)


def _second_attempt(stage: CheckedStage, tool: str) -> str | None:
    """How the model may come to do a write's work a second time."""
    if stage.is_program and stage.spec.budget.programs > 1:
        return "a program is replaced"
    if stage.spec.repairs:
        return "the model is asked for a repair"
    stages = stage.contract.plan.stages.items()
    return next((f"`{name}` has failed" for name, s in stages if s.on_failure == stage.name and tool in s.tools), None)


def _may_differ_unasked(use: CheckedUse) -> bool:
    """Whether a write can run without approval, and can be followed by one with other arguments."""
    tool = use.tool
    if not tool.is_write or tool.spec.runs_unasked or use.approval is True:
        return False
    return use.spec.max_calls not in (0, 1) and bool(tool.offered.type.fields or tool.offered.type.rest)


def _likely_key(use: CheckedUse) -> str:
    names = [name for name in use.tool.offered.type.fields or () if name.isidentifier()]
    return next((name for name in names if name.lower().endswith("id")), names[0] if names else "<name>")
