"""One scenario file, checked as `ptcc test` and pytest check it."""

from __future__ import annotations

import re
from pathlib import Path

from msgspec import Struct

from ...util.display import entries
from ..mutation.mutant import Mutant
from ..mutation.mutate import mutate, survivors
from .read import load_scenario
from .run import Outcome, run_scenario
from .scenario import Scenario

_ADVICE = {  # By a pattern for the start of the field. The first match counts.
    "output": "add an `ensure` rule that ties it to `calls` or `input`, or list it under `unchecked`; "
    "if the mutant is as true as the original, as in a tie, use other data",
    "calls.*exit_code": "add an `ensure` rule that each `exit_code` is 0, or give the tool an `error_when`",
    r"calls\.[^.]+\.args": "tie it to the input or to a result in the tool's `allow`; "
    "if the model is to choose these calls, list `calls.TOOL` under `unchecked`",
    "calls": "add an `ensure` rule that says which calls must have been made; "
    "if the model is to choose them, list `calls.TOOL` under `unchecked`",
    "errors": "require the write in `ensure`, or report failures in an output field, an `answer.template` or "
    "an `answer.ensure` rule over `errors`",
    "on_failure": "give the fallback stage rules of its own, or an `answer.template` that says the work failed",
    "answer": "add `answer.mention`, `answer.ensure` or an `answer.template`",
}


class Checked(Struct, frozen=True):
    outcome: Outcome
    mutants: list[Mutant] | None
    """None unless mutation was tried."""

    @property
    def survivors(self) -> list[Mutant]:
        return survivors(self.mutants or ())

    @property
    def passed(self) -> bool:
        return self.outcome.passed and not self.survivors

    def report(self) -> str:
        """Why it did not pass."""
        return self.survivors_report() if self.outcome.passed else self.outcome.report()

    def survivors_report(self) -> str:
        fields: dict[tuple[str, str], list[Mutant]] = {}
        for each in self.survivors:
            fields.setdefault((each.stage, each.field), []).append(each)
        lines = []
        for (stage, field), mutants in fields.items():
            lines.append(f"`{field}` in the stage `{stage}` needs a rule")
            lines += [f"  survived ({each.kind}): {each.lie}" for each in mutants]
            lines.append(f"  help: {next(advice for start, advice in _ADVICE.items() if re.match(start, field))}")
        return entries(lines)


def check(scenario: Scenario | Path, *, mutating: bool) -> Checked:
    outcome = run_scenario(load_scenario(scenario) if isinstance(scenario, Path) else scenario)
    return Checked(outcome, mutate(outcome) if mutating and outcome.passed and outcome.scenario.mutate else None)
