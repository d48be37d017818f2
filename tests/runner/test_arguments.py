"""Handlers get what they declare, or are refused before they start."""

import datetime as dt
import enum
import functools
import json
import sqlite3
import subprocess
import sys
import uuid
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Literal, NotRequired, TypedDict, Unpack

import pytest
from pydantic import AfterValidator, AliasChoices, BaseModel, BeforeValidator, Field, validate_call

import ptc_contracts as ptc

from support import DONE, call, codes, contract, serving


class Status(enum.Enum):
    OPEN = "open"
    PAID = "paid"


class Address(BaseModel):
    city: str = Field(min_length=2)
    post_code: str | None = Field(None, alias="postCode")


class Renamed(BaseModel):
    city: str = Field(validation_alias=AliasChoices("city", "town"))


@dataclass
class Period:
    first: dt.date
    days: int = 1


class Options(TypedDict):
    deep: bool
    since: NotRequired[dt.date]


class Tenant(BaseModel):
    tenant: uuid.UUID


ID = uuid.UUID(int=7)
RIO = Address(city="Rio", postCode="1")


def one_write(args, more=""):
    key = "parameters" if "type: object" in args else "args"
    return contract(f"""
    context: {{tenant?: string, region?: string}}
    tools:
      act: {{effect: write, {key}: {args}, {more}}}
    stages:
      s: {{mode: direct, goal: Act., tools: {{act: {{approval: never}}}}}}
    """)


def run(handler, args, *sent, more="", **options):
    """The result, and what the model was told of each call."""
    with serving(*([call("act", each)] for each in sent), DONE) as api:
        result = ptc.run(one_write(args, more), handlers={"act": handler}, client=api.client(), **options)
    return result, [item["output"] for item in api.requests[-1]["input"] if "output" in item]


def taking(annotation, seen):
    def act(x):
        seen.append(x)

    act.__annotations__["x"] = annotation
    return act


def refusal(handler, args):
    with serving() as api, pytest.raises(ptc.UsageError) as raised:
        ptc.run(one_write(args), handlers={"act": handler}, client=api.client())
    assert api.requests == []
    return str(raised.value)


@pytest.mark.parametrize(
    ("annotation", "declared", "sent", "expected"),
    [
        (Status, "enum<open | paid>", "open", Status.OPEN),
        ("list[Status]", "list<string>", ["paid"], [Status.PAID]),
        (Status | None, "string | null", None, None),
        (uuid.UUID, "uuid", str(ID), ID),
        (dt.date, "date", "2027-01-31", dt.date(2027, 1, 31)),
        (dt.timedelta, "integer", 60, dt.timedelta(minutes=1)),
        (Decimal, "number", 0.1, Decimal("0.1")),
        (Decimal, "string", "12.50", Decimal("12.50")),
        (float, "number", 10, 10.0),
        (list[float], "list<number>", [1], [1.0]),
        (int, "number", 2.0, 2),
        (bytes, "string", "é", "é".encode()),
        (Path, "string", "a/b", Path("a/b")),
        (set[int], "list<integer>", [1], {1}),
        (tuple[int, ...], "list<integer>", [1], (1,)),
        (Iterable[Status], "list<string>", ["open"], [Status.OPEN]),
        (
            Address,
            "{city: string, postCode: string}",
            {"city": "Rio", "postCode": "1"},
            RIO,
        ),
        (
            Address,
            "{city: string, post_code: string}",
            {"city": "Rio", "post_code": "1"},
            RIO,
        ),
        (Renamed, "{town: string}", {"town": "Rio"}, Renamed(city="Rio")),
        (Period, "{first: date}", {"first": "2027-01-01"}, Period(dt.date(2027, 1, 1))),
        (
            Options,
            "{deep: boolean, since: date}",
            {"deep": True, "since": "2027-01-01"},
            {"deep": True, "since": dt.date(2027, 1, 1)},
        ),
        (Annotated[list[str], BeforeValidator(str.split)], "string", "a b", ["a", "b"]),
        (list[int] | list[str], "list<string>", ["a"], ["a"]),
    ],
)
def test_an_argument_becomes_its_annotation(annotation, declared, sent, expected):
    seen = []
    result, _ = run(taking(annotation, seen), f"{{x: {declared}}}", {"x": sent})
    assert (result.status, repr(seen)) == ("completed", repr([expected]))


