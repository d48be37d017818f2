"""Telling a run again with other turns. The real guard judges them, and calls get their recorded results."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from ... import events
from ...jsondata import canonical
from ...loop import Loop, Step
from ...plan import Stage
from ..scenarios import past
from ..scenarios.fixtures import Stand
from ..scenarios.run import Outcome, variant
from ..simulator.conversation import Conversation, parsed
from ..simulator.script import Program, Refuse, Say, Turn

_PLENTY = 10**9


class Telling(Struct, frozen=True):
    """What came of one stage."""

    steps: list[Step]

    def _items(self) -> list[events.Item]:
        return [
            item for step in self.steps if isinstance(step.event, events.ModelResponded) for item in step.event.items
        ]

    def _decisions(self, kind: type) -> list[Any]:
        return [each for step in self.steps for each in step.decisions if isinstance(each, kind)]

    @property
    def accepted(self) -> int:
        """How many outputs the guard accepted."""
        return len(self._decisions(events.Accept))

    @property
    def passed(self) -> bool:
        return any(each.result for each in self._decisions(events.EndStage))

    @property
    def executed(self) -> Counter[str]:
        """How many calls of each tool were answered by something other than the guard's refusal."""
        refused = {each.id for each in self._decisions(events.Reply) if each.source == "guard"}
        return Counter(item.tool for item in self._items() if isinstance(item, events.Call) and item.id not in refused)

    @property
    def output(self) -> Any:
        """What the last program emitted."""
        return parsed(next((item.text for item in self._items()[::-1] if isinstance(item, events.ProgramOutput)), ""))

    @property
    def calls(self) -> list[tuple[events.Call, str]]:
        """The last program's calls, with their replies."""
        items, replies = self._items(), {each.id: each.text for each in self._decisions(events.Reply)}
        program = [item.id for item in items if isinstance(item, events.Program)][-1]
        calls = (item for item in items if isinstance(item, events.Call) and item.program == program)
        return [(call, replies[call.id]) for call in calls if call.id in replies]


class Replayer:
    def __init__(self, outcome: Outcome) -> None:
        self._scenario = scenario = outcome.scenario
        plan, self._stages = scenario.contract.checked.plan, past.by_stage(outcome.steps)
        self._contract = variant(scenario.contract, _as_if_written)
        self.script = {name: past.turns(plan, name, steps) for name, steps in self._stages.items()}
        """The turns that were really taken. A pinned program stands where a model would have written it."""
        for name, stage in outcome.result.stages.items():
            if stage.route == "pinned":
                self.script[name] = [Program(plan.stages[name].program or ""), *(self.script[name] or [Say("Done.")])]
        self._results: dict[bytes, list[past.Settled]] = {}
        for name, steps in self._stages.items():
            for call, event in past.executions(steps):
                self._results.setdefault(canonical([name, call.tool, call.args]), []).append(event)

    def tell(self, stage: str, turns: Sequence[Turn]) -> Telling | None:
        """The run up to the end of a stage, or None if it makes a call whose result is not on record."""
        script = self.script | {stage: turns}

        def model(conversation: Conversation) -> Turn:
            own = script.get(conversation.stage or "", ())
            return own[conversation.turn] if conversation.turn < len(own) else Refuse("There is no more to say.")

        stand, attempts = Stand(self._scenario), dict[bytes, int]()
        loop = self._contract.guard(self._scenario.input, context=self._scenario.context)
        steps: list[Step] = []
        loop.steps, first = steps, 0 if loop.stage == stage else None
        with stand.simulator(model) as simulator:
            while loop.status in (None, "awaiting_approval") and (first is None or loop.stage == stage):
                if loop.asking:
                    loop.observe(simulator.respond(loop.body(False)).body)
                elif loop.done and (decided := stand.approve(loop.approvals[0])):
                    loop.send(events.ApprovalAnswered(loop.approvals[0].id, decided.granted, decided.by))
                elif loop.done or not self._settle(loop, attempts):
                    return None
                first = len(steps) if first is None and loop.stage == stage else first
        return None if first is None or stand.unanswered else Telling(steps[first:])

    def _settle(self, loop: Loop, attempts: dict[bytes, int]) -> bool:
        calls = 0
        for call in loop.pending():
            if not (results := self._results.get(key := canonical([call.stage, call.name, call.args]))):
                return False
            attempt, calls = attempts.get(key, 0), calls + 1
            attempts[key] = attempt + 1
            loop.send(replace(results[min(attempt, len(results) - 1)], id=call.id))
        return calls > 0


def _as_if_written(name: str, stage: Stage) -> dict[str, Any]:
    """A pinned program pays for no request, and a lie must not be caught merely for its length."""
    return {"program": None, "budget": replace(stage.budget, requests=_PLENTY, tokens=None, cost=None, time=_PLENTY)}
