"""A whole conversation that someone else drives: one run or, under `chat: true`, a run for each user message."""

from __future__ import annotations

from typing import Any

from msgspec.structs import fields, replace

from ..contract import start_event
from ..events import ChatTurn, TurnRecorded
from ..guard.feedback import REJECTED
from ..plan.checked import CheckedPlan
from ..providers.base import HttpProvider
from ..providers.prices import Prices
from ..result import Result, Status, Usage, Violation
from ..util.jsondata import Json
from .watcher import Watcher


class WatchedConversation:
    def __init__(
        self, contract: CheckedPlan, input: Any, context: Any, prices: Prices, address: str | None = None
    ) -> None:
        self._contract, self._prices, self._address = contract, prices, address
        self._start = start_event(input, context)
        self._log: list[TurnRecorded] = []
        self._results: list[Result] = []
        """Of the turns that are over."""
        self._earlier_violations: list[Violation] = []
        self._message = ""
        self._last_user_texts: list[str] = []
        self._has_begun = False
        self.watcher = self._new_watcher()
        """For the current run."""

    @property
    def violations(self) -> list[Violation]:
        return [*self._earlier_violations, *self.watcher.violations]

    @property
    def is_over(self) -> bool:
        """Whether it has ended well, so that another request would be a mistake of the application's."""
        return not self._contract.plan.chat and self.watcher.is_over and not self.watcher.violations

    def _new_watcher(self) -> Watcher:
        start = self._start
        if self._contract.plan.chat:
            turn = ChatTurn(start.run_id, self._message, len(self._log))
            start = replace(start, run_id=f"{start.run_id}_{len(self._log) + 1}", chat=turn)
        return Watcher(self._contract, start, self._prices, self._log, self._address)

    def sent(self, provider: HttpProvider, request: Json | None, *, sees_approvals: bool = False) -> None:
        if self._contract.plan.chat and request is not None:
            if not self._has_begun:
                self._has_begun, sees_approvals = True, False
                self._take_history(provider, request)
            self._follow_turns(provider, request, sees_approvals)
        self.watcher.use(provider)
        self.watcher.sent(request, sees_approvals=sees_approvals)

    def _take_history(self, provider: HttpProvider, request: Json) -> None:
        """Learn what a chat did before the watch began. Those turns bind the later ones, and are not reported."""
        reader = provider.exchange_reader(self._contract)
        for each in reader.exchanges_in(reader.messages_in(request)):
            if each.response is not None:
                self.sent(provider, each.request)
                self.watcher.observe(each.response, is_free=True)
        self._follow_turns(provider, request, sees_approvals=False)
        self._results, self._earlier_violations = [], []

    def _new_user_texts(self, provider: HttpProvider, request: Json) -> list[str]:
        """The guard's own request for a repair is none of them: it goes on with its turn."""
        texts = provider.exchange_reader(self._contract).user_texts(request)
        return texts if self.watcher.is_over else [text for text in texts if not text.startswith(REJECTED)]

    def _follow_turns(self, provider: HttpProvider, request: Json, sees_approvals: bool) -> None:
        watcher, texts, last = self.watcher, self._new_user_texts(provider, request), self._last_user_texts
        self._last_user_texts = texts
        if watcher.was_stopped and texts[: len(last)] == last:  # The application got no reply to these.
            texts = texts[len(last) :] or texts
        message = "\n\n".join(texts) if texts else self._message
        goes_on_after_answer = watcher.is_over and watcher.status == "completed" and not watcher.violations
        if watcher.has_responses and (texts or goes_on_after_answer):
            self._message = message
            self._end_turn(request, sees_approvals=sees_approvals)
        elif not watcher.has_responses and (message != self._message or (texts and watcher.was_stopped)):
            self._message = message
            self._replace_watcher()

    def _end_turn(self, request: Json, *, sees_approvals: bool) -> None:
        """`request` begins the next turn, and may also answer this one's last calls."""
        if self.watcher.awaits_outputs:
            self.watcher.sent(request, sees_approvals=sees_approvals)
        self._results.append(self.watcher.finish())
        self._log.append(self.watcher.turn_record())
        self._replace_watcher()

    def _replace_watcher(self) -> None:
        earlier, self.watcher = self.watcher, self._new_watcher()
        self.watcher.now = earlier.now
        self._earlier_violations += earlier.violations
        self.watcher.told(earlier.host_texts)

    def finish(self) -> Result:
        """The verdict on the whole. A chat's last message needs no reply."""
        if not self._contract.plan.chat:
            return self.watcher.finish()
        is_unanswered = self._results and not self.watcher.has_responses and not self.watcher.violations
        results = self._results if is_unanswered else [*self._results, self.watcher.finish()]
        statuses = {each.status for each in results}
        status: Status = "rejected" if "rejected" in statuses else "failed" if "failed" in statuses else "completed"
        last = results[-1] if status == "completed" else replace(results[-1], output=None, answer=None)
        return replace(
            last,
            status=status,
            run_id=self._start.run_id,
            failure=next((each.failure for each in results if each.failure), None),
            writes=[write for each in results for write in each.writes],
            violations=self.violations,
            usage=_total([each.usage for each in results]),
        )


def _total(parts: list[Usage]) -> Usage:
    total = Usage()
    for part in parts:
        for name in (each.name for each in fields(Usage) if each.type is int):
            setattr(total, name, getattr(total, name) + getattr(part, name))
        for kind, count in part.hosted_calls.items():
            total.hosted_calls[kind] = total.hosted_calls.get(kind, 0) + count
        total.latency += part.latency
        total.cost = None if total.cost is None or part.cost is None else total.cost + part.cost
        total.model, total.price_date = part.model or total.model, part.price_date or total.price_date
        total.simulated |= part.simulated
    return total
