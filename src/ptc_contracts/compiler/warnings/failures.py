"""Where `tolerate` and the rules disagree about whether calls may fail."""

from __future__ import annotations

from collections.abc import Iterator

from ...expr.claims import holds_without_calls
from ...expr.parse import member
from ...expr.typed import SIZE, Typed
from ...plan.checked import CheckedStage, CheckedUse
from ...util.diagnostics import Finding
from .reading import at_tool, claims_of, written_by_guard


def unreported_errors(stage: CheckedStage) -> Iterator[Finding]:
    rules = [*stage.ensure.values(), *stage.answer_ensure.values(), *stage.mention]
    values = [*(rule.typed for rule in rules), *written_by_guard(stage)]
    for name, use in stage.uses.items():
        # Where the calls are the model's choice, a failed one is no different from one that it chose not to make.
        if name in stage.unchecked_tools:
            continue
        if _tolerates(use) and not any(f"errors.{name}" in value.free for value in values):
            message = f"calls to `{name}` may fail, and no rule makes the output say so"
            help = f"add an `ensure` rule such as `output.failed == len({member('errors', name)})`"
            path = ("stages", stage.name, "tools", name, "tolerate")
            yield Finding("unreported-errors", message, path, help, on_key=True)


def unreachable_error_rule(stage: CheckedStage) -> Iterator[Finding]:
    """A rule provides for failed calls, but the stage is over before any rule sees one."""
    conditions = [when for when, _ in stage.handoff if when]
    tests = claims_of([*stage.ensure.values(), *stage.answer_ensure.values(), *conditions])
    values = [*tests, *(rule.typed for rule in stage.mention), *written_by_guard(stage)]
    for name, use in stage.uses.items():
        handles = any(f"errors.{name}" in value.free and not _only_forbids_errors(value, name) for value in values)
        if handles and not _rules_may_see_errors(stage, use):
            errors = member("errors", name)
            message = f"a rule reads `{errors}`, which is always empty: with `tolerate: 0`, one failure fails the stage"
            help = "say how many calls may fail, as in `tolerate: 3` or `tolerate: 100%`, or drop that part of the rule"
            yield at_tool(stage, name, "unreachable-error-rule", message, help)


def _tolerates(use: CheckedUse) -> bool:
    return bool(use.spec.tolerate or use.spec.tolerate_percent)


def _only_forbids_errors(test: Typed, tool: str) -> bool:
    """`len(errors.x) == 0` says the same as `tolerate: 0`."""
    return test.touches() == {("errors", tool, SIZE)} and holds_without_calls(test, tool)


def _rules_may_see_errors(stage: CheckedStage, use: CheckedUse) -> bool:
    if _tolerates(use) or use.approval is not False:  # A denial is an error that `tolerate` does not count.
        return True
    if use.tool.is_write:  # A fallback sees the writes of the stage that failed.
        return any(other.on_failure == stage.name for other in stage.contract.plan.stages.values())
    return not (stage.is_program or use.spec.tolerate_is_explicit)
