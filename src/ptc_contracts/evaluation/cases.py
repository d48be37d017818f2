"""The cases of an evaluation. All are checked against the contract before anything is spent."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec import UNSET, Struct, field
from msgspec.structs import replace

from ..contract import start_event
from ..errors import InputError
from ..guard.machine import Guard
from ..harness.fixtures import OUTCOMES, Fixture
from ..harness.matching import misfits
from ..plan.checked import CheckedPlan
from ..util import jsondata
from ..util.diagnostics import listing, suggest
from ..util.display import entry
from ..util.files import read_json_values
from ..util.jsondata import Json, show

_MOST_PROBLEMS = 10
_FORM = '{"id": "a name", "input": {…}, "expect": {"output": {…}}}'


class _CasePart(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    pass


class Words(_CasePart, frozen=True):
    mention: list[str | int | float] = field(default_factory=list)
    omit: list[str | int | float] = field(default_factory=list)


class Expect(_CasePart, frozen=True):
    output: Any = UNSET
    stages: Json = field(default_factory=dict)
    """Null says that the stage must not run."""
    any_order: bool = False
    answer: Words | None = None
    calls: dict[str, list[Json]] = field(default_factory=dict)
    writes: dict[str, list[Json]] | None = None

    @property
    def is_empty(self) -> bool:
        """Whether it asks no more than that stages pass, which the guard alone decides."""
        words = self.answer and (self.answer.mention or self.answer.omit)
        outputs = any(each != {} for each in self.stages.values()) or self.output not in (UNSET, {})
        return not (outputs or words or any(self.calls.values()) or self.writes is not None)


class Case(_CasePart, frozen=True):
    id: str | int = ""
    description: str | None = None
    metadata: Any = None
    """The user's own; nothing reads it."""
    input: Any = None
    context: Any = None
    expect: Expect = field(default_factory=Expect)
    tools: dict[str, list[Fixture]] = field(default_factory=dict)
    approve: bool | None = None

    @property
    def digest(self) -> str:
        return hashlib.sha256(jsondata.canonical(replace(self, description=None, metadata=None))).hexdigest()


def read_cases(path: Path, contract: CheckedPlan) -> list[Case]:
    """From JSON Lines, or from a JSON list."""
    values = read_json_values(path)
    if len(values) == 1 and isinstance(values[0], list):
        values = values[0]
    if not values:
        raise InputError(f"{path} holds no cases; write one a line, as {_FORM}")
    cases: dict[str, Case] = {}
    problems: list[str] = []
    given: dict[bytes, int] = {}
    for number, value in enumerate(values, 1):
        try:
            case = msgspec.convert(value, Case)
        except msgspec.ValidationError as error:
            problems.append(f"case {number}: {str(error).replace('`$.', '`')}; {_help(str(error))}")
        else:
            name = str(case.id) or f"#{number}"
            found = ["an earlier case has this id; rename one"] if name in cases else _problems(case, contract)
            twin = given.setdefault(jsondata.canonical([case.input, case.context, case.tools, case.approve]), number)
            if twin < number:
                found = [*found] or [f"it repeats case {twin}, and so adds no evidence; remove it, and use --repeats"]
            label = f"case {number}" if case.id == "" else f"case {number} ({show(name, 60)})"
            problems += (f"{label}: {each}" for each in found)
            cases[name] = replace(case, id=name)
        if len(problems) > _MOST_PROBLEMS:
            problems[_MOST_PROBLEMS:] = ["and more"]
            break
    if problems:
        raise InputError(f"{path} has cases that cannot be run:" + "".join(f"\n  {entry(p, 2)}" for p in problems))
    return list(cases.values())


def _help(error: str) -> str:
    place = error.partition(" - at `$")[2]
    part = Fixture if ".tools" in place else Words if ".answer" in place else Expect if ".expect" in place else Case
    if "unknown field" in error:
        return suggest(error.split("`")[1], part.__struct_fields__, "keys") or ""
    if place.startswith(".tools") and place.endswith(".fault`"):
        return "a fault is `transient`, `timeout`, `crash` or `invalid-arguments`"
    if place.startswith((".expect.calls", ".expect.writes")):
        return 'the form is {"TOOL": [{ARGUMENTS}, …]}'
    forms: dict[type, str] = {Fixture: '{"TOOL": [{"args": {…}, "result": …}]}', Words: '{"mention": […], "omit": […]}'}
    return f"the form is {forms.get(part, _FORM)}"


def _problems(case: Case, contract: CheckedPlan) -> Iterator[str]:
    try:
        Guard(contract).step(start_event(case.input, case.context))
    except InputError as error:
        yield str(error)
    expect = case.expect
    if expect.output is not UNSET:
        tried = [list(misfits(expect.output, shape.type, "expect.output")) for shape in contract.outputs.values()]
        yield from min(reversed(tried), key=len, default=["no stage has an `output` for `expect.output` to match"])
    for name, output in expect.stages.items():
        if name not in contract.stages:
            yield f"no stage is named `{name}`; {suggest(name, contract.stages, 'stages')}"
        elif name in contract.outputs and output is not None:
            yield from misfits(output, contract.outputs[name].type, f"expect.stages.{name}")
        elif output not in (None, {}):
            yield f"the stage `{name}` has no `output`; expect {{}} if it must run, or null if it must not"
    with_fixtures = {name: [each.args for each in entries] for name, entries in case.tools.items()}
    for place, calls in (
        ("expect.calls", expect.calls),
        ("expect.writes", expect.writes or {}),
        ("tools", with_fixtures),
    ):
        yield from _calls(place, calls, contract)
    yield from _results(case, contract)


def _calls(place: str, calls: dict[str, list[Json]], contract: CheckedPlan) -> Iterator[str]:
    for name, patterns in calls.items():
        if (tool := contract.tools.get(name)) is None:
            yield f"`{place}`: no tool is named `{name}`; {suggest(name, contract.tools, 'tools') or 'there are none'}"
        elif place == "expect.writes" and not tool.is_write:
            yield f"`{name}` is a read; list it under `expect.calls`"
        elif place == "tools" and tool.spec.is_hosted:
            yield f"the API runs `{name}` itself, so a case cannot give its results"
        else:
            for index, args in enumerate(patterns):
                yield from misfits(args, tool.args.type, f"{place}.{name}[{index}]")


def _results(case: Case, contract: CheckedPlan) -> Iterator[str]:
    for name, entries in case.tools.items():
        tool = contract.tools.get(name)
        for index, fixture in enumerate(entries):
            place = f"tools.{name}[{index}]"
            if [fixture.result is not UNSET, fixture.error is not None, fixture.fault is not None].count(True) != 1:
                yield f"`{place}` needs exactly one of {listing(OUTCOMES)}"
            elif tool and tool.returns and not tool.error_when and fixture.result is not UNSET:
                yield from filter(None, [tool.returns.problem(tool.trimmed(fixture.result), f"{place}.result")])
