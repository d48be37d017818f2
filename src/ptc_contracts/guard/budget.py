"""One stage's spending, held against its budget."""

from __future__ import annotations

from ..events import Tokens
from ..plan.model import Budget
from .state import RunState, StageOver


class Meter:
    def __init__(self, budget: Budget, run: RunState) -> None:
        self._budget, self._run = budget, run
        self.calls = self._programs = self._requests = self._tokens = 0
        self._cost = self._seconds = 0.0

    @property
    def seconds_left(self) -> float:
        return self._budget.time - self._seconds

    def spend_time(self, seconds: float) -> None:
        self._seconds += seconds
        self._run.usage.latency += seconds

    def check_time(self) -> None:
        if self.seconds_left < 0:
            raise self.out_of_time()

    def out_of_time(self) -> StageOver:
        return self._over("time", f"the stage took longer than {self._budget.time:g}s")

    def spend_response(self, used: Tokens) -> None:
        total = self._run.usage
        total.requests += 1
        total.input_tokens += used.input
        total.cached_tokens += used.cached
        total.cache_write_tokens += used.written
        total.output_tokens += used.output
        total.model = used.model or total.model
        total.cost = None if total.cost is None or used.cost is None else round(total.cost + used.cost, 10)
        total.price_date = used.price_date or total.price_date
        total.simulated |= used.simulated
        self._requests += 1
        self._tokens += used.input + used.output
        self._cost += used.cost or 0

    def check_response(self, used: Tokens) -> None:
        budget = self._budget
        if not used.reported and (budget.tokens or budget.cost):
            raise self._over("tokens" if budget.tokens else "cost", "a response did not report its usage")
        if budget.tokens and self._tokens > budget.tokens:
            raise self._over("tokens", f"{self._tokens} tokens were used, and the budget is {budget.tokens}")
        if budget.cost and used.cost is None:
            raise self._over("cost", f"no price is known for `{used.model}`, which answered")
        if budget.cost and self._cost > budget.cost:
            raise self._over("cost", f"${self._cost:.4f} was spent, and the budget is ${budget.cost:g}")

    def need_request(self) -> None:
        if self._requests >= self._budget.requests:
            raise self._over("requests", f"the stage needs more than {self._budget.requests} requests")

    def spend_program(self) -> None:
        self._programs += 1
        if self._programs > self._budget.programs:
            raise self._over("programs", f"the model wrote more than {self._budget.programs} programs")

    def spend_calls(self, count: int) -> None:
        self.calls += count
        if self.calls > self._budget.calls:
            message = f"a batch of {count} would make {self.calls} calls, and the budget is {self._budget.calls}"
            raise self._over("calls", message)

    def _over(self, limit: str, message: str) -> StageOver:
        return self._run.breach("budget-exceeded", f"budget.{limit}: {message}")
