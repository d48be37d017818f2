"""The guard for a conversation that someone else drives. All that such a guard does differently is in this file."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ..events import Answer, Decision, ModelResponded, StageEntered
from ..result import StageResult
from . import outcomes, outputs
from .calls import Refused
from .entries import Entry
from .freshness import call_rules
from .machine import Guard
from .pending import PendingCall
from .phases import Phase
from .stage import StageRun
from .state import StageOver


class WatchedGuard(Guard):
    """It cannot make calls, hold one back or start a conversation of its own. Each method gives its decisions."""

    _IS_WATCHED = True

    def _act(self, action: Callable[[], None], at: float) -> list[Decision]:
        return self._decide(lambda _: action(), None, at)

    def _enter(self, event: StageEntered) -> None:
        """A fallback's answer must cover the stages that the failed stage's answer had to."""
        previous = self._stage
        super()._enter(event)
        if previous and previous.phase is not Phase.PASSED:
            self.stage.judgement.unanswered = previous.judgement.unanswered

    def told(self, texts: Iterable[str]) -> None:
        """The driver has shown the model these texts, so an answer may take figures from them."""
        self._run.told.update(dict.fromkeys(texts))

    def enter_next_stage(self, at: float) -> list[Decision]:
        return self.step(StageEntered(self.next_stage), at) if self.next_stage else []

    def break_off(self, code: str, message: str, at: float) -> list[Decision]:
        """The driver has departed from the guard's decisions, or from the API's rules. That ends the run."""

        def breach() -> None:
            raise self._run.breach(code, message)

        return self._act(breach, at)

    def leave_stage(self, messages: Sequence[Answer], at: float) -> list[Decision]:
        """The model goes on to another stage's tools. What it said first is judged as this stage's answer.

        If a program stage's output is accepted and the model said nothing, the next answer stands for both stages.
        """
        stage = self.stage
        if stage.phase is not Phase.ASKING:
            return []
        if messages:
            return self.step(ModelResponded(list(messages)), at)
        accepted = stage.judgement.accepted
        if not stage.stage.is_program or not accepted or not accepted.next:
            return []
        output, following = accepted.output, accepted.next

        def postpone_answer() -> None:
            self._run.outputs[stage.stage.name], self._run.failed_stages, self.next_stage = output, [], following
            self._enter(StageEntered(following))
            self.stage.judgement.unanswered = [*stage.judgement.unanswered, stage.judgement]

        return self._act(postpone_answer, at)

    def is_remembered_read(self, call: str) -> bool:
        return call in self.stage.batch.admission.reads

    def read_again(self, call: str, value: Any, at: float) -> list[Decision]:
        """The driver ran a read that the ledger had answered. What the model was really given is the evidence."""

        def enter() -> None:
            records, known = self.stage.records, self.stage.batch.admission.reads[call]
            entry = Entry(known.use, known.key, known.args)
            records.ledger.begin_read(entry)
            try:
                records.judge.settle(entry, value)
            except Refused as refused:
                outcomes.unusable(self.stage.batch, entry, refused)
            records.ledger.enter(entry)

        return self._act(enter, at)

    def deny_granted(self, call: str, at: float) -> list[Decision]:
        """The driver has said no to a hosted call that the guard would have let run."""

        def deny() -> None:
            pending = self.stage.batch.find(call)
            self.stage.batch.take_back(pending)
            self.stage.batch.deny(pending, None)

        return self._act(deny, at)

    def withhold_grants(self, calls: Iterable[str]) -> None:
        """The driver will never see these calls, so the provider is never told to run them."""
        for call in [self.stage.batch.granted[id] for id in calls if id in self.stage.batch.granted]:
            self.stage.batch.take_back(call)

    def contingent_calls(self) -> list[str]:
        """The calls that may run only if a write before them succeeds. The driver would run them whatever happens."""
        batch, evidence = self.stage.batch, self.stage.records.ledger.evidence
        writes = [call.entry for call in batch.admission.writes if not call.dropped]
        found, errors_to_come = [], set[str]()
        for write in writes:
            evidence.withdraw_write(write)
        for call in (*batch.running.values(), *batch.granted.values(), *batch.queue):
            use = call.entry.use
            reads_errors = any(rule.typed.free & errors_to_come for rule in call_rules(use))
            if errors_to_come and (reads_errors or not self._would_run(call)):
                found.append(call.id)
            if use.tool.is_write:
                errors_to_come.add(f"errors.{use.tool.name}")
        for write in writes:
            evidence.add_write(write)
        return found

    def _would_run(self, call: PendingCall) -> bool:
        judge = self.stage.records.judge
        try:
            judge.check_allowed(call.entry)
        except Refused:
            return False
        return call.approval is not None or not judge.needs_approval(call.entry)

    def end(self, at: float) -> list[Decision]:
        """The conversation has no more turns. The run is complete only if no rule is left unmet."""
        return self._act(self._end, at)

    def _end(self) -> None:
        if self._stage is None:
            self._enter(StageEntered(self._contract.plan.entry))
        stage = self.stage
        if self._run.turn and not self.next_stage and _owes_only_words(stage):  # As after a call that ends the chat.
            self._judge_silence()
            self._end_stage(StageResult(None, None, "direct"), self.next_stage)
            self._pass_the_rest()
        elif stage.phase is Phase.PASSED:
            self._pass_the_rest()
        elif not self.next_stage and _needs_nothing_more(stage):
            stage.judgement.enter_result(None)
            self._end_stage(self._run.passed[stage.stage.name], None)
            self._finish("completed")
        if self.finished:
            return
        if self._run.violations:
            raise StageOver("rejected", "stop")
        message = f"the conversation ends before the stage `{self.next_stage or self._run.stage}` is over"
        raise self._run.failure("response-incomplete", message, "stop")

    def _pass_the_rest(self) -> None:
        """Judge the stages that the conversation never reached, as ones in which nothing was said or done."""
        while self.next_stage and self._contract.stages[self.next_stage].may_be_silent:
            self._enter(StageEntered(self.next_stage))
            self._judge_silence()
        if not self.next_stage:
            self._finish("completed")

    def _judge_silence(self) -> None:
        verdict = outputs.judge_message(self.stage.stage, "", self.stage.records.ledger.evidence)
        for each in verdict.objections:
            self._run.report(each.code, each.full, each.rule)
        if verdict.objections:
            raise StageOver("rejected", "stop")
        self.next_stage = verdict.next


def _owes_only_words(stage: StageRun) -> bool:
    """Whether a direct stage has had all its calls answered, and no rule asks for an output or an answer."""
    is_free = not stage.stage.is_program and stage.stage.may_be_silent and not stage.judgement.unanswered
    return is_free and stage.phase is Phase.ASKING and stage.batch.granted_write is None


def _needs_nothing_more(stage: StageRun) -> bool:
    """Whether a last stage has an accepted program, and no rule asks for a final message."""
    accepted = stage.judgement.accepted
    if not stage.stage.is_program or not accepted or accepted.next or not stage.batch.done:
        return False
    return not any(each.needs_model_to_answer for each in (*stage.judgement.unanswered, stage.judgement))