def divides_by_zero(value):
    return 1 / 0


@pytest.mark.parametrize(
    ("annotation", "declared", "bad", "told"),
    [
        (Status, "string", "void", "args.x: Input should be 'open' or 'paid'"),
        (Address, "{city: string}", {"city": "X"}, "args.x.city: String should have at least 2"),
        (list[int], "list<number>", [1, 1.5], "args.x[1]: Expected `int`, got `float`"),
        (str, "string | null", None, "args.x: Expected `str`, got `null`"),
        (Iterable[Status], "list<string>", ["void"], "args.x[0]"),
        (Annotated[int, AfterValidator(divides_by_zero)], "integer", 1, "`args.x` could not be converted"),
    ],
)
def test_an_argument_that_cannot_be_converted_is_refused_before_the_handler(annotation, declared, bad, told):
    seen = []
    result, [reply] = run(taking(annotation, seen), f"{{x: {declared}}}", {"x": bad})
    error = json.loads(reply)["tool_error"]
    assert (seen, result.writes, codes(result), error["code"]) == ([], [], ["invalid-arguments"], "invalid-arguments")
    assert told in error["message"]


def test_the_model_may_send_the_call_again_and_the_run_replays(tmp_path):
    seen, journal = [], tmp_path / "runs.db"
    result, _ = run(taking(Status, seen), "{x: string}", {"x": "void"}, {"x": "paid"}, journal=journal)
    assert (result.status, seen, [each.outcome for each in result.writes]) == ("completed", [Status.PAID], ["done"])
    assert ptc.resume(result.run_id, journal=journal).writes == result.writes


def test_a_bound_argument_that_cannot_be_converted_stays_hidden():
    def check(value):
        raise ValueError(f"{value} is unknown")

    handler = taking(Annotated[str, AfterValidator(check)], [])
    result, [reply] = run(
        handler, "{x: string | null}", {}, more="bind: {x: context.tenant}", context={"tenant": "acme"}
    )
    assert (result.writes, "acme" in reply, "the host's arguments are invalid" in reply) == ([], False, True)


def test_a_field_gives_its_default_its_alias_and_its_bounds():
    seen = []

    def act(
        size: Annotated[int, Field(default=5)],
        owner_id: str = Field(alias="ownerId", max_length=2),
        force: bool = Field(default=False),
        tags: list[str] = Field(default_factory=list),  # noqa: B008
        level: int = None,  # noqa: RUF013
    ):
        seen.append((size, owner_id, force, [*tags], level))
        tags.append("changed")

    args = "{ownerId: string, force?: boolean, level: integer | null}"
    run(act, args, *({"ownerId": id, "level": None} for id in ("a", "b", "too long")))
    assert seen == [(5, id, False, [], None) for id in "ab"]


def test_annotated_keywords_are_converted():
    seen = []

    def same(**days: dt.date):
        seen.append(days)

    def unpacked(**options: Unpack[Options]):
        seen.append(options)

    run(same, "{type: object, additionalProperties: {type: string}}", {"since": "2027-01-01"})
    run(unpacked, "{deep: boolean, since?: date}", {"deep": False, "since": "2027-01-01"})
    assert seen == [{"since": dt.date(2027, 1, 1)}, {"deep": False, "since": dt.date(2027, 1, 1)}]


