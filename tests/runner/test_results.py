"""What a handler returns reaches the guard in its JSON form."""

import datetime as dt
import enum
import ipaddress
import sqlite3
import threading
from collections import Counter, deque
from contextlib import closing
from dataclasses import dataclass
from decimal import Decimal
from pathlib import PurePosixPath
from typing import Annotated, Any, NamedTuple

import msgspec
import pydantic
import pytest
from pydantic import BaseModel, ConfigDict, Field, HttpUrl, PlainSerializer, RootModel, SecretStr, computed_field

import ptc_contracts as ptc
from ptc_contracts.events import CallReturned
from ptc_contracts.util import jsondata

from support import call, contract, response

NAN = float("nan")
BROKEN_NAME = b"caf\xe9".decode(errors="surrogateescape")


def released(returns=None):
    tool = f"{{effect: read, returns: {returns}}}" if returns else "{effect: read}"
    guard = contract(f"tools: {{t: {tool}}}\nstages: {{s: {{mode: direct, goal: g, tools: [t]}}}}").guard()
    guard.steps = []
    guard.request()
    [each] = guard.observe(response(call("t", {})))
    return guard, each


def recorded(result, returns=None):
    """The value that the guard gets, as JSON text, or else why it gets none."""
    guard, each = released(returns)
    guard.record(each, result)
    event = guard.steps[-1].event
    return jsondata.dumps(event.value) if isinstance(event, CallReturned) else event.detail


class Colour(enum.Enum):
    RED = "red"


class Point(NamedTuple):
    x: int
    y: int


class Blob(msgspec.Struct, rename="camel"):
    raw_text: bytes


class ByName(BaseModel):
    model_config = ConfigDict(serialize_by_alias=False)
    id: str = Field(alias="_id")


class ByAlias(BaseModel):
    owner_id: ByName = Field(alias="ownerId")


class Line(BaseModel):
    price: Decimal

    @computed_field
    @property
    def double(self) -> Decimal:
        return self.price * 2


class Rich(BaseModel):
    link: HttpUrl
    file: PurePosixPath
    key: SecretStr
    card: Annotated[str, PlainSerializer(lambda text: text[-2:], when_used="json")]


class Cleaned(BaseModel):
    price: Annotated[Decimal, PlainSerializer(str)]
    ratio: float

    @pydantic.field_serializer("ratio")
    def clean(self, ratio):
        return None if ratio != ratio else ratio


class Holder(BaseModel):
    kept: Any = 1
    image: bytes = b""
    rest: Any = None


@pydantic.dataclasses.dataclass
class Account:
    user_name: str = Field(serialization_alias="userName")
    password: str = Field(exclude=True)


@dataclass
class Row:
    id: int
    extra: Any = None


@pytest.mark.parametrize(
    ("result", "returns", "text"),
    [
        ({"status": b"failed", "more": bytearray("é".encode())}, None, '{"status":"failed","more":"é"}'),
        (Blob(b"a"), None, '{"rawText":"a"}'),
        ([Colour.RED, dt.date(2027, 1, 1), ipaddress.ip_address("10.0.0.1")], None, '["red","2027-01-01","10.0.0.1"]'),
        ({Colour.RED: 1, 2: 2, dt.date(2027, 1, 1): 3}, None, '{"red":1,"2":2,"2027-01-01":3}'),
        ([(1,), {2}, deque([3]), range(1), {"a": 1}.keys(), Counter("a")], None, '[[1],[2],[3],[0],["a"],{"a":1}]'),
        (Point(1, 2), None, "[1,2]"),
        (Point(1, 2), "{x: integer, y: integer}", '{"x":1,"y":2}'),
        ([Decimal("12.50"), Decimal("1E+2")], None, "[12.5,100]"),
        (Decimal("12.50"), "string", '"12.50"'),
        (Line(price="1.10"), None, '{"price":1.1,"double":2.2}'),
        (Line(price="1.10"), "{price: string, double: number}", '{"price":"1.10","double":2.2}'),
        (RootModel[dict[str, list[Decimal]]]({"a": ["1.5"]}), None, '{"a":[1.5]}'),
        (ByAlias(ownerId=ByName(_id="c7")), None, '{"ownerId":{"id":"c7"}}'),
        (ByAlias(ownerId=ByName(_id="c7")), "{owner_id: {_id: string}}", '{"owner_id":{"_id":"c7"}}'),
        (
            Rich(link="https://example.com/a", file="/a", key="hunter2", card="1234"),
            None,
            '{"link":"https://example.com/a","file":"/a","key":"**********","card":"34"}',
        ),
        (Cleaned(price="1.10", ratio=NAN), None, '{"price":"1.10","ratio":null}'),
        (Account("ana", "hunter2"), None, '{"userName":"ana"}'),
        ({BROKEN_NAME: [BROKEN_NAME, "\ud83d" + "\ude00"]}, None, '{"caf\ufffd":["caf\ufffd","😀"]}'),
        (Holder(kept=BROKEN_NAME), "{kept: string}", '{"kept":"caf\ufffd"}'),
    ],
)
def test_the_json_form(result, returns, text):
    assert recorded(result, returns) == text


