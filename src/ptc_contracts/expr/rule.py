"""An expression ready to run. One that cannot be evaluated never permits anything."""

from __future__ import annotations

from collections.abc import Collection
from functools import cached_property
from typing import Any

from msgspec import Struct

from ..schema.types import Origin
from .evaluate import FAULTS, Code, build
from .explain import Fact, explain
from .indexes import Scope
from .typed import Typed, overlap
from .values import EvaluationError, Keyer, keyer, kind_of, plain


class Reason(Struct, frozen=True):
    """Why a rule did not hold, once for the host and once without what the model must not see."""

    full: str
    public: str


class Rule:
    def __init__(self, typed: Typed, source: str, secrets: Collection[Origin] = ()) -> None:
        self.typed, self.source, self._secrets = typed, source, secrets

    @cached_property
    def _code(self) -> Code:
        return build(self.typed)

    @cached_property
    def key(self) -> Keyer:
        return keyer(self.typed.type)

    def value(self, scope: Scope) -> Any:
        """A plain JSON value. Raises `EvaluationError`."""
        try:
            return plain(self._code(scope))
        except FAULTS as fault:
            raise EvaluationError(_plainly(fault)) from None

    def test(self, scope: Scope) -> bool:
        """Raises `EvaluationError`."""
        value = self.value(scope)
        if type(value) is not bool:
            raise EvaluationError(f"it gives {kind_of(value)}, not true or false")
        return value

    def objection(self, scope: Scope) -> Reason | None:
        """None if the rule holds."""
        try:
            return None if self.test(scope) else self.reason(explain(self.typed, scope))
        except EvaluationError as error:
            return self.unevaluable(error)

    def unevaluable(self, error: EvaluationError) -> Reason:
        return self.reason([Fact(f"it cannot be evaluated: {error}", (self.typed,))])

    def reason(self, facts: list[Fact]) -> Reason:
        public = [fact.text for fact in facts if not any(map(self._is_secret, fact.about))]
        return Reason("; ".join(fact.text for fact in facts), "; ".join(public))

    def _is_secret(self, node: Typed) -> bool:
        return any(overlap(origin, secret) for origin in node.touches() for secret in self._secrets)


def _plainly(fault: Exception) -> str:
    if isinstance(fault, ZeroDivisionError):
        return "it divides by zero"
    if isinstance(fault, OverflowError):
        return "a number or a date is out of range"
    if isinstance(fault, TypeError | AttributeError):
        return "a value is null or of the wrong type"
    return str(fault)
