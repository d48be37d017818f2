"""Given results in place of a tool's handler. A scenario's `tools` and an evaluation case's `tools` both list them."""

from __future__ import annotations

import threading
from collections.abc import Iterable
from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct, field

from ..errors import ArgumentsRefused, ToolError, TransientError
from ..schema.types import Type
from ..util import jsondata
from ..util.jsondata import Json
from .patterns import Patterns

OUTCOMES = ("result", "error", "fault")
"""A fixture has exactly one of these."""
_FAULTS = {
    "transient": TransientError,
    "timeout": TimeoutError,
    "crash": RuntimeError,
    "invalid-arguments": ArgumentsRefused,
}


class Fixture(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    args: Json = field(default_factory=dict)
    """The arguments to match. Those left out may be anything."""
    result: Any = UNSET
    error: str | None = None
    code: str = "tool-error"
    fault: Literal["transient", "timeout", "crash", "invalid-arguments"] | None = None
    times: Annotated[int, Meta(ge=1)] | None = None

    def answer(self) -> Any:
        """Return or raise, as a handler would."""
        if self.error is not None:
            raise ToolError(self.error, code=self.code)
        if self.fault:
            raise _FAULTS[self.fault]("a fault that a fixture asks for")
        return None if self.result is UNSET else jsondata.plain(self.result)


class FixtureTable:
    """One tool's fixtures during one run. A call takes the first match that is not used up."""

    def __init__(self, fixtures: Iterable[Fixture], args_type: Type) -> None:
        self._fixtures = list(fixtures)
        self._used = [0] * len(self._fixtures)
        self._patterns = Patterns((fixture.args for fixture in self._fixtures), args_type)
        self._lock = threading.Lock()

    def take(self, args: Json) -> Fixture | None:
        with self._lock:
            if (position := self._patterns.first(args)) is None:
                return None
            self._used[position] += 1
            if self._used[position] == self._fixtures[position].times:
                self._patterns.drop_first(args)
            return self._fixtures[position]
