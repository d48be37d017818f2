"""Tools from Python functions."""

import json
import sys
import textwrap
from pathlib import Path

import pytest
import yaml
from cli.conftest import ptcc  # noqa: F401

import ptc_contracts as ptc
from ptc_contracts.importers.python import is_python

from support import DONE, EXAMPLES, call, contract, serving, shared

HEAD = """
from __future__ import annotations
import dataclasses, datetime as dt, enum, functools, os, sqlite3
from collections.abc import Iterator
from decimal import Decimal
from os.path import join
from random import choice
from typing import *
from pydantic import BaseModel, ConfigDict, Field, computed_field
import ptc_contracts as ptc

def logged(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)
    return wrapper

@logged
def ping() -> str: ...
"""


@pytest.fixture
def imported(ptcc, monkeypatch):  # noqa: F811
    """Imports some code, and gives the command's outcome with the file's `tools` and `types`."""
    monkeypatch.setattr(sys, "path", [*sys.path])

    def run(code, *options, source="code.py"):
        Path("code.py").write_text(HEAD + textwrap.dedent(code))
        done = ptcc("import", source, "-o", "tools.yaml", *options)
        written = yaml.safe_load(Path("tools.yaml").read_text()) if Path("tools.yaml").exists() else {}
        done.tools, done.types = written.get("tools", {}), written.get("types", {})
        return done

    return run


def results(handlers, calls):
    """What each call gives, in a contract that has nothing but the imported tools."""
    uses = ", ".join(f"{name}: {{approval: never}}" for name in calls)
    tools = contract(f"include: tools.yaml\nstages: {{s: {{mode: direct, goal: g, tools: {{{uses}}}}}}}")
    with serving([call(name, args) for name, args in calls.items()], DONE) as api:
        result = ptc.run(tools, handlers=handlers, client=api.client())
    assert (result.status, result.violations) == ("completed", [])
    replies = [item["output"] for item in api.requests[1]["input"] if "output" in item]
    return dict(zip(calls, replies, strict=True))


def test_only_the_modules_own_public_functions_are_tools_and_they_write_unless_marked(imported):
    done = imported("""
        class Helper: ...
        class _Proxy:
            __call__ = __class__ = property(lambda self: 1 / 0)
        request = _Proxy()
        Ids = list[int]
        def _private(): ...
        @ptc.read
        @logged
        def above(): ...
        @logged
        @ptc.read
        async def below(): ...
        bound = functools.partial(below)
        def change(): ...
    """)
    effects = {name: tool["effect"] for name, tool in done.tools.items()}
    assert effects == {"ping": "write", "above": "read", "below": "read", "bound": "read", "change": "write"}
    assert [*imported("__all__ = ['ping', 'logged']", "--prefer", "upstream").tools] == ["ping", "logged"]


@pytest.mark.parametrize(
    "sections",
    [
        "Args:\n    q (str): What to\n        find.\n\nReturns:\n    How many.",
        "Parameters\n----------\nq : str\n    What to find.\n\nReturns\n-------\nint\n    How many.",
        ":param q: What to find.\n:returns: How many.",
    ],
)
def test_docstring_styles(imported, sections):
    docstring = textwrap.indent(f'"""Count.\n\nSlowly.\n\n{sections}\n"""', "    ")
    tool = imported(f"def count(q: str) -> int:\n{docstring}").tools["count"]
    assert tool["description"] == "Count.\n\nSlowly."
    assert (tool["args"], tool["returns"]) == ({"q": 'string "What to find."'}, 'integer "How many."')


def test_a_warning_after_the_arguments_stays_in_the_description(imported):
    docstring = "Drop.\n\nArgs:\n    q: It.\n\nWarning:\n    For good."
    done = imported(f"def drop(q: str): {docstring!r}")
    assert done.tools["drop"]["description"] == "Drop.\n\nWarning: For good."