@pytest.mark.parametrize(
    ("annotation", "declared", "problem"),
    [
        (int, "string", "takes `x` as `int`, but `x` is `string` in the contract"),
        (bool, "integer", "is `integer` in the contract"),
        (dt.date, "datetime", "is `datetime` in the contract"),
        (list[str], "string | null", "as `list[str]`"),
        (list[Status], "list<integer>", "as `list[Status]`, but `x[*]` is `integer`"),
        (Status, "enum<OPEN | PAID>", "`x` is `enum<OPEN | PAID>`"),
        (Literal["a"], "enum<b | c>", "`x` is `enum<b | c>`"),
        (Address, "{postCode: string}", "the contract's `x` lacks `city`"),
        (Address, "{city: string, floor: integer}", "also has `floor`, which would be dropped"),
        (Address, "{city: integer}", "`x.city` is `integer`"),
        (sqlite3.Connection, "string", "cannot be made from JSON (pydantic does not know the class `Connection`)"),
        ("Nowhere", "string", "`Nowhere` is not defined at the top level of its module"),
    ],
)
def test_an_annotation_that_cannot_work_is_refused_before_any_request(annotation, declared, problem):
    assert problem in refusal(taking(annotation, []), f"{{x: {declared}}}")


def generator(x):
    yield x


async def async_generator(x):
    yield x


class Generating:
    def __call__(self, x):
        yield x


@pytest.mark.parametrize(
    "handler", [generator, async_generator, functools.partial(generator), Generating(), validate_call(generator)]
)
def test_a_generator_is_refused_before_any_request(handler):
    assert "is a generator" in refusal(handler, "{x: string}")


