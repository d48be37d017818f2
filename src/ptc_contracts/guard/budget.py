"""Counting what a stage spends, and holding that against its budget."""

from __future__ import annotations

from collections.abc import Sequence

from ..events import Decision, Event, Finish, Pause, Resumed, StageEntered, Tokens
from ..plan.model import Budget, ChatBudget
from ..result import Usage
from .state import RunState, StageOver


class Stopwatch:
    """Measures the time between steps, less the waits for a person or for a resume."""

    def __init__(self) -> None:
        self._last = 0.0
        self._waiting = True

    def since_last_step(self, event: Event | None, at: float) -> float:
        last, self._last = self._last, at
        if self._waiting or at < last or type(event) is Resumed or (type(event) is StageEntered and event.again):
            return 0.0
        return at - last

    def step_taken(self, decisions: Sequence[Decision]) -> None:
        if decisions:
            self._waiting = isinstance(decisions[-1], (Pause, Finish))


class Spending:
    """One stage's counts. They are added to the run's `Usage` as well."""

    def __init__(self, usage: Usage) -> None:
        self._usage = usage
        self.calls = self.programs = self.requests = self.tokens = 0
        self.cost = self.seconds = 0.0
        self._seconds_before_request: float | None = None

    def add_time(self, seconds: float) -> None:
        self.seconds += seconds
        self._usage.latency += seconds

    def begin_request(self) -> None:
        if self._seconds_before_request is None:  # Otherwise this is a retry.
            self._seconds_before_request = self.seconds

    def refund_request(self) -> None:
        """Give back the time spent on a request that got no response, so that a resume has time to send it again."""
        if self._seconds_before_request is not None:
            self.seconds = self._seconds_before_request

    def refund_interrupted_work(self) -> None:
        """A stage that must begin again is not charged for the program that it has to write a second time."""
        self.refund_request()
        self.programs = max(self.programs - 1, 0)

    def add_response(self, used: Tokens) -> None:
        total = self._usage
        total.requests += 1
        total.input_tokens += used.input
        total.cached_tokens += used.cached
        total.cache_write_tokens += used.written
        total.output_tokens += used.output
        total.model = used.model or total.model
        total.cost = None if total.cost is None or used.cost is None else round(total.cost + used.cost, 10)
        total.price_date = used.price_date or total.price_date
        total.simulated |= used.simulated
        self.requests += 1
        self.tokens += used.input + used.output
        self.cost += used.cost or 0
        self._seconds_before_request = None


class Meter:
    """Ends the run when a stage passes a limit of its budget."""

    def __init__(self, budget: Budget, chat_budget: ChatBudget | None, spent: Spending, run: RunState) -> None:
        self._budget, self._chat_budget, self.spent, self._run = budget, chat_budget, spent, run

    @property
    def seconds_left(self) -> float:
        return self._budget.time - self.spent.seconds

    @property
    def request_timeout(self) -> float:
        """A request that hangs leaves time to send it again."""
        return min(self._budget.time / 2, self.seconds_left)

    def check_time(self) -> None:
        if self.seconds_left < 0:
            raise self.out_of_time()

    def out_of_time(self) -> StageOver:
        return self._over("time", f"the stage took longer than {self._budget.time:g}s")

    def check_response(self, used: Tokens) -> None:
        budget, spent = self._budget, self.spent
        if not used.reported and (budget.tokens or budget.cost):
            raise self._over("tokens" if budget.tokens else "cost", "a response did not report its usage")
        if budget.tokens and spent.tokens > budget.tokens:
            raise self._over("tokens", f"{spent.tokens} tokens were used, and the budget is {budget.tokens}")
        if budget.cost and used.cost is None:
            raise self._over("cost", f"no price is known for `{used.model}`, which answered")
        if budget.cost and spent.cost > budget.cost:
            raise self._over("cost", f"${spent.cost:.4f} was spent, and the budget is ${budget.cost:g}")
        self._check_chat(0)

    def check_room_in_chat(self) -> None:
        """Before a turn begins."""
        earlier = self._run.earlier_turns
        if earlier and self._chat_budget and len(earlier.messages) >= self._chat_budget.turns:
            raise self._over("turns", f"the chat has had its {self._chat_budget.turns} turns", "chat.budget")
        self._check_chat(1)

    def _check_chat(self, tokens_needed: int) -> None:
        budget, earlier, usage = self._chat_budget, self._run.earlier_turns, self._run.usage
        if budget is None or earlier is None:
            return
        tokens = earlier.tokens + usage.input_tokens + usage.output_tokens
        if tokens + tokens_needed > budget.tokens:
            raise self._over("tokens", f"the chat has used {tokens} tokens of {budget.tokens}", "chat.budget")
        if budget.cost is None:
            return
        if earlier.cost is None or usage.cost is None:
            raise self._over("cost", "the price of one of the chat's responses is unknown", "chat.budget")
        if (cost := earlier.cost + usage.cost) > budget.cost:
            raise self._over("cost", f"the chat has cost ${cost:.4f} of ${budget.cost:g}", "chat.budget")

    def need_request(self) -> None:
        if self.spent.requests >= self._budget.requests:
            raise self._over("requests", f"the stage needs more than {self._budget.requests} requests")

    def spend_program(self) -> None:
        self.spent.programs += 1
        if self.spent.programs > self._budget.programs:
            raise self._over("programs", f"the model wrote more than {self._budget.programs} programs")

    def spend_calls(self, count: int) -> None:
        self.spent.calls += count
        if count > 0 and self.spent.calls > self._budget.calls:
            message = f"a batch of {count} would make {self.spent.calls} calls, and the budget is {self._budget.calls}"
            raise self._over("calls", message)

    def _over(self, limit: str, message: str, budget: str = "budget") -> StageOver:
        return self._run.breach("budget-exceeded", f"{budget}.{limit}: {message}")
