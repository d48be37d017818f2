"""What an answer may take its figures from."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

from ..expr.indexes import Scope
from ..expr.values import EvaluationError
from .checked import CheckedStage


def sources(stage: CheckedStage, scope: Scope) -> Iterator[Any]:
    """The values of `answer.sources`, or the default ones."""
    if stage.sources is not None:
        for rule in stage.sources:
            with suppress(EvaluationError):  # An expression without a value vouches for nothing.
                yield rule.value(scope)
        return
    yield scope["input"]
    yield scope.get("chat.message")
    yield from stage.own_text
    for name in stage.earlier:
        yield _verified(scope[f"stages.{name}"], stage.contract.stages[name].unverified)
    if stage.output:
        yield _verified(scope.get("output"), stage.unverified)
    for tool in () if stage.is_program else stage.uses:
        yield [call["result"] for call in scope[f"calls.{tool}"]]
        yield from (call["error"]["message"] for call in scope[f"errors.{tool}"])


def has_unseen_results(stage: CheckedStage, scope: Scope) -> bool:
    """Whether a file search shows no passages. The guard's own requests ask for them, but a host's may not have."""
    searches = (name for name, use in stage.uses.items() if use.tool.spec.kind == "file_search")
    return stage.sources is None and any(not call["result"] for name in searches for call in scope[f"calls.{name}"])


def _verified(value: Any, unverified: Collection[tuple[str, ...]]) -> Any:
    """A value without the parts at these paths. In a path, `*` is every item of a list or a map."""
    if () in unverified:
        return None
    if unverified and isinstance(value, list):
        inner = [path[1:] for path in unverified]
        return [_verified(item, inner) for item in value]
    if unverified and isinstance(value, dict):
        below = {name: [path[1:] for path in unverified if path[0] in (name, "*")] for name in value}
        return {name: _verified(value[name], paths) for name, paths in below.items() if () not in paths}
    return value