def passing_on(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


async def async_passing_on(x):
    return async_generator(x)


@pytest.mark.parametrize("handler", [passing_on(generator), passing_on(async_generator), async_passing_on])
def test_a_generator_that_a_wrapper_hides_is_run(handler):
    result, told = run(handler, "{x: string}", {"x": "a"})
    assert (result.writes[0].outcome, told) == ("done", ['["a"]'])


def test_an_endless_iterator_ends_the_call():
    result, _ = run(lambda: iter(int, 1), "{}", {})
    assert codes(result) == ["write-outcome-unknown"]


def grep(x, context: int):
    pass


def kubectl(x, context="default"):
    pass


def dial(x, call: str):
    pass


def numbered(x, idempotency_key: int):
    pass


@pytest.mark.parametrize(
    ("handler", "name"), [(grep, "context"), (kubectl, "context"), (dial, "call"), (numbered, "idempotency_key")]
)
def test_a_parameter_that_collides_with_an_injected_name_is_refused(handler, name):
    assert f"as `{name}`, but" in refusal(handler, "{x: string}")


def test_an_argument_of_an_injected_name_reaches_the_handler_unless_it_asks_for_the_call():
    def act(call: ptc.Call):
        pass

    assert run(lambda context: context, "{context: integer}", {"context": 3})[1] == ["3"]
    assert "that is an argument of the tool" in refusal(act, "{call: string}")


def test_injected_values_are_converted_too():
    seen = []

    def act(context: Tenant, idempotency_key: uuid.UUID, call: ptc.Call | None = None):
        seen.append((context.tenant, idempotency_key.hex == call.idempotency_key))

    run(act, "{}", {}, context={"tenant": str(ID), "region": "eu"})
    assert seen == [(ID, True)]


@pytest.mark.parametrize("name", ["context", "cluster"])
def test_an_open_tool_cannot_be_sent_what_the_host_supplies(name):
    handler = functools.partial(lambda context, **args: args, cluster="test")
    result, _ = run(handler, "{type: object, additionalProperties: true}", {name: "live"})
    assert (codes(result), result.writes) == (["invalid-arguments"], [])


def named(x: Status, context="default"):
    return f"{x.name} {context}"


def in_front(function):
    @functools.wraps(function)
    def wrapper(**kwargs):
        return function("front", **kwargs)

    return wrapper


def by_name(function):
    @functools.wraps(function)
    def wrapper(**kwargs):
        return function(**kwargs, db="named")

    return wrapper


def narrowing(function):
    @functools.wraps(function)
    def wrapper(x):
        return function(x, "narrow")

    return wrapper


def db_first(db, x: Status):
    return f"{x.name} {db}"


def db_last(x: Status, db):
    return f"{x.name} {db}"


class Service:
    @passing_on
    def method(self, x: "Status"):
        return f"{x.name} method"

    async def __call__(self, x: "Status"):
        return f"{x.name} object"


@pytest.mark.parametrize(
    ("handler", "word"),
    [
        (functools.partial(named, context="staging"), "staging"),
        (passing_on(functools.partial(db_first, "partial")), "partial"),
        (functools.partial(passing_on(db_last), db="both"), "both"),
        (in_front(db_first), "front"),
        (by_name(db_last), "named"),
        (narrowing(db_last), "narrow"),
        (functools.cache(functools.partial(db_first, "cached")), "cached"),
        (Service().method, "method"),
        (Service(), "object"),
    ],
)
def test_decorated_functions_and_partials(handler, word):
    assert run(handler, "{x: string}", {"x": "open"})[1] == [f"OPEN {word}"]


def test_a_decorator_does_not_hide_a_missing_parameter():
    assert "needs `db`" in refusal(passing_on(db_last), "{x: string}")


def test_a_partial_in_a_list_goes_by_its_functions_name():
    def act(db):
        return db

    with serving([call("act", {})], DONE) as api:
        assert ptc.run(one_write("{}"), handlers=[functools.partial(act, 1)], client=api.client()).writes


def test_a_function_that_validates_its_own_arguments_converts_them_once():
    @validate_call
    def act(x: Annotated[int, Field(gt=0), AfterValidator(lambda euros: euros * 100)]):
        return x

    result, told = run(act, "{x: integer}", {"x": -1}, {"x": 2})
    assert (codes(result), told[1]) == (["invalid-arguments"], "200")


def test_a_name_that_is_imported_only_for_type_checkers_is_found(tmp_path):
    (tmp_path / "deferred.py").write_text(
        "from __future__ import annotations\nfrom typing import TYPE_CHECKING\n"
        "if TYPE_CHECKING:\n    from absent import Pool\n    from datetime import time, date as Day\n"
        "def act(x: Day, pool: Pool | None = None) -> Pool:\n    return x.year\n"
    )
    with serving([call("act", {"x": "2027-01-01"})], DONE) as api:
        ptc.run(one_write("{x: date}"), handlers=tmp_path / "deferred.py", client=api.client())
    assert api.requests[1]["input"][-1]["output"] == "2027"


PINNED = """
ptc: 1
name: plain
tools:
  t: {effect: read, args: {a: string, b: list<number>, c?: {d: integer}}, returns: {day: date}}
stages:
  s: {mode: program, goal: g, program: p.js, tools: [t], output: {day: date}, ensure: {r: 'output.day == calls.t[0].result.day'}}
"""  # noqa: E501
PLAIN = """
import dataclasses, datetime, sys, typing
import ptc_contracts as ptc
class C(typing.TypedDict):
    d: int
@dataclasses.dataclass
class Day:
    day: datetime.date
def t(a: str, b: list[float], context: dict, c: C | None = None) -> Day:
    return Day(datetime.date(2027, 1, 1))
print(ptc.run(ptc.load("stage.yaml"), handlers=[t]).status, {"pydantic", "numpy", "pandas"} & set(sys.modules))
"""


def test_plain_handlers_import_no_pydantic(tmp_path):
    (tmp_path / "stage.yaml").write_text(PINNED)
    (tmp_path / "p.js").write_text('text(JSON.stringify(await tools.t({a: "", b: [1], c: null})))')
    done = subprocess.run([sys.executable, "-c", PLAIN], cwd=tmp_path, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("completed set()\n", "")
