"""Whether the arguments of a call fit its function."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ..schema import types
from ..schema.types import STRING, Type
from ..schema.validate import matcher, pattern_help
from ..util.diagnostics import Mistake, suggest
from .compare import disorder, mismatches
from .functions import FUNCTIONS, Expected, signature
from .parse import Node
from .typed import Typed

_ALIASES = {"set": "unique", "distinct": "unique", "str": "string", "int": "number", "float": "number", "avg": "mean"}


def arranged(call: Node) -> list[Node] | Mistake:
    """The arguments of a call in the order of its parameters."""
    name, start, end = call.value, call.start, call.start + len(call.value)
    if name not in FUNCTIONS:
        help = suggest(_ALIASES.get(name, name), FUNCTIONS, "functions")
        return Mistake("unknown-function", f"no function is named `{name}`", start, end, help)
    if name in ("min", "max") and len(call.children) > 1 and all(each.kind != "keyword" for each in call.children):
        return [replace(call, kind="list", value=None)]
    parameters = FUNCTIONS[name].parameters
    names = [each.removesuffix("?") for each in parameters]
    given: dict[str | None, Node] = {}
    for position, child in enumerate(call.children):
        keyword = child.kind == "keyword"
        parameter = child.value if keyword else names[position] if position < len(names) else None
        given[None if parameter in given else parameter] = child.children[0] if keyword else child
    wanted = names[: max(len(given), sum(not each.endswith("?") for each in parameters))]
    if given.keys() == set(wanted):
        return [given[each] for each in wanted]
    return Mistake("wrong-arguments", f"these arguments do not fit `{name}`", start, end, f"write `{signature(name)}`")


def unexpected(node: Node, typed: Typed, expected: Expected, help: str | None = None) -> Iterator[Mistake]:
    """A union fits if any member does, since a rule may have ruled out the others. A written list is no union."""
    if not expected.admits(typed.type):
        message = f"expected `{expected.name}`, but this is `{typed.type}`"
        yield Mistake("type-mismatch", message, node.start, node.end, help)
    elif expected.item and typed.kind in ("list", "tuple"):
        for written, item in zip(node.children, typed.children, strict=True):
            if item.type.kinds != {"null"}:
                yield from unexpected(written, item, expected.item, help)


def beyond_signature(call: Node, written: Sequence[Node], arguments: Sequence[Typed]) -> Iterator[Mistake]:
    """What the signature alone cannot say."""
    given = [argument.type for argument in arguments]
    match call.value:
        case "same" | "subset":
            yield from mismatches(call, given[0].element(), given[1].element())
        case "every_page":
            for other in (given[1].element(), *given[2:]):
                yield from mismatches(call, *map(types.without_null, (given[0].element(), other)))
        case "days_between":
            yield from mismatches(call, *given)
        case "hours_between":
            for each in given:
                yield from mismatches(call, types.DATETIME, each)
        case "get":
            yield from mismatches(call, given[0].key or STRING, given[1])
        case "min" | "max" | "sorted":
            yield from _unordered(call, arguments[0])
        case "date" | "datetime" if given[0].literal:
            moment = call.value == "datetime" or "T" in str(written[0].value)
            yield from mismatches(call, types.DATETIME if moment else types.DATE, given[0])
        case "group" | "dict" if len(given[0].element().parts or "kv") != 2:
            message = f"`{call.value}` takes `(key, value)` pairs"
            yield Mistake("type-mismatch", message, written[0].start, written[0].end)
        case "matches" if written[1].kind == "literal":
            yield from _bad_pattern(written[1])


def _unordered(call: Node, values: Typed) -> Iterator[Mistake]:
    if found := disorder(values.type.element()):
        yield Mistake(found.code, found.message, call.start, call.end, found.help)
    elif values.kind in ("list", "tuple"):
        days: list[Type] = [each.type for each in values.children if each.type.kinds & {"date", "datetime"}]
        for each in values.children if days else ():
            yield from mismatches(call, days[0], each.type)


def _bad_pattern(node: Node) -> Iterator[Mistake]:
    try:
        matcher(node.value)
    except ValueError as error:
        yield Mistake("invalid-pattern", str(error), node.start, node.end, pattern_help(node.value))
