"""Subscribers that follow every run of the process, such as OpenTelemetry. With none, no update is ever built."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import copy_context
from typing import Protocol

from ..loop.loop import Call, Loop
from ..loop.steps import Step
from ..loop.timeline import Timeline, Update
from ..util import logs

_log = logs.logger()


class Follower(Protocol):
    """Follows one run, from its start or a resume until its driver leaves it."""

    def update(self, update: Update) -> None: ...

    def before(self, call: Call) -> None:
        """The context variables that this sets are seen by the call's handler alone."""

    def close(self, error: BaseException | None) -> None: ...


subscribers: list[Callable[[Loop, Sequence[Update]], Follower]] = []
"""Each is given the run and what happened before this driver took it."""


class Followers:
    """A follower that raises is logged, and the run goes on."""

    def __init__(self, loop: Loop, history: Sequence[Step]) -> None:
        self._timeline = Timeline()
        self._each: list[Follower] = []
        if subscribers:
            past = list(self._timeline.updates(history))
            for subscriber in list(subscribers):
                with _logged():
                    self._each.append(subscriber(loop, past))

    def __enter__(self) -> Followers:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        for each in self._each:
            with _logged():
                each.close(error)

    def tell(self, steps: list[Step]) -> list[Step]:
        """Takes committed steps, and gives them back."""
        if self._each and steps:
            updates = list(self._timeline.updates(steps))
            for each in self._each:
                with _logged():
                    for update in updates:
                        each.update(update)
        return steps

    def start(self, start: Callable[[Call], None], calls: Iterable[Call]) -> None:
        for call in calls:
            if not self._each:
                start(call)
                continue
            context = copy_context()
            for each in self._each:
                with _logged():
                    context.run(each.before, call)
            context.run(start, call)


@contextmanager
def _logged() -> Iterator[None]:
    try:
        yield
    except Exception:
        _log.exception("a follower of the run failed")
