"""What `wrap` does to each request and response, whether the client is sync or async."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from typing import Any

from ..errors import ContractViolation, UsageError
from ..providers import bodies, failures
from ..providers.base import HttpProvider
from ..providers.watching import Deliverable, TextFilter
from ..result import Approval, Decided, Result, Violation
from ..util import logs
from ..util.jsondata import Json, show
from .conversation import WatchedConversation
from .watcher import Watcher

_log = logs.logger("ptc_contracts.wrap")


class Gate:
    def __init__(
        self, conversation: WatchedConversation, enforce: bool, on_violation: Callable[[Violation], None] | None
    ) -> None:
        self._conversation, self.enforce, self._on_violation = conversation, enforce, on_violation
        self._reported = 0
        self._waited = 0.0
        """Seconds spent on approvals, which no budget counts."""
        self._request: Json = {}
        self._provider: HttpProvider
        self._filters: dict[HttpProvider, TextFilter] = {}
        self._unjudged_events: list[Any] | None = None
        """Those of the stream that is open."""

    @property
    def watcher(self) -> Watcher:
        return self._conversation.watcher

    def cannot_guard(self, why: str) -> None:
        """When only reporting, the request then goes out unwatched."""
        if self.enforce:
            raise UsageError(why)
        _log.warning("%s", why)

    def before(self, provider: HttpProvider, body: Json) -> Json | None:
        """Judge a request, and give the one to send. None if it cannot be watched."""
        self._judge_abandoned_stream()
        if provider not in self._filters:
            self._filters[provider] = provider.text_filter()
        text_filter, request = self._filters[provider], bodies.as_json_throughout(body)
        if what := text_filter.why_unguarded(request):
            self.cannot_guard(f"`wrap` cannot judge {what} before the application sees it")
            return None
        if why := self.watcher.why_unwatchable(provider):
            self.cannot_guard(why)
            return None
        if self.enforce and self._conversation.is_over:
            raise UsageError("this client's run is over; call `ptc.wrap` once for each run")
        self._provider, self._request = provider, request
        self._tick()
        self._conversation.sent(provider, request, sees_approvals=self.enforce)
        self.settle()
        return text_filter.restored(body)

    def after(self, response: Any) -> None:
        self._tick()
        self.watcher.observe(response, self._request.get("model"))
        if self.enforce:
            self.watcher.refuse_contingent_calls()
        self.settle()

    def request_raised(self, error: Exception) -> None:
        if self._unjudged_events:
            self.watcher.note_hosted_calls(self._take_stream())
        self._unjudged_events = None
        self.watcher.failed(self._provider.read_exception(error))

    def finish(self) -> Result:
        self._judge_abandoned_stream()
        return self._conversation.finish()

    def _tick(self) -> None:
        self.watcher.now = time.monotonic() - self._waited

    def approvals(self) -> Iterator[tuple[str, Approval]]:
        while self.enforce and self.watcher.approvals:
            yield next(iter(self.watcher.approvals.items()))

    def answer(self, call: str, approval: Approval, answer: Any, callback: object) -> None:
        """The application would run any call that it sees, so all but a yes ends the run."""
        self._waited = time.monotonic() - self.watcher.now
        decided = None if answer is None else Decided.of(answer, callback)
        if decided and decided.granted:
            self.watcher.answer(call, True, decided.by)
        else:
            why = "was denied" if decided else "needs approval; pass `approve` to `ptc.wrap`"
            self.watcher.break_off("call-not-allowed", f"`{approval.tool}` with {show(approval.args)} {why}")
        self.settle()

    def settle(self) -> None:
        """Report what is new. When enforcing, a run with a violation never goes on."""
        watcher, violations = self.watcher, self._conversation.violations
        new, self._reported = violations[self._reported :], len(violations)
        for violation in new:
            if self._on_violation:
                self._on_violation(violation)
            elif not self.enforce:
                _log.warning("%s", violation)
        failure = watcher.result.failure if watcher.result else None
        if self.enforce and (watcher.violations or failure):
            watcher.stop()
            raise ContractViolation(watcher.violations, failure.reason if failure else None)

    # What the application sees

    def withhold(self, response: Any) -> None:
        """Take out the text that is not a checked answer. The next request gets it back."""
        if self.enforce and not self.watcher.last_request_failed:
            self._filters[self._provider].filter_response(response, self._deliverable())

    def _deliverable(self) -> Deliverable:
        """An application that parses the final message gets the checked output, and not a template's text."""
        watcher = self.watcher
        if watcher.template_text is None or watcher.answers:
            return Deliverable(watcher.answers)
        if self._filters[self._provider].wants_json(self._request):
            return Deliverable(watcher.output_messages)
        return Deliverable((), watcher.template_text)

    def open_stream(self) -> list[Any]:
        """The list to which the stream's events are to be added."""
        self._unjudged_events = []
        return self._unjudged_events

    def end_stream(self, events: list[Any]) -> Json | None:
        """Judge a stream's response, and give its body. None if a later request has taken the stream's place."""
        if events is not self._unjudged_events:
            if self.enforce:
                raise UsageError("a wrapped client follows one conversation; read each stream before the next request")
            return None
        body = self._take_stream()
        self.after(body)
        if self.watcher.last_request_failed and not (events and _reports_failure(events[-1])):
            self.watcher.break_off("response-incomplete", f"a stream failed: {failures.read_error(body).message}")
            self.settle()
        return body

    def release(self, events: list[Any], body: Json | None) -> list[Any]:
        """The events that were held back until the stream's response had been judged."""
        if not self.enforce or body is None:
            return []
        if self.watcher.last_request_failed:
            return events[-1:]
        return self._filters[self._provider].filter_stream(events, body, self._deliverable())

    def _take_stream(self) -> Json:
        endpoint, events, self._unjudged_events = self._provider.endpoint, self._unjudged_events or [], None
        if wanted := endpoint.wanted_events:
            events = [each for each in events if wanted.search(f'"{getattr(each, "type", "error")}"'.encode())]
        body: Json = bodies.as_json(endpoint.assemble([*map(bodies.as_json, events), bodies.DONE], "it ended early"))
        return body

    def _judge_abandoned_stream(self) -> None:
        """When only reporting, an application sees events as they come, and may stop reading at the last one."""
        if self._unjudged_events and not self.enforce:
            self.end_stream(self._unjudged_events)
        self._unjudged_events = None


def _reports_failure(event: Any) -> bool:
    kind = str(getattr(event, "type", ""))
    return kind == "error" or kind.endswith(".failed")