def cycle():
    row = Row(1)
    row.extra = [row, row]
    return row


@pytest.mark.parametrize("unusable", [NAN, Decimal("Infinity"), b"\x89PNG", threading.Lock(), cycle()], ids=type)
def test_a_field_that_is_dropped_anyway_costs_nothing(unusable):
    assert recorded({"row": Row(1, unusable), "other": unusable}, "{row: {id: integer}}") == '{"row":{"id":1}}'
    assert recorded(Holder(rest=unusable, image=b"\xff"), "{kept: integer}") == '{"kept":1}'


@pytest.mark.parametrize(
    ("result", "returns", "why"),
    [
        ({"a": [1, NAN]}, "{a: list<number | null>}", "a[1] is nan, which JSON cannot hold"),
        (Holder(rest=NAN), None, "rest is nan"),
        ({"a": Decimal("NaN")}, None, "a is NaN"),
        (Holder(image=b"\x89PNG"), None, "image is bytes that are not UTF-8 text"),
        ({"a": threading.Lock()}, None, "a is of the type lock, which has no JSON form"),
        ({"a": iter([])}, None, "put `list(…)` around it"),
        ({1: "a", "1": "b"}, None, "two keys that are both `1`"),
        (Holder(kept=dt.datetime(2027, 1, 1)), "{kept: datetime}", "kept is a datetime without a time zone"),
        (cycle(), None, "nests deeper than the limit"),
    ],
)
def test_what_has_no_json_form_is_named_by_its_place(result, returns, why):
    assert why in recorded(result, returns)


def test_a_database_row_keeps_its_column_names():
    with closing(sqlite3.connect(":memory:")) as db:
        db.row_factory = sqlite3.Row
        assert recorded(db.execute("select 1 as a").fetchall()) == '[{"a":1}]'
        assert "more than once" in recorded(db.execute("select 1 as a, 2 as a").fetchall())


def test_numpy_values():
    np = pytest.importorskip("numpy")
    scalars = [np.int64(42), np.float32(0.1), np.bool_(True), np.str_("a"), np.longdouble(2), np.array([[1.5]])]
    assert recorded(scalars) == '[42,0.1,true,"a",2,[[1.5]]]'
    days = [np.datetime64("2027-01-01"), np.datetime64("2027-01-01T09:00:00.000000000"), np.datetime64("NaT", "s")]
    assert recorded(days) == '["2027-01-01","2027-01-01T09:00:00",null]'
    assert recorded(Holder(kept=np.int8(3)), "{kept: integer}") == '{"kept":3}'
    assert "is nan" in recorded(np.float64("nan"))


def test_pandas_values():
    pd = pytest.importorskip("pandas")
    scalars = [pd.Timestamp("2027-01-01", tz="UTC"), pd.Timedelta(seconds=5), pd.NA, pd.NaT]
    assert recorded(scalars) == '["2027-01-01T00:00:00Z","PT5S",null,null]'
    table = pd.DataFrame({"n": [1, 2]}, index=["a", "b"])
    assert (recorded(table.n), recorded(table.n, "list<integer>")) == ('{"a":1,"b":2}', "[1,2]")
    assert (recorded(table), recorded(table, "list<map<integer>>")) == ('{"n":{"a":1,"b":2}}', '[{"n":1},{"n":2}]')


def test_a_generator_that_has_not_run_is_not_recorded():
    guard, each = released()
    with pytest.raises(ptc.UsageError, match="is a generator, which has not run"):
        guard.record(each, (row for row in []))


def test_the_hosts_own_values_are_converted_but_never_mended():
    assert jsondata.plain({"a": b"text", "b": PurePosixPath("/b")}) == {"a": "text", "b": "/b"}
    with pytest.raises(ValueError, match="a holds half of a surrogate pair"):
        jsondata.plain({"a": BROKEN_NAME})
