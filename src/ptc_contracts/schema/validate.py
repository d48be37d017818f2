"""The only validator of values, and the only regular expression engine. Nothing here fetches a document."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import lru_cache
from itertools import islice
from typing import Any

import jsonschema_rs

from ..util.jsondata import Json, dotted, show

Schema = Json | bool

# Patterns without lookaround run in linear time on either engine. A pasted one with it gets a bounded search.
_BOUNDED = jsonschema_rs.FancyRegexOptions(backtrack_limit=100_000)
_MOST_PROBLEMS = 5


class Validator:
    def __init__(self, schema: Schema, registry: jsonschema_rs.Registry | None = None) -> None:
        """Raises `jsonschema_rs.ValidationError` for an invalid schema."""
        self._validator = jsonschema_rs.validator_for(
            schema, validate_formats=True, pattern_options=_BOUNDED, registry=registry, offline=True
        )
        self.accepts: Callable[[Any], bool] = self._validator.is_valid

    def problem(self, value: Any, name: str) -> str | None:
        """What is wrong with a value that is called `name` in the message, if anything."""
        if self.accepts(value):
            return None
        errors = list(islice(self._validator.iter_errors(value), _MOST_PROBLEMS + 1))
        problems = [_describe(error, name) for error in errors[:_MOST_PROBLEMS]]
        return "; ".join(problems) + ("; and more" if len(errors) > _MOST_PROBLEMS else "")


def _describe(error: jsonschema_rs.ValidationError, name: str) -> str:
    if error.kind.name == "anyOf":
        # The alternative that got furthest into the value is the one that was meant.
        tried = [branch[0] for branch in error.kind.context if branch]  # type: ignore[attr-defined]
        near = [each for each in tried if each.instance_path != error.instance_path or each.kind.name != "type"]
        if near:
            return _describe(max(near, key=lambda each: len(each.instance_path)), name)
        return f"{dotted((name, *error.instance_path))}: {show(error.instance, 60)} has none of the allowed types"
    message = error.message if len(error.message) <= 200 else f"{error.message[:80]} … {error.message[-100:]}"
    return f"{dotted((name, *error.instance_path))}: {message}"


def anchored(pattern: str) -> str:
    return f"^(?:{pattern})$"


@lru_cache(maxsize=256)
def matcher(pattern: str) -> Callable[[str], bool]:
    """A linear-time test of whether a whole string matches. Raises `ValueError` for a bad pattern."""
    try:
        Validator({"pattern": anchored(pattern)})  # The engine that schemas use refuses a little more, such as `a**`.
        for text in (pattern, anchored(pattern)):  # Alone first: `a)|(b` is valid only between the anchors.
            validator = jsonschema_rs.validator_for({"pattern": text}, pattern_options=jsonschema_rs.RegexOptions())
    except jsonschema_rs.ValidationError:
        raise ValueError(f"{show(pattern)} is not a regular expression that runs in linear time") from None
    return validator.is_valid


def pattern_help(pattern: str) -> str:
    if re.search(r"\[[^]]*(\\[wds]-[^]]|-\\[wds])", pattern, re.IGNORECASE):
        return r"inside brackets, `-` next to a class is read as a range; put it last, as in `[\w.-]`"
    return "check its brackets and escapes; lookaround and backreferences are not available"
