"""Telling a run again with other turns. The real guard judges them, and calls get their recorded results."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from ... import events
from ...guard import outputs
from ...guard.machine import Guard
from ...journal.history import decided
from ...loop.loop import Loop, Step
from ...plan.model import Plan, Stage
from ...util.jsondata import Json, canonical, parsed
from ..scenarios import names, past
from ..scenarios.fixtures import ScenarioFakes
from ..scenarios.run import Outcome
from ..scenarios.variants import variant
from ..simulator import ids
from ..simulator.calls import result_of
from ..simulator.conversation import Conversation
from ..simulator.script import Call, Program, Refuse, Say, Turn

_PLENTY = 10**9


class Made(Struct, frozen=True):
    """A call that a program made, with what it was given."""

    number: int
    tool: str
    args: Any
    result: Any


class Telling:
    """What came of one stage."""

    def __init__(self, plan: Plan, stage: str, steps: list[Step], talk: Conversation) -> None:
        self._plan, self._stage, self._steps, self._talk = plan, stage, steps, talk
        self.accepted = len(list(decided(steps, events.Accept)))
        """How many outputs the guard accepted."""
        self.passed = any(each.result for each in decided(steps, events.EndStage))

    @property
    def output(self) -> Any:
        """What the last program emitted."""
        return parsed(self._talk.output or "")

    def _call(self, item: Json) -> Call | None:
        call = past.call_of(item)
        return call and Call(names.contract_name(self._plan, self._stage, call.tool), call.args)

    @cached_property
    def calls(self) -> dict[bytes, Made]:
        """The last program's distinct calls."""
        talk, found = self._talk, dict[bytes, Made]()
        program = [ids.key_of(item) for item in talk.visible if item["type"] == "program"][-1]
        for item in talk.items:
            tag, _, number = (key := ids.key_of(item) or "").partition("_")
            if tag == program and key in talk.settled and (call := self._call(item)):
                result = result_of(talk.settled[key])
                result = parsed(result) if item["type"] == "function_call" else result
                found.setdefault(canonical(call), Made(int(number), call.tool, call.args, result))
        return found

    @property
    def direct_calls(self) -> list[Call]:
        """Those that ran, or got as far as a person's denial."""
        refused = {each.id for each in decided(self._steps, events.AnswerCall) if each.source == "guard"}
        refused -= {each.call for each in decided(self._steps, events.AskApproval)}
        items = (item for item in self._talk.visible if (item.get("call_id") or item.get("id")) not in refused)
        return list({canonical(call): call for item in items if (call := self._call(item))}.values())


class Replayer:
    def __init__(self, outcome: Outcome) -> None:
        self._scenario = scenario = outcome.scenario
        self._steps = outcome.steps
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

    def judge(self, stage: str) -> Callable[[str], bool]:
        """Whether the guard would have accepted another output of a stage, after the very same calls."""
        guard = Guard(self._scenario.contract.checked)
        for step in self._steps:
            if any(
                isinstance(each, events.EndStage) and each.stage == stage for each in guard.step(step.event, step.at)
            ):
                break
        checked, evidence = guard.stage.stage, guard.stage.ledger.evidence

        def accepts(text: str) -> bool:
            if checked.is_program:
                verdict = outputs.judge_program(checked, events.ProgramOutput("", text, True), evidence)
            else:
                verdict = outputs.judge_message(checked, text, evidence)
            return not verdict.objections and not verdict.failure

        return accepts

    def tell(self, stage: str, turns: Sequence[Turn]) -> Telling | None:
        """The run up to the end of a stage, or None if it makes a call whose result is not on record."""
        script, talks = self.script | {stage: turns}, dict[str | None, Conversation]()

        def model(conversation: Conversation) -> Turn:
            talks[conversation.stage] = conversation
            own = script.get(conversation.stage or "", ())
            return own[conversation.turn] if conversation.turn < len(own) else Refuse("There is no more to say.")

        stand, attempts = ScenarioFakes(self._scenario), dict[bytes, int]()
        loop = self._contract.guard(self._scenario.input, context=self._scenario.context)
        steps: list[Step] = []
        loop.steps, first = steps, 0 if loop.stage == stage else None
        with stand.simulator(model) as simulator:
            while loop.status in (None, "awaiting_approval") and (first is None or loop.stage == stage):
                if loop.asking:
                    loop.observe(simulator.respond(loop.body(False)).body)
                elif loop.done and (answer := stand.approve(loop.approvals[0])):
                    loop.send(events.ApprovalAnswered(loop.approvals[0].id, answer.granted, answer.by))
                elif loop.done or not self._settle(loop, attempts):
                    return None
                first = len(steps) if first is None and loop.stage == stage else first
        if stage not in talks or stand.unanswered:
            return None
        return Telling(self._contract.checked.plan, stage, steps[first:], talks[stage])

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
