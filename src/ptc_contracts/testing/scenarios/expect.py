"""Holding a result against a scenario's `expect`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import msgspec

from ...harness.matching import differences
from ...plan.checked import CheckedPlan
from ...result import Result
from ...schema.types import ANY, Type
from ...util.diagnostics import Finding
from ...util.jsondata import Json, KeyPath, show
from .fixtures import matches

CODE = "unmet-expectation"
_UNANSWERED_HELP = "answer it with `approvals: approve` at the top level, or expect `status: awaiting_approval`"


def unmet(contract: CheckedPlan, expect: Json, result: Result) -> Iterator[Finding]:
    status = expect.get("status", "completed")
    if result.status != status:
        help = _UNANSWERED_HELP if result.status == "awaiting_approval" else None
        yield Finding(CODE, f"the run ended as `{result.status}`, not `{status}`", ("expect", "status"), help)
        return
    if "output" in expect:
        yield from _differences(expect["output"], result.output, ("output",), _output_type(contract, result.stages))
    texts = {"answer": result.answer, "failure": result.failure and result.failure.reason}
    if _asks_for_no_answer(contract, result):
        del texts["answer"]
    for key, text in texts.items():
        for wanted in _listed(expect.get(key, [])):
            if wanted not in (text or ""):
                yield _finding(f"the {key} is {show(text)}, which does not contain {show(wanted)}", key)
    if "violations" in expect:
        yield from _violations(_listed(expect["violations"]), result)
    yield from _stages(contract, expect.get("stages", {}), result)
    yield from unmet_activity(contract, expect, result)


def _asks_for_no_answer(contract: CheckedPlan, result: Result) -> bool:
    """Whether the run ended with a local program whose stage has no `answer`, so that the model's `say` went unused."""
    name = next(reversed(result.stages), None)
    return name is not None and result.stages[name].route == "local" and contract.stages[name].spec.answer is None


def _finding(message: str, *path: str | int) -> Finding:
    return Finding(CODE, message, ("expect", *path))


def _listed(value: str | list[str]) -> list[str]:
    return [value] if isinstance(value, str) else value


def _violations(wanted: list[str], result: Result) -> Iterator[Finding]:
    seen = {name for each in result.violations for name in (each.code, each.rule)}
    for index, name in enumerate(wanted):
        if name not in seen:
            yield _finding(f"no violation is `{name}`", "violations", index)
    others = (each.rule or each.code for each in result.violations if {each.code, each.rule}.isdisjoint(wanted))
    for other in dict.fromkeys(others):
        yield _finding(f"the violation `{other}` was not expected", "violations")


def _stages(contract: CheckedPlan, wanted: dict[str, Json], result: Result) -> Iterator[Finding]:
    for name, fields in wanted.items():
        if name not in result.stages:
            yield _finding(f"the stage `{name}` did not pass", "stages", name)
            continue
        passed = result.stages[name]
        if "output" in fields:
            type = _output_type(contract, [name])
            yield from _differences(fields["output"], passed.output, ("stages", name, "output"), type)
        if "route" in fields and (fields["route"], passed.route) != ("program", "local"):
            yield from _differences(fields["route"], passed.route, ("stages", name, "route"))


def unmet_activity(contract: CheckedPlan, expect: Json, result: Result) -> Iterator[Finding]:
    for key in ("writes", "approvals"):
        found = [{k: v for k, v in each.items() if k != "id"} for each in msgspec.to_builtins(getattr(result, key))]
        if key in expect and not (
            len(found) == len(expect[key]) and all(map(partial(matches, contract), expect[key], found))
        ):
            yield _finding(f"the {key} are {show(found, 600)}", key)
    for key in ("calls", "requests"):
        if key in expect:
            yield from _differences(expect[key], getattr(result.usage, key), (key,))


def _differences(wanted: Any, found: Any, path: KeyPath, type: Type = ANY) -> Iterator[Finding]:
    for each in differences(wanted, found, type, path):
        yield _finding(str(each), *each.path)


def _output_type(contract: CheckedPlan, stages: Iterable[str]) -> Type:
    """The output type of the last of these stages that has an output."""
    types = [contract.outputs[name].type for name in stages if name in contract.outputs]
    return types[-1] if types else ANY
