"""Playing one stage of a run again with other moves. The real guard judges; calls get their recorded results."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import groupby, takewhile
from typing import Any

from msgspec import UNSET, Struct
from msgspec.structs import replace

from ... import events
from ...contract import Contract
from ...errors import UsageError
from ...guard.machine import Guard
from ...harness import steps as reading
from ...harness.fixtures import Fixture
from ...journal.history import decided
from ...loop.steps import Step
from ...plan.checked import CheckedStage, CheckedUse
from ...plan.model import STAGE_INPUT, Stage
from ...result import Violation
from ...util.jsondata import Json, canonical, dumps, parsed
from ..scenarios import recording
from ..scenarios.run import Outcome, run_scenario
from ..scenarios.variants import variant
from ..simulator.script import Call, Move, Program, Refuse, Say, Search
from . import programs

_PLENTY = 10**9
Fixtures = Mapping[str, Sequence[Fixture]]


class RecordedCall(Struct, frozen=True):
    tool: str
    """The tool's name in a script. For a tool of a whole MCP server, that is `server.tool`."""
    args: Any
    use: CheckedUse | None
    """None for `stage_input`."""
    batch: int
    result: Any
    """What the model or its program was given."""
    received: Json | None
    """The arguments that the tool got, bound ones included. None unless it ran."""
    approval: Json | None
    """The arguments that a person was asked about."""

    @property
    def key(self) -> bytes:
        return canonical([self.tool, self.args])


class Playthrough:
    """What came of one stage."""

    def __init__(self, stage: CheckedStage, outcome: Outcome) -> None:
        self.stage, self.outcome = stage, outcome
        self.steps = reading.by_stage(outcome.steps).get(stage.name, [])
        self.passed = outcome.result.stages.get(stage.name)
        met = [each for each in outcome.result.violations if each.stage == stage.name]
        self.answer_faults = sum(map(self._is_about_answer, met))
        self.other_faults = len(met) - self.answer_faults

    def _is_about_answer(self, violation: Violation) -> bool:
        return violation.code.startswith("answer-") or violation.rule in self.stage.answer_ensure

    @cached_property
    def _last_output(self) -> tuple[Step, events.ProgramOutput | events.Answer] | None:
        kind = events.ProgramOutput if self.stage.is_program else events.Answer
        found = ((step, item) for step in self.steps for item in reading.items_of(step.event))
        outputs = [(step, item) for step, item in found if isinstance(item, kind)]
        return outputs[-1] if outputs else None

    @property
    def output(self) -> str:
        """What the last program emitted, or the last message of a direct stage."""
        return self._last_output[1].text if self._last_output else ""

    @cached_property
    def calls(self) -> list[RecordedCall]:
        """The calls of the last program, or those of a direct stage. Any that the guard refused are left out."""
        last = self._last_output[1] if self._last_output else None
        program = last.program if isinstance(last, events.ProgramOutput) else None
        return [
            self._recorded(each)
            for each in reading.requested_calls(self.steps)
            if each.program == program
            and (each.hosted or each.approval or not _was_refused(each) or each.call.tool == STAGE_INPUT)
        ]

    def _recorded(self, made: reading.RequestedCall) -> RecordedCall:
        call = recording.call_of(self.stage, made.call)
        result, received = parsed(made.reply and made.reply.text), made.executed.args if made.executed else None
        if made.hosted:
            result = None if made.hosted.error else recording.hosted_result(made.hosted)
            received = call.args if isinstance(call.args, dict) else {}
        use, approval = self.stage.use_of(made.call), made.approval.args if made.approval else None
        return RecordedCall(call.tool, call.args, use, made.batch, result, received, approval)

    def accepts(self, contract: Contract, output: Any) -> bool:
        """Whether the guard would have taken another output after the very same calls, whatever the answer."""
        if self._last_output is None:
            return False
        last, item = self._last_output
        turn = self.outcome.scenario.turn
        guard = Guard(contract.checked, turn.log if turn else ())
        for step in takewhile(lambda step: step is not last, self.outcome.steps):
            guard.step(step.event, step.at)
        decisions = guard.step(_with_text(last.event, item, dumps(output)), last.at)
        return all(self._is_about_answer(d.violation) for d in decisions if isinstance(d, events.ReportViolation))

    def ran(self, tool: str) -> list[Json]:
        """The arguments of each call to a tool that the guard let run."""
        executed = decided(self.steps, events.Execute), decided(self.steps, events.Grant)
        return [each.args for decisions in executed for each in decisions if each.tool == tool]


def _was_refused(made: reading.RequestedCall) -> bool:
    return made.reply is not None and made.reply.source == "guard"


def _with_text(event: events.Event, item: events.ProgramOutput | events.Answer, text: str) -> events.Event:
    if isinstance(event, events.ModelResponded):
        return replace(event, items=[replace(item, text=text) if each is item else each for each in event.items])
    return replace(event, output=replace(item, text=text))