MODELS = """
    class Node(BaseModel):
        name: str
        children: list[Node] = []
    class Cat(BaseModel):
        kind: Literal["cat"] = "cat"
    class Dog(BaseModel):
        kind: Literal["dog"] = "dog"
        tricks: set[str]
    class Line(BaseModel):
        price: Decimal = Field(alias="unitPrice", ge=0)
        @computed_field
        @property
        def double(self) -> Decimal: return self.price * 2
    class Doc(BaseModel):
        model_config = ConfigDict(serialize_by_alias=False)
        id: str = Field(alias="_id")
        secret: str = Field("hunter2", exclude=True)
        pages: int = 1
    class Window(TypedDict, total=False):
        start: Required[dt.time]
        day: dt.date
    @dataclasses.dataclass
    class Booking:
        window: Window
        length: dt.timedelta
    def tree(node: Node) -> Node: return node.children[0]
    def pet(it: Annotated[Cat | Dog, Field(discriminator="kind")]) -> Cat | Dog: return it
    def order(lines: list[Line]) -> list[Line]: return lines
    def doc(doc_id: str = Field(alias="docId")) -> Doc: return Doc(_id=doc_id)
    def book(it: Booking) -> Booking: return Booking({"start": it.window["start"].replace(minute=5)}, it.length * 2)
    def pair(it: tuple[int, str], limit: int | None = 5) -> tuple[str, int | None]: return it[1], limit
    @logged
    def days(**window: Unpack[Window]) -> Iterator[dt.date]: yield window["day"] + dt.timedelta(1)
"""


def test_each_class_is_written_once(imported):
    done = imported(MODELS)
    assert (done.status, done.tools["tree"]["args"], done.tools["tree"]["returns"]) == (0, {"node": "Node"}, "Node")
    assert sorted(done.types) == ["Booking", "Cat", "Doc", "Dog", "LineInput", "LineOutput", "Node", "Window"]
    assert done.types["Doc"] == {"id": "string", "pages": "integer"}


def test_the_imported_tools_fit_the_functions_that_they_came_from(imported):
    imported(MODELS)
    found = results(
        "code.py",
        {
            "tree": {"node": {"name": "a", "children": [{"name": "b", "children": None}]}},
            "pet": {"it": {"kind": "dog", "tricks": ["sit"]}},
            "order": {"lines": [{"unitPrice": 1.1}]},
            "doc": {"docId": "d"},
            "book": {"it": {"window": {"start": "09:00:00", "day": None}, "length": "PT1M"}},
            "pair": {"it": [1, "a"], "limit": None},
            "days": {"start": "09:00", "day": "2027-01-31"},
        },
    )
    assert {name: json.loads(text) for name, text in found.items()} == {
        "tree": {"name": "b", "children": []},
        "pet": {"kind": "dog", "tricks": ["sit"]},
        "order": [{"unitPrice": 1.1, "double": 2.2}],
        "doc": {"id": "d", "pages": 1},
        "book": {"window": {"start": "09:05:00"}, "length": "PT120S"},
        "pair": ["a", None],
        "days": ["2027-02-01"],
    }


def test_what_the_host_supplies_is_no_argument(imported):
    done = imported("""
        def act(a: str, context: dict, idempotency_key, call: ptc.Call, _seen=(), db: sqlite3.Connection = None): ...
        def grep(pattern: str, context: int = 3): ...
        def _restart(cluster: str, pod: str, zone: str): ...
        restart = functools.partial(_restart, "eu", zone="a")
    """)
    args = {name: [*tool["args"]] for name, tool in done.tools.items() if "args" in tool}
    assert args == {"act": ["a"], "grep": ["pattern", "context?"], "restart": ["pod"]}
    assert "`db` is a `Optional[Connection]`, which cannot be made from JSON" in done.out


def test_a_default_that_is_worked_out_on_import_is_not_written(imported, monkeypatch):
    code = """
        class Job(BaseModel):
            key: str = os.environ["API_KEY"]
        def run(job: Job, key: str = os.environ["API_KEY"], at: dt.datetime = dt.datetime.now(), sort="name"): ...
    """
    monkeypatch.setenv("API_KEY", "hunter2")
    assert "name" in imported(code).tools["run"]["args"]["sort?"]
    assert not any("hunter2" in file.read_text() for file in Path().glob("tools.*"))
    assert imported(code, "--check").status == 0


@pytest.mark.parametrize(
    ("code", "why"),
    [
        ("def bad(): yield 1", "it is a generator"),
        ("def bad(db: sqlite3.Connection): ...", "supply it with `functools.partial`"),
        ("def bad(x: Nowhere): ...", "`Nowhere` is not defined"),
        ("def bad(x: int, /): ...", "does not take `x` by keyword"),
        ("def _hide(f): return lambda *a, **k: f(*a, **k)\n@_hide\ndef bad(x: int): ...", "hides its signature"),
        ("class Depends: dependency = 1\ndef bad(user: str = Depends()): ...", "only its web framework supplies"),
        ("bad = functools.partial(dict)", "it has no signature"),
    ],
)
def test_a_function_that_cannot_be_a_tool_is_named_and_the_rest_are_imported(imported, code, why):
    done = imported(code)
    assert (done.status, [*done.tools], "cannot import `bad`" in done.err, why in done.err) == (1, ["ping"], True, True)


