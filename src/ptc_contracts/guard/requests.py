"""One stage's requests to the model: what the next one says, and when a failed one is sent again."""

from __future__ import annotations

from msgspec.structs import replace

from ..events import AskModel, RequestFailed
from .records import StageRecords

_DELAYS = (0.5, 1.0, 2.0, 4.0)
"""Seconds before each retry, unless the provider says how long to wait."""
_LONGEST_WAIT = 120.0


class Requests:
    def __init__(self, records: StageRecords) -> None:
        self._meter, self._run = records.meter, records.run
        self.upcoming = AskModel(force_program=records.stage.is_program)
        self._last = self.upcoming
        self._failures = 0
        self.has_asked = False

    def new(self) -> AskModel:
        self._meter.need_request()
        self._meter.spent.begin_request()
        self.has_asked = True
        self._last, self.upcoming, self._failures = self.upcoming, AskModel(), 0
        return self._last

    def after_failure(self, event: RequestFailed) -> AskModel:
        """The same request again. Raises `StageOver` if trying again will not help."""
        failures, self._failures = self._failures, self._failures + 1
        if event.kind == "transient" and failures < len(_DELAYS):
            delay = _DELAYS[failures] if event.retry_after is None else event.retry_after
            if delay <= _LONGEST_WAIT and delay < self._meter.seconds_left:
                return self._again(delay)
        raise self._run.failure("api-error", event.message, "fallback" if event.kind == "incurable" else "resume")

    def after_resume(self) -> AskModel:
        self._failures = 0
        self._meter.spent.refund_request()
        return self._again(0.0)

    def _again(self, delay: float) -> AskModel:
        return replace(self._last, feedback=None, delay=delay)  # The conversation already holds the feedback.
