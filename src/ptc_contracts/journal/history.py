"""Finding things in a run's steps."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from ..errors import UsageError
from ..events import Decision, Event, Finish, RunStarted
from ..loop.steps import Step
from ..result import Result

E = TypeVar("E", bound=Event)
D = TypeVar("D", bound=Decision)


def happened(steps: Iterable[Step], kind: type[E]) -> Iterator[E]:
    return (step.event for step in steps if isinstance(step.event, kind))


def decided(steps: Iterable[Step], kind: type[D]) -> Iterator[D]:
    return (each for step in steps for each in step.decisions if isinstance(each, kind))


def start_of(steps: Sequence[Step]) -> RunStarted:
    if (start := next(happened(steps, RunStarted), None)) is None:
        raise UsageError("that is the id of a chat; name one of its turns, which `ptcc show` lists for it")
    return start


def latest_result(steps: Sequence[Step]) -> Result | None:
    """A run that stopped and was resumed has finished more than once."""
    return next((each.result for each in decided(reversed(steps), Finish)), None)
