"""The functions of the rule language. One entry gives each its signature, body and documentation."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from datetime import timedelta
from functools import reduce
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from ..schema import types
from ..schema.types import BOOLEAN, DATE, DATETIME, INTEGER, NUMBER, STRING, Type, join, list_of, map_of, tuple_of
from ..schema.validate import matcher
from . import arithmetic, bodies
from .mentions import Text
from .paging import paging_fault
from .values import EvaluationError, Keyer, day, plain


class Expected(Struct, frozen=True):
    """What a parameter takes."""

    name: str
    kinds: tuple[str, ...] = ()
    classes: tuple[type, ...] = ()
    """What the value may be at run time. Empty for anything."""
    item: Expected | None = None

    def admits(self, type: Type) -> bool:
        if self.kinds and not type.may_be(*self.kinds):
            return False
        if not (self.item and type.item):
            return True
        parts = [each for each in type.parts or () if each.kinds != {"null"}]
        return all(map(self.item.admits, parts or [type.element()]))


def _list(item: Expected, name: str | None = None) -> Expected:
    return Expected(name or f"list<{item.name}>", ("list",), (list, tuple), item)


ANYTHING = Expected("any")
A_NUMBER = Expected("number", ("integer", "number"), (int, float))
A_TEXT = Expected("string", tuple(types.TEXTS), (str,))
A_LIST = _list(ANYTHING, "list")
AN_OBJECT = Expected("map", ("object",), (dict,))
SORTABLE = Expected("number, string, date or tuple", (*types.NUMBERS, *types.TEXTS, "list"))
_WHOLE = Expected("integer", ("integer",), (int,))
_FLAG = Expected("boolean", ("boolean",), (bool,))
_MOMENT = Expected("date or datetime", A_TEXT.kinds, (str,))
_INSTANT = Expected("datetime", ("string", "datetime"), (str,))
_SIZED = Expected("list, map or string", ("list", "object", *types.TEXTS), (list, tuple, dict, str))
_ADDENDS = _list(Expected("number", ("integer", "number", "boolean")))
_KEY = Expected("string, number or tuple", (*SORTABLE.kinds, "boolean"))
_PAGE = Expected("cursor, page number or offset", (*_KEY.kinds, "object", "null"))
_PAGES = _list(_PAGE, "list of cursors, page numbers or offsets")
_PAIRS = _list(Expected("(key, value)", ("list",)))
MENTIONABLE = reduce(
    lambda item, _: replace(item, item=item), range(8), Expected("string, number or a list of them", SORTABLE.kinds)
)
_SORTABLES = _list(SORTABLE, "list of numbers, strings, dates or tuples")


class Function(Struct, frozen=True):
    parameters: dict[str, Expected]
    """A name that ends in `?` is optional."""
    result: Type | Callable[..., Type]
    body: Callable[..., Any]
    doc: str
    keyed: Callable[..., Type] | None = None
    """The type of the values that the body compares. The body then takes their `Keyer` first."""
    ordered: bool = False
    index: tuple[int, Callable[[Keyer, Any], Any]] | None = None
    """An argument that the body takes in an indexed form, which is built once however often the call is repeated."""
    rearranges: bool = False
    """The result holds the arguments' own values, so the call alone does not count as a check of them."""


def _extreme(pick: Callable[..., Any], word: str) -> Function:
    nothing = object()

    def body(key: Keyer, values: Sequence[Any], default: Any = nothing) -> Any:
        if not values and default is nothing:
            raise EvaluationError("the list is empty; give a `default`")
        return pick(values, key=key, default=default)

    return Function(
        {"values": _SORTABLES, "default?": ANYTHING},
        lambda values, default=types.NEVER: join(values.element(), default),
        body,
        f"The {word} value. Also takes the values one by one: `{pick.__name__}(a, b)`.",
        keyed=_element,
        ordered=True,
    )


def _element(values: Type, *_: Type) -> Type:
    return values.element()


def _elements(left: Type, right: Type, *_: Type) -> Type:
    return join(left.element(), right.element())


def _same_list(values: Type, *_: Type) -> Type:
    return list_of(values.element())


def _numeric(type: Type) -> Type:
    return INTEGER if type.kinds <= {"integer", "boolean", "null"} else NUMBER


def part(type: Type, position: int) -> Type:
    """The type of one position of a tuple."""
    known = type.parts and -len(type.parts) <= position < len(type.parts)
    return type.inner(type.parts[position], "*") if type.parts and known else type.element()


def _first(pairs: Type) -> Type:
    return part(pairs.element(), 0)


def _second(pairs: Type) -> Type:
    return part(pairs.element(), 1)


def key_type(mapping: Type, *_: Type) -> Type:
    return mapping.inner(mapping.key or STRING, "#")