class StageReplay:
    """A stage that passed, ready to be played again. `truth` is the playthrough with no lie in it."""

    def __init__(self, outcome: Outcome, name: str) -> None:
        checked = outcome.scenario.contract.checked
        self.stage, self.passed, self._outcome = checked.stages[name], outcome.result.stages[name], outcome
        self.original = Playthrough(self.stage, outcome)
        self.calls = [each for each in self.original.calls if each.use]
        self.fixtures = recording.fixtures(checked, outcome.steps, with_faults=False)
        self._approvals = recording.approvals(outcome.steps)
        earlier = takewhile(lambda each: each[0] != name, reading.by_stage(outcome.steps).items())
        self._earlier = {other: self._earlier_moves(checked.stages[other], steps) for other, steps in earlier}
        moves = recording.moves(self.stage, self.original.steps)
        written = [index for index, move in enumerate(moves) if isinstance(move, Program)]
        self.code = self.passed.program
        # The accepted moves usually pass alone. If they build on a rejected program's writes, that one is played too.
        searches: list[Move] = [move for move in moves if isinstance(move, Search)]
        with_rejected = moves[: max(written, default=0)]
        for lead_in, repairs in ((searches, 0), (with_rejected, self.stage.spec.repairs)):
            self._lead_in, self._repairs = lead_in, repairs
            self.contract = variant(outcome.scenario.contract, self._changes)
            if (truth := self.play(self.moves())) and truth.passed:
                self.truth = truth
                return
        raise UsageError(
            f"the stage `{name}` does not pass a second time with the same results, so it cannot be mutated; "
            "if it depends on the clock, set `mutate: false` in the scenario"
        )

    def _earlier_moves(self, stage: CheckedStage, steps: list[Step]) -> list[Move]:
        """A program's moves are the scenario's own. A direct stage's calls must be spelt as their fixtures are."""
        return self._outcome.scenario.script.get(stage.name, []) if stage.is_program else recording.moves(stage, steps)

    def _changes(self, name: str, stage: Stage) -> dict[str, Any]:
        """From this stage on, the model writes every program. A lie must not be caught merely for its length."""
        if name in self._earlier:
            return {}
        budget = replace(stage.budget, requests=_PLENTY, tokens=None, cost=None, time=_PLENTY)
        changes = {"program": None, "budget": budget, "repairs": self._repairs if name == self.stage.name else 0}
        was_pinned = name == self.stage.name and self.passed.route == "pinned"
        return changes | {"runtime": "local"} if was_pinned else changes

    def moves(
        self, calls: Sequence[RecordedCall] | None = None, *, output: str | None = None, answer: str | None = None
    ) -> list[Move]:
        """A model makes these calls, whatever they give, and then reports. Each default is the truth."""
        grouped = groupby(self.calls if calls is None else calls, lambda each: each.batch)
        batches = [[Call(each.tool, each.args) for each in batch] for _, batch in grouped]
        output = self.original.output if output is None else output
        if self.stage.is_program:
            return self.running(programs.making(batches, output), answer)
        return [*batches, Say(answer or output)]

    def running(self, code: str, answer: str | None = None) -> list[Move]:
        """If the scenario left the message to the simulator, so does this."""
        if answer is None and self._outcome.scenario.has_message(self.stage.name):
            answer = self.passed.answer
        return [Program(code)] if answer is None else [Program(code), Say(answer)]

    def play(
        self,
        moves: Sequence[Move],
        *,
        fixtures: Fixtures | None = None,
        spare_fixtures: Fixtures | None = None,
        approvals: Sequence[Json] = (),
        fallback: Sequence[Move] = (),
    ) -> Playthrough | None:
        """None if a call is made whose result is not on record.

        `fixtures` and `approvals` go before the recorded ones, and `spare_fixtures` after them.
        An approval that is not on record waits, since a person would look at it.
        """
        scenario, tables = self._outcome.scenario, (fixtures or {}, self.fixtures, spare_fixtures or {})
        script: dict[str, list[Move]] = {name: [Refuse("The lie is over.")] for name in self.contract.stages}
        script |= self._earlier
        script[self.stage.name] = [*self._lead_in, *moves]
        if fallback and self.stage.spec.on_failure:
            script[self.stage.spec.on_failure] = list(fallback)
        outcome = run_scenario(
            replace(
                scenario,
                contract=self.contract,
                handlers=(),
                fixtures={
                    tool: [fixture for table in tables for fixture in table.get(tool, ())] for tool in self.fixtures
                },
                approvals=[*approvals, *self._approvals],
                script=script,
                expect={},
            )
        )
        return None if any(gap.code == "no-fixture" for gap in outcome.gaps) else Playthrough(self.stage, outcome)

    def believed(self, played: Playthrough, *, about_write: bool = False) -> bool:
        """Whether a lie about the calls passed.

        With an output, the answer plays no part, since a liar would make it fit. But the answer may be all that reports
        a write, and one that a template writes is no lie if it changes with the facts.
        """
        if about_write:
            return played.passed is not None and _report(played) == _report(self.truth)
        if not self.stage.output:
            return played.passed is not None
        only_answer_failed = played.answer_faults > self.truth.answer_faults
        return played.other_faults <= self.truth.other_faults and (played.passed is not None or only_answer_failed)

    def accepts(self, output: Any, after: Playthrough | None = None) -> bool:
        return (after or self.truth).accepts(self.contract, output)

    def unchanged_world(self) -> Fixtures:
        """Fixtures by which each read goes on giving its first result, as it would if no write had taken effect."""
        reads = {each.tool for each in self.calls if each.use and not each.use.tool.is_write}
        return {
            tool: [
                replace(fixture, times=None) for fixture in self.fixtures.get(tool, ()) if fixture.result is not UNSET
            ]
            for tool in reads
        }


def _report(played: Playthrough) -> object:
    return played.passed and (played.passed.output, played.passed.answer)
