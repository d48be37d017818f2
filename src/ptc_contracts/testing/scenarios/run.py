"""Running a scenario: the real runner and guard, against the simulator."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack, nullcontext
from functools import partial
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from ...contract import Contract, start_event
from ...events import ChatTurn
from ...journal.memory import MemoryJournal
from ...loop.steps import Step
from ...plan.model import Stage
from ...providers import stages_by_provider
from ...result import Result
from ...runner.api import prepared, resume, run
from ...runner.blocking import block_on
from ...runner.chat import chat
from ...runner.chatlog import ChatLog
from ...runner.recorder import Recorder
from ...runner.stream import HostOptions, Stream
from ...util import display
from ...util.diagnostics import Finding
from ...util.jsondata import KeyPath, show
from ..simulator.refusals import CANNOT_GO_ON
from .expect import unmet, unmet_activity
from .fixtures import APPROVER, ScenarioFakes
from .scenario import ChatEntry, LoneTurn, Scenario
from .variants import ANY_MODEL, variant

_CHAT_ID = "scenario"


class Outcome(Struct, frozen=True):
    scenario: Scenario
    result: Result
    """For a chat, `result` and `steps` are those of the last entry that was played."""
    steps: list[Step]
    gaps: list[Finding]
    """Where the scenario itself ran out: a call with no fixture, or a script with no move left."""
    findings: list[Finding]
    """The gaps or, if there are none, the expectations that were not met."""
    parts: Sequence[Outcome] = ()
    """For a chat, what came of each entry, with only the steps that the entry added."""
    turns: Sequence[Outcome] = ()
    """For a chat that was played to its end, the whole run of each message."""

    @property
    def passed(self) -> bool:
        return not self.findings

    def report(self) -> str:
        """Why the scenario failed."""
        locate = self.scenario.locate
        problems = [
            locate(each).render() if locate else display.entry(f"error: {each.message}") for each in self.findings[:20]
        ]
        seen = [
            f"note: {each}"
            for each in list(dict.fromkeys(self.result.violations))[:10]
            if CANNOT_GO_ON not in each.message
        ]
        if (failure := self.result.failure) and not self.result.violations:
            seen.append(f"note: the program could not finish: {failure.reason}")
        return display.printable("\n".join([*problems, *map(display.entry, seen)]))


def _for_script(scenario: Scenario, name: str, stage: Stage) -> dict[str, Any]:
    changes: dict[str, Any] = {}
    if name in scenario.script:  # A pinned stage that has moves is meant to fall back on them, so it too needs a model.
        changes["model"] = stage.model or ANY_MODEL
    if stage.mode == "program" and not scenario.has_message(name):
        changes["answer_sources"] = "any"  # The simulator reads the output out, unchecked fields and all.
    return changes


def run_scenario(scenario: Scenario) -> Outcome:
    fakes = ScenarioFakes(scenario)
    contract = variant(scenario.contract, partial(_for_script, scenario))
    with fakes.simulator() as simulator, ExitStack() as stack:
        clients = [stack.enter_context(simulator.client(each.name)) for each in stages_by_provider(contract.checked)]
        player = _Player(scenario, contract, fakes, clients)
        return player.chat() if scenario.chat else player.run()


class _Player:
    def __init__(self, scenario: Scenario, contract: Contract, fakes: ScenarioFakes, clients: list[Any]) -> None:
        self._scenario, self._contract, self._fakes, self._journal = scenario, contract, fakes, MemoryJournal()
        self._host: HostOptions = {
            "handlers": fakes.handlers(),
            "client": clients,
            "journal": self._journal,
            "approve": fakes.approve,
        }

    def run(self) -> Outcome:
        scenario = self._scenario
        if scenario.turn:
            return self._outcome(scenario, self._lone_turn(scenario.turn))
        return self._outcome(scenario, run(self._contract, scenario.input, context=scenario.context, **self._host))

    def _lone_turn(self, turn: LoneTurn) -> Result:
        contract, setup = prepared(self._contract, {"client": self._host["client"], "journal": self._journal})
        place = ChatTurn(_CHAT_ID, turn.message, len(turn.log))
        start = replace(start_event(self._scenario.input, self._scenario.context), chat=place)
        recorder = Recorder.begin(self._journal, contract, setup, start, turn.log)
        return block_on(Stream(start.run_id, self._host, lambda _: nullcontext(recorder)).finish)

    def chat(self) -> Outcome:
        """Plays a chat up to the first entry that fails, since the later ones build on it."""
        scenario = self._scenario
        talk = chat(self._contract, _CHAT_ID, input=scenario.input, context=scenario.context, **self._host)
        parts: list[Outcome] = []
        turns: dict[int, Outcome] = {}
        for index, entry in enumerate(scenario.chat):
            log = ChatLog(self._journal, _CHAT_ID).records
            if entry.user is None:
                before = turns[entry.message]
                assert before.scenario.turn is not None
                result, seen = self._decide(entry, before.result), len(before.steps)
                turn = LoneTurn(before.scenario.turn.message, [each for each in log if each.run_id != result.run_id])
            else:
                result, seen, turn = talk.send(entry.user), 0, LoneTurn(entry.user, log)
            script = scenario.script_for(entry.message)
            own = replace(scenario, chat=(), turn=turn, script=script, expect=entry.expect, description=_title(entry))
            outcome = turns[entry.message] = self._outcome(own, result, ("chat", index))
            parts.append(replace(outcome, steps=outcome.steps[seen:]))
            if not outcome.passed:
                return replace(outcome, scenario=scenario, parts=parts)
        whole = replace(
            result,
            writes=[write for each in turns.values() for write in each.result.writes],
            approvals=[approval for each in turns.values() for approval in each.result.approvals],
        )
        findings = list(unmet_activity(self._contract.checked, scenario.expect, whole))
        return replace(outcome, scenario=scenario, findings=findings, parts=parts, turns=list(turns.values()))

    def _decide(self, entry: ChatEntry, paused: Result) -> Result:
        """One resume records all the answers, so they share a reason."""
        asked = ((each, self._fakes.decide(entry.decision, each)) for each in paused.approvals)
        answers = [(approval, decided) for approval, decided in asked if decided]
        reasons = dict.fromkeys(filter(None, [entry.reason, *(decided.reason for _, decided in answers)]))
        return resume(
            paused,
            approved=[approval for approval, decided in answers if decided.granted],
            denied=[approval for approval, decided in answers if not decided.granted],
            reason="; ".join(reasons) or None,
            by=APPROVER,
            **self._host,
        )

    def _outcome(self, scenario: Scenario, result: Result, place: KeyPath = ()) -> Outcome:
        """`place` is where the scenario's file has this run's `model` and `expect`."""
        help = "add a fixture under `tools`, or name `handlers`"
        unanswered = self._fakes.unanswered[:3]
        gaps = [Finding("no-fixture", f"nothing answers {call}", ("tools",), help) for call in unanswered]
        for violation in result.violations:
            if CANNOT_GO_ON in violation.message:
                problem = violation.message[violation.message.index(CANNOT_GO_ON) :]
                path = (*place, "model", violation.stage)
                gaps.append(Finding("script-error", f"in the stage `{violation.stage}`, {problem}", path))
        findings = gaps or [
            replace(each, path=(*place, *each.path)) for each in unmet(self._contract.checked, scenario.expect, result)
        ]
        return Outcome(scenario, result, self._journal.read(result.run_id)[2], gaps, findings)


def _title(entry: ChatEntry) -> str:
    number = entry.message + 1
    return f"decision on message {number}" if entry.user is None else f"message {number}: {show(entry.user, 200)}"