FUNCTIONS: dict[str, Function] = {
    "len": Function({"value": _SIZED}, INTEGER, len, "The number of items, keys or characters.", rearranges=True),
    "sum": Function(
        {"values": _ADDENDS}, lambda v: _numeric(v.element()), arithmetic.total, "The total. `true` counts as 1."
    ),
    "mean": Function(
        {"values": _ADDENDS},
        NUMBER,
        lambda values: arithmetic.divide(arithmetic.total(values), len(values)),
        "The average.",
    ),
    "min": _extreme(min, "smallest"),
    "max": _extreme(max, "largest"),
    "abs": Function({"value": A_NUMBER}, _numeric, arithmetic.absolute, "The absolute value."),
    "round": Function(
        {"value": A_NUMBER, "digits?": _WHOLE},
        lambda _, digits=None: NUMBER if digits else INTEGER,
        arithmetic.round_half_away,
        "Rounds to `digits` decimals (default 0). A half goes away from zero: 0.145 gives 0.15, and -2.5 gives -3.",
    ),
    "floor": Function({"value": A_NUMBER}, INTEGER, arithmetic.floor, "The nearest integer that is not larger."),
    "ceil": Function({"value": A_NUMBER}, INTEGER, arithmetic.ceil, "The nearest integer that is not smaller."),
    "close": Function(
        {"a": A_NUMBER, "b": A_NUMBER, "tolerance?": A_NUMBER},
        BOOLEAN,
        bodies.close,
        "Whether two numbers differ by at most `tolerance` (default 1e-9).",
    ),
    "all": Function(
        {"tests": _list(_FLAG)}, BOOLEAN, lambda tests: all(bodies.truths(tests)), "Whether every item is true."
    ),
    "any": Function(
        {"tests": _list(_FLAG)}, BOOLEAN, lambda tests: any(bodies.truths(tests)), "Whether some item is true."
    ),
    "sorted": Function(
        {"values": _SORTABLES, "reverse?": _FLAG},
        _same_list,
        lambda key, values, reverse=False: sorted(values, key=key, reverse=reverse),
        "The values in order. To sort by a field, sort `(field, …)` tuples.",
        keyed=_element,
        ordered=True,
        rearranges=True,
    ),
    "reversed": Function({"values": A_LIST}, _same_list, lambda v: [*reversed(v)], "Last to first.", rearranges=True),
    "last": Function(
        {"values": A_LIST, "default?": ANYTHING},
        lambda values, default=types.NEVER: join(values.element(), default),
        bodies.last,
        "The last item, such as the latest result. An empty list is an error, unless there is a `default`.",
        rearranges=True,
    ),
    "unique": Function(
        {"values": A_LIST}, _same_list, bodies.unique, "The first of each value.", keyed=_element, rearranges=True
    ),
    "flatten": Function(
        {"lists": _list(A_LIST)},
        lambda lists: _same_list(lists.element()),
        lambda lists: [item for each in lists for item in bodies.sequence(each)],
        "The items of each list, in one list.",
        rearranges=True,
    ),
    "zip": Function(
        {"left": A_LIST, "right": A_LIST},
        lambda left, right: list_of(tuple_of(left.element(), right.element())),
        lambda left, right: list(zip(left, right, strict=True)),
        "Pairs by position. The lists must be equally long.",
        rearranges=True,
    ),
    "enumerate": Function(
        {"values": A_LIST},
        lambda values: list_of(tuple_of(INTEGER, values.element())),
        lambda values: list(enumerate(values)),
        "`(position, value)` pairs, counted from 0.",
        rearranges=True,
    ),
    "counts": Function(
        {"values": _list(_KEY)},
        lambda values: map_of(INTEGER, values.element()),
        lambda key, values: bodies.group(key, ((v, v) for v in values), lambda _, equal: len(equal), absent=0),
        "A map from each value to how often it occurs. Any other key gives 0.",
        keyed=_element,
    ),
    "group": Function(
        {"pairs": _PAIRS},
        lambda pairs: map_of(list_of(_second(pairs)), _first(pairs)),
        lambda key, pairs: bodies.group(key, pairs, absent=[]),
        "A map from each key to the list of its values. Any other key gives `[]`.",
        keyed=_first,
        rearranges=True,
    ),
    "dict": Function(
        {"pairs": _PAIRS},
        lambda pairs: map_of(_second(pairs), _first(pairs)),
        lambda key, pairs: bodies.group(key, pairs, bodies.the_one),
        "A map, also written `{k: v for …}`. A key with two different values is an error.",
        keyed=_first,
        rearranges=True,
    ),
    "keys": Function(
        {"map": AN_OBJECT},
        lambda m: list_of(key_type(m)),
        lambda m: [name for name, _ in m.items()],
        "The keys.",
        rearranges=True,
    ),
    "values": Function(
        {"map": AN_OBJECT}, lambda m: list_of(m.any_field()), lambda m: [*m.values()], "The values.", rearranges=True
    ),
    "items": Function(
        {"map": AN_OBJECT},
        lambda mapping: list_of(tuple_of(key_type(mapping), mapping.any_field())),
        lambda mapping: list(mapping.items()),
        "The `(key, value)` pairs.",
        rearranges=True,
    ),
    "get": Function(
        {"map": AN_OBJECT, "key": _KEY, "default?": ANYTHING},
        lambda mapping, _, default=types.NULL: join(mapping.any_field(), default),
        lambda key, mapping, name, default=None: mapping.get(key(name), default),
        "The value for a key, or `default` (`null`) if there is none.",
        keyed=key_type,
    ),
    "same": Function(
        {"left": A_LIST, "right": A_LIST},
        BOOLEAN,
        lambda key, left, right: len(left) == len(right) and bodies.difference(key, left, right) == ([], []),
        "Equality that ignores order and counts duplicates.",
        keyed=_elements,
    ),
    "subset": Function(
        {"part": A_LIST, "whole": A_LIST},
        BOOLEAN,
        lambda key, values, whole: all(key(value) in whole for value in values),
        "Whether every value of `part` is in `whole`. Duplicates do not count.",
        keyed=_elements,
        index=(1, bodies.key_set),
    ),
    "every_page": Function(
        {"asked": _PAGES, "following": _PAGES, "first?": _PAGE},
        BOOLEAN,
        lambda key, *pages: paging_fault(key, *pages) is None,
        "Whether the calls read a whole listing: the first page, then each page that follows, once, until `following` "
        "is null or empty. `asked` is each call's cursor, page number or offset. The first page is `first`, or null.",
        keyed=_elements,
    ),
    "matches": Function(
        {"text": A_TEXT, "pattern": A_TEXT},
        BOOLEAN,
        lambda text, pattern: matcher(pattern)(text),
        "Whether the whole text matches a regular expression.",
    ),
    "mentions": Function(
        {"text": A_TEXT, "values": MENTIONABLE},
        BOOLEAN,
        lambda text, values: not text.missing(plain(values)),
        "Whether the text contains every value, as `answer.mention` tests it.",
        index=(0, lambda _, text: Text(text)),
    ),
    "grounded": Function(
        {"text": A_TEXT, "values": ANYTHING},
        BOOLEAN,
        lambda text, sources: not sources.ungrounded(text),
        "Whether every number, date, id, URL and email address in the text comes from the values, or from arithmetic "
        "that the text shows.",
        index=(1, lambda _, values: bodies.sources(values)),
    ),
    "startswith": Function(
        {"text": A_TEXT, "prefix": A_TEXT}, BOOLEAN, str.startswith, "Whether the text starts with the prefix."
    ),
    "endswith": Function(
        {"text": A_TEXT, "suffix": A_TEXT}, BOOLEAN, str.endswith, "Whether the text ends with the suffix."
    ),
    "lower": Function({"text": A_TEXT}, STRING, str.lower, "In lower case."),
    "upper": Function({"text": A_TEXT}, STRING, str.upper, "In upper case."),
    "strip": Function({"text": A_TEXT}, STRING, str.strip, "Without white space at either end."),
    "split": Function({"text": A_TEXT, "separator": A_TEXT}, list_of(STRING), str.split, "The parts of a text."),
    "join": Function(
        {"texts": _list(A_TEXT), "separator": A_TEXT}, STRING, lambda texts, by: by.join(texts), "The texts as one."
    ),
    "number": Function({"text": A_TEXT}, NUMBER, bodies.as_number, 'The number in a string such as `"12.50"`.'),
    "string": Function(
        {"value": Expected("number or string", A_NUMBER.kinds + A_TEXT.kinds, (int, float, str))},
        STRING,
        bodies.as_string,
        "A number or a date as a plain string.",
    ),
    "date": Function(
        {"value": _MOMENT}, DATE, lambda text: bodies.as_date(text).isoformat(), "The date, in a datetime's own offset."
    ),
    "datetime": Function(
        {"text": replace(_INSTANT, name="string")},
        DATETIME,
        bodies.as_datetime,
        "The instant in a string. It needs an offset.",
    ),
    "days_between": Function(
        {"start": _MOMENT, "end": _MOMENT},
        NUMBER,
        bodies.days_between,
        "Days from `start` to `end`: whole for dates, a fraction for datetimes, negative if `end` is earlier.",
    ),
    "hours_between": Function(
        {"start": _INSTANT, "end": _INSTANT},
        NUMBER,
        bodies.hours_between,
        "Hours from one datetime to another, negative if `end` is earlier.",
    ),
    "add_days": Function(
        {"date": Expected("date", ("date", "string"), (str,)), "days": _WHOLE},
        DATE,
        lambda text, days: (day(text) + timedelta(days)).isoformat(),
        "A later date, or an earlier one.",
    ),
    "weekday": Function(
        {"date": _MOMENT}, INTEGER, lambda text: bodies.as_date(text).isoweekday(), "Monday is 1, Sunday 7."
    ),
}


def signature(name: str) -> str:
    return f"{name}({', '.join(FUNCTIONS[name].parameters)})"
