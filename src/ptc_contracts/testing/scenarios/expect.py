"""Holding a result against a scenario's `expect`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import msgspec

from ...expr.values import rounded
from ...result import Result
from ...util.diagnostics import Finding
from ...util.jsondata import Json, KeyPath, dotted, show
from .fixtures import matches

CODE = "unmet-expectation"


def unmet(expect: Json, result: Result) -> Iterator[Finding]:
    status = expect.get("status", "completed")
    if result.status != status:
        yield _finding(f"the run ended as `{result.status}`, not `{status}`", "status")
        return
    if "output" in expect:
        yield from _differences(expect["output"], result.output, ("output",))
    for key, text in (("answer", result.answer), ("failure", result.failure and result.failure.reason)):
        for wanted in _listed(expect.get(key, [])):
            if wanted not in (text or ""):
                yield _finding(f"the {key} is {show(text)}, which does not contain {show(wanted)}", key)
    if "violations" in expect:
        yield from _violations(_listed(expect["violations"]), result)
    yield from _stages(expect.get("stages", {}), result)
    yield from _activity(expect, result)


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


def _stages(wanted: dict[str, Json], result: Result) -> Iterator[Finding]:
    for name, fields in wanted.items():
        if name not in result.stages:
            yield _finding(f"the stage `{name}` did not pass", "stages", name)
            continue
        for key, value in fields.items():
            yield from _differences(value, getattr(result.stages[name], key), ("stages", name, key))


def _activity(expect: Json, result: Result) -> Iterator[Finding]:
    for key in ("writes", "approvals"):
        found = [{k: v for k, v in each.items() if k != "id"} for each in msgspec.to_builtins(getattr(result, key))]
        if key in expect and not (len(found) == len(expect[key]) and all(map(matches, expect[key], found))):
            yield _finding(f"the {key} are {show(found, 600)}", key)
    for key in ("calls", "requests"):
        if key in expect:
            yield from _differences(expect[key], getattr(result.usage, key), (key,))


def _differences(wanted: Any, found: Any, path: KeyPath) -> Iterator[Finding]:
    for where, left, right in differences(wanted, found, path):
        yield _finding(f"`{dotted(where)}` is {show(right)}, not {show(left)}", *where)


def differences(left: Any, right: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Any, Any]]:
    """The innermost places where two values differ. Fractions compare as they do in rules."""
    if isinstance(left, dict) and isinstance(right, dict) and left.keys() == right.keys():
        for key in left:
            yield from differences(left[key], right[key], (*path, key))
    elif isinstance(left, list) and isinstance(right, list) and len(left) == len(right):
        for index, pair in enumerate(zip(left, right, strict=True)):
            yield from differences(*pair, (*path, index))
    elif _comparable(left) != _comparable(right):
        yield path, left, right


def _comparable(value: Any) -> object:
    return isinstance(value, bool), rounded(value) if isinstance(value, float) else value
