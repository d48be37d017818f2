"""What `wrap` does to each request and response, whether the client is sync or async."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from typing import Any

from ..errors import ContractViolation, UsageError
from ..providers.openai import transcript, wire
from ..result import Approval, Decided, Violation
from ..util import logs
from ..util.jsondata import Json, show
from .streams import Collector
from .watcher import Watcher

_log = logs.logger("ptc_contracts.wrap")
_TEXT_EVENTS = ("response.output_text.", "response.content_part.")


class Gate:
    def __init__(self, watcher: Watcher, enforce: bool, on_violation: Callable[[Violation], None] | None) -> None:
        self.watcher, self.enforce, self._on_violation = watcher, enforce, on_violation
        self._reported = 0
        self._waited = 0.0
        """Seconds spent on approvals, which no budget counts."""
        self._model: str | None = None
        self._withheld: dict[str, Json] = {}

    def before(self, body: Json) -> Json:
        """Judge a request, and give the one to send."""
        if self.enforce and body.get("background"):
            raise UsageError("a background response cannot be judged before the application sees it")
        if self.enforce and self.watcher.ended and not self.watcher.violations:
            raise UsageError("this client's run is over; call `ptc.wrap` once for each run")
        self._model = body.get("model")
        self._tick()
        self.watcher.sent(body, sees_approvals=self.enforce)
        self.settle()
        if not self._withheld or not (items := transcript.input_items(body)):
            return body
        return body | {"input": [self._withheld.get(str(item.get("id")), item) for item in items]}

    def after(self, response: Any) -> None:
        self._tick()
        self.watcher.observe(response, self._model)
        if self.enforce:
            self.watcher.refuse_contingent_calls()
        self.settle()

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
        watcher = self.watcher
        new, self._reported = watcher.violations[self._reported :], len(watcher.violations)
        for violation in new:
            if self._on_violation:
                self._on_violation(violation)
            elif not self.enforce:
                _log.warning("%s", violation)
        failure = watcher.result.failure if watcher.result else None
        if self.enforce and (watcher.violations or failure):
            watcher.stop()
            raise ContractViolation(watcher.violations, failure.reason if failure else None)

    def withhold(self, response: Any) -> None:
        """Empty each message that is not a checked answer. The next request gets it back."""
        for item in getattr(response, "output", None) or () if self.enforce else ():
            self._blank(item)

    def release(self, stream: Collector) -> list[Any]:
        """The events that were held back until the stream's response had been judged."""
        if stream.body is None:
            self.after({"output": [], "status": "the stream ended early"})
        events = stream.events if self.enforce else []
        shown = {item.get("id") for item in (stream.body or {}).get("output") or () if self._is_checked(item)}
        for event in reversed(events):  # The last event has each item in its final form.
            self.withhold(getattr(event, "response", None))
            self._blank(getattr(event, "item", None))
        return [e for e in events if not str(e.type).startswith(_TEXT_EVENTS) or getattr(e, "item_id", "") in shown]

    def _is_checked(self, item: Json) -> bool:
        return wire.kind_of(item) == "message" and any(each in self.watcher.answers for each in wire.read_items([item]))

    def _blank(self, item: Any) -> None:
        if getattr(item, "type", None) == "message" and item.content and not self._is_checked(wire.as_json(item)):
            self._withheld.setdefault(item.id, wire.as_json(item))
            item.content = []
