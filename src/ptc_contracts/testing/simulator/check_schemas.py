"""The schemas that the APIs refuse."""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterator, Sequence
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter
from typing import Any

from ...util.jsondata import Json, leaves
from .refusals import RefusedRequest

_NOT_STRICT = ("allOf", "oneOf", "not", "if", "then", "else", "dependentRequired", "dependentSchemas")
_NOT_STRICT_FOR_ANTHROPIC = (
    *("oneOf", "not", "if", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("minLength", "maxLength", "maxItems", "uniqueItems"),
)
_MOST_OPTIONAL, _MOST_UNIONS = 24, 16
_BY_NAME = ("properties", "patternProperties", "$defs", "definitions", "dependentSchemas")
_LISTED = ("anyOf", "oneOf", "allOf", "prefixItems")
_SINGLE = ("items", "additionalProperties", "propertyNames", "contains", "not", "if", "then", "else")


def _refusal(param: str, why: str) -> RefusedRequest:
    return RefusedRequest(f"Invalid schema for '{param}': {why}.", param, "invalid_json_schema")


def _parts(root: Any) -> Iterator[Json]:
    """A schema and every schema inside it."""
    waiting = [root]
    for schema in waiting:
        if isinstance(schema, dict):
            yield schema
            waiting += [each for keyword in _BY_NAME for each in schema.get(keyword, {}).values()]
            waiting += [each for keyword in _LISTED for each in schema.get(keyword, ())]
            waiting += [schema[keyword] for keyword in _SINGLE if keyword in schema]


def check(root: Any, param: str, *, strict: bool) -> None:
    """What OpenAI refuses in a function's parameters or an output's schema."""
    if root is None:
        return
    if strict and (not isinstance(root, dict) or root.get("type") != "object" or "anyOf" in root):
        raise _refusal(param, "the root must be of type 'object'")
    for schema in _parts(root):
        patterns = [*schema.get("patternProperties", ()), *([schema["pattern"]] if "pattern" in schema else [])]
        problems = [*map(_pattern_problem, patterns), _strict_problem(schema) if strict else None]
        if problem := next(filter(None, problems), None):
            raise _refusal(param, problem)


@lru_cache(maxsize=1024)
def _pattern_problem(pattern: str) -> str | None:
    """The API is reported to compile patterns with Python's `re`."""
    try:
        with warnings.catch_warnings(action="ignore"):
            re.compile(pattern)
    except (re.error, OverflowError):
        return f"{pattern!r} is not a 'regex'"
    plain = re.sub(r"\\.|\[(?:\\.|[^\]\\])*\]", "_", pattern)  # Without its escapes and character classes.
    return f"{pattern!r} uses lookaround, which is not supported" if re.search(r"\(\?<?[=!]", plain) else None


def _strict_problem(schema: Json) -> str | None:
    if keyword := next((each for each in _NOT_STRICT if each in schema), None):
        return f"'{keyword}' is not permitted"
    for value in (*schema.get("enum", ()), schema.get("const")):
        if isinstance(value, str) and ('"' in value or "\n" in value):
            return f"the value {value!r} holds a quote or a newline, which a strict schema does not allow"
    if _is_open(schema):
        return "'additionalProperties' must be supplied and be false"
    if optional := _optional(schema):
        return f"'required' must list every property, and '{min(optional)}' is missing"
    return None


def _is_open(schema: Json) -> bool:
    is_object = schema.get("type") == "object" or bool(schema.get("properties"))
    return is_object and schema.get("additionalProperties") is not False


def _optional(schema: Json) -> set[str]:
    return set(schema.get("properties", ())) - set(schema.get("required", ()))


def check_for_anthropic(roots: Sequence[Any], *, counted: bool) -> None:
    """The strict schemas of one request. If they are `counted`, they share a limit on optional fields and unions."""
    parts = [schema for root in roots for schema in _parts(root)]
    for schema in parts:
        if keyword := next((each for each in _NOT_STRICT_FOR_ANTHROPIC if each in schema), None):
            raise _refusal("strict", f"'{keyword}' is not supported")
        if schema.get("minItems", 0) > 1:
            raise _refusal("strict", "'minItems' may only be 0 or 1")
        if _is_open(schema):
            raise _refusal("strict", "'additionalProperties' must be supplied and be false")
    if any(map(_is_recursive, roots)):
        raise _refusal("strict", "a schema may not refer to itself")
    if counted and sum(len(_optional(schema)) for schema in parts) > _MOST_OPTIONAL:
        raise _refusal("strict", f"a request may have at most {_MOST_OPTIONAL} optional parameters")
    if counted and sum("anyOf" in each or isinstance(each.get("type"), list) for each in parts) > _MOST_UNIONS:
        raise _refusal("strict", f"a request may have at most {_MOST_UNIONS} unions")


def _is_recursive(root: Any) -> bool:
    references: TopologicalSorter[str] = TopologicalSorter()
    for path, target in leaves(root):
        if path[-1:] == ("$ref",):
            references.add(f"#/{path[0]}/{path[1]}" if path[0] in ("$defs", "definitions") else "#", target)
    try:
        references.prepare()
    except CycleError:
        return True
    return False