def test_check_fails_once_the_code_has_changed(imported):
    assert imported("def get(id: int): ...").status == 0
    assert imported("def get(id: int): ...", "--check").status == 0
    assert imported("def get(id: str): ...", "--check").status == 1
    assert imported("@ptc.read\ndef get(id: int): ...", "--check").status == 1


@pytest.mark.parametrize("name", ["service", "Service"])
def test_the_methods_of_an_object_or_a_class(imported, name):
    code = """
        class Service:
            @property
            def broken(self): raise RuntimeError
            @ptc.read
            def year(self, day: dt.date) -> int: return day.year
            @ptc.read
            @staticmethod
            def version() -> int: return 1
        service = Service()
    """
    done = imported(code, source=f"code.py#{name}")
    assert done.tools == {
        "year": {"effect": "read", "args": {"day": "date"}, "returns": "integer"},
        "version": {"effect": "read", "returns": "integer"},
    }
    assert results("code.py#service", {"year": {"day": "2027-01-01"}}) == {"year": "2027"}


def test_a_module_of_a_package_is_given_by_name(imported):
    Path("shop_app").mkdir()
    Path("shop_app/__init__.py").write_text("open('ran', 'w').close()\nSku = str")
    Path("shop_app/tools.py").write_text("from . import Sku\nprint('noise')\ndef stock(sku: Sku) -> int: ...")
    assert (is_python("shop_app.tools"), is_python("shop_app.json"), Path("ran").exists()) == (True, False, False)
    assert "as in `shop_app.tools`" in imported("", source="shop_app/tools.py").err
    assert imported("", source="shop_app.tools").tools["stock"]["args"] == {"sku": "string"}


@pytest.mark.parametrize(
    "source", ["python server.py", "https://example.com/a.py", "tools.json", "mcp.json#time", "sh"]
)
def test_other_sources_are_not_taken_for_python(source):
    assert not is_python(source)


@pytest.mark.parametrize(
    ("code", "source", "why"),
    [
        ("1 / 0", "code.py", "ZeroDivisionError"),
        ("def broken(:", "code.py", "SyntaxError"),
        ("", "absent.py", "there is no such file"),
        ("", "code.py#pong", "has no `pong`"),
        ("__all__ = []", "code.py", "defines no public function"),
    ],
)
def test_code_that_cannot_be_imported_is_explained(imported, code, source, why):
    done = imported(code, source=source)
    assert (done.status, why in done.err, done.tools) == (2, True, {})


def test_tools_of_the_agents_sdk(imported):
    pytest.importorskip("agents")
    done = imported("""
        from agents import RunContextWrapper, function_tool
        @function_tool(name_override="stock")
        @ptc.read
        def get_stock(run: RunContextWrapper[Any], sku: str) -> int: ...
    """)
    assert done.tools["stock"] == {"effect": "read", "args": {"sku": "string"}, "returns": "integer"}


def test_the_examples_tools_are_current(ptcc):  # noqa: F811
    folder = EXAMPLES / "typed_tools"
    assert ptcc("import", folder / "billing.py", "-o", folder / "tools.yaml", "--check").status == 0


def test_a_teams_functions_need_no_schema(imported):
    file, id = shared("jobs/typed_tools/team_tools.py"), "6f1c2d3e-0000-4000-8000-000000000001"
    assert len(imported("", source=file).tools) == 15
    found = results(
        file,
        {
            "get_customer": {"id": id},
            "list_invoices": {"filter": {"status": "open", "since": "2026-01-01"}},
            "overdue": {"on": "2027-02-01"},
            "count_by_status": {"status": "open"},
            "get_ticket": {"id": 1},
            "balance": {"customer": id},
            "set_address": {"id": id, "address": {"street": "s", "city": "c", "country": "DE"}},
            "refund": {"invoice": "I1", "amount": 1.5},
        },
    )
    assert (found["count_by_status"], found["balance"], json.loads(found["overdue"])[0]["total"]) == ("7", "3.1", 12.5)
    assert (found["list_invoices"], json.loads(found["get_ticket"])["ownerId"]) == (found["overdue"], "u1")


def test_a_flag_may_be_any_sum_of_its_members(imported):
    done = imported("""
        class Right(enum.Flag):
            READ = 1
            WRITE = 2

        def rights() -> Right: ...
    """)
    assert done.types["Right"] == 'integer(0..) "A sum of any of 1 (READ), 2 (WRITE)."'
