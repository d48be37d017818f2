"""How far a stage's output and answer have passed their rules."""

from __future__ import annotations

from collections.abc import Sequence

from ..events import Accept, Answer, ProgramOutput
from ..expr.rule import Reason
from ..result import StageResult
from . import answers, outputs
from .calls import HOSTED_RUNTIME_HINT, Refused
from .outputs import Verdict
from .programs import Programs
from .records import StageRecords

_SAW_ONLY_THE_PAST = (
    "the program was given results from before the earlier writes, and then left some of those writes out; make each "
    "of them again, with the same arguments and in the same order"
)


class Judgement:
    """Owns a stage's accepted output, and reports each objection to an output or an answer as a violation."""

    def __init__(self, records: StageRecords, programs: Programs) -> None:
        self.stage, self._records, self._run, self._programs = records.stage, records, records.run, programs
        self.accepted: Verdict | None = None
        """The output that has passed its rules. The stage passes once its answer has too."""
        self.unanswered: Sequence[Judgement] = ()
        """Earlier stages that handed off without an answer, so that this stage's answer must pass their rules too."""
        self.final_messages: Sequence[Answer] = ()

    @property
    def template_text(self) -> str | None:
        """The answer, once a template has written it. The model is then asked for nothing more."""
        return self.accepted.answer if self.accepted else None

    @property
    def needs_model_to_answer(self) -> bool:
        return self.accepted is not None and self.stage.spec.answer is not None and self.template_text is None

    def judge_program(self, item: ProgramOutput) -> Verdict:
        if self._programs.in_sandbox and not item.complete:  # The sandbox has worded the error for the model.
            problem = f"the program did not run to its end: {item.text}"
            return self._take(Verdict([Refused("program-incomplete", problem)]))
        if self._records.ledger.saw_only_the_past:
            return self._take(Verdict([Refused("program-incomplete", _SAW_ONLY_THE_PAST)]))
        return self._take(outputs.judge_program(self.stage, item, self._records.ledger.evidence))

    def judge_final_message(self, text: str) -> list[Refused]:
        """The objections to the model's last word. In a direct stage that is the output as well as the answer."""
        if not self.stage.is_program:
            objections = self._take(outputs.judge_message(self.stage, text, self._records.ledger.evidence)).objections
        elif self._programs.live:
            objections = self._report([Refused("program-incomplete", "the model answered before its program ended")])
        else:
            objections = [] if self.accepted else self._report([self._no_program()])
        return objections if objections or self.template_text is not None else self._answer_objections(text)

    def _no_program(self) -> Refused:
        never_wrote_one = not self._records.is_local and not self._records.meter.spent.programs
        reason = Reason(HOSTED_RUNTIME_HINT, "") if never_wrote_one else None
        return Refused("no-program", "the model answered without an accepted program", reason)

    def _answer_objections(self, text: str) -> list[Refused]:
        records, found = self._records, []
        evidence = [(each.stage, each._records.ledger.evidence) for each in (*self.unanswered, self)]
        for each, (stage, its_evidence) in zip((*self.unanswered, self), evidence, strict=True):
            found += each._report(answers.judge_answer(stage, text, its_evidence))
        inherited, shown = records.ledger.inherited, self._run.shown
        return found + self._report(
            answers.judge_grounding(text, evidence, inherited, shown, is_watched=records.is_watched)
        )

    def _take(self, verdict: Verdict) -> Verdict:
        self._report(verdict.objections)
        self.accepted = None if verdict.objections or verdict.failure or verdict.look else verdict
        return verdict

    def _report(self, objections: list[Refused]) -> list[Refused]:
        for each in objections:
            self._run.report(each.code, each.full, each.rule, self.stage.name)
        return objections

    def enter_result(self, text: str | None, messages: Sequence[Answer] = ()) -> None:
        """Record the stage as passed, with the stages that its answer also stands for."""
        self.final_messages = messages
        for each in (*self.unanswered, self):
            verdict, programs, stage = each.accepted, each._programs, each.stage
            assert verdict is not None
            self._run.passed[stage.name] = StageResult(
                output=verdict.output,
                answer=text if stage.delivers_message else verdict.answer,
                route=programs.route,
                citations=[citation for message in messages for citation in message.citations],
                fallback=programs.why_unpinned,
                program=programs.current.code if programs.current else None,
            )
            self._run.decisions.append(Accept(stage.name, [*stage.ensure, *stage.answer_ensure], verdict.next))
