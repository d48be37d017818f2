"""One stage, from its first request to its result. A response is judged whole, before any of its calls may run."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from ..errors import UsageError
from ..events import (
    PIN,
    TEXT_PROGRAM,
    Accept,
    Answer,
    AnswerCall,
    AskModel,
    HostedCall,
    ModelRefusal,
    ModelResponded,
    OfferTools,
    ProgramAdvanced,
    ProgramCode,
    ProgramOutput,
    RequestFailed,
    RunProgram,
    StageEntered,
    ToolCall,
    ToolSearch,
    Unpin,
    WriteResolved,
)
from ..expr.rule import Reason
from ..plan.checked import CheckedStage
from ..plan.model import RUN_PROGRAM, STAGE_INPUT
from ..result import StageResult
from ..util.jsondata import Json, dumps, show
from ..util.programs import program_in
from . import answers, feedback, outcomes, outputs, phases, privacy, search
from .batch import Batch
from .calls import HOSTED_RUNTIME_HINT, Refused
from .entries import Entry
from .history import StageHistory
from .hosted import HostedCalls
from .phases import Phase, Trigger
from .programs import Programs, program_of
from .records import StageRecords
from .requests import Requests
from .state import RunState, StageOver

_DID_NOT_END = "the program did not run to its end"
_SAW_ONLY_THE_PAST = (
    "the program was given results from before the earlier writes, and then left some of those writes out; make each "
    "of them again, with the same arguments and in the same order"
)
Calls = list[ToolCall | ToolSearch]


class StageRun:
    """Owns the stage's phase, its accepted output and its repairs. Its parts own the calls, programs and requests."""

    def __init__(self, stage: CheckedStage, run: RunState, history: StageHistory, *, is_watched: bool) -> None:
        self.stage, self._run = stage, run
        self.records = StageRecords(stage, run, history, is_watched=is_watched)
        self.batch = Batch(self.records)
        self.hosted = HostedCalls(self.records)
        self._programs = Programs(self.records)
        self._requests = Requests(self.records)
        self.phase = Phase.CHOOSING
        self.accepted: outputs.Verdict | None = None
        """The output that has passed its rules. The stage passes once its answer has too."""
        self.unanswered: Sequence[StageRun] = ()
        """Earlier stages that handed off without an answer, so that this stage's answer must pass their rules too."""
        self.final_messages: Sequence[Answer] = ()
        self._repairs_left = stage.spec.repairs
        self._held: ModelResponded | None = None
        self._entry = StageEntered(stage.name)
        self._why_unpinned: str | None = None
        self._has_asked = False
        self._is_local = stage.is_program and stage.spec.runtime == "local"

    @property
    def given(self) -> Json:
        """The stage's data: the input, and the outputs of the stages before it."""
        return {"input": self._run.input, "stages": {name: self._run.outputs[name] for name in self.stage.earlier}}

    def _move(self, trigger: Trigger) -> None:
        self.phase = phases.after(self.phase, trigger)

    # Beginning and going on

    def begin(self, event: StageEntered, history: StageHistory) -> None:
        self._entry = event
        if len(self._run.entered) == 1:
            self.records.meter.check_room_in_chat()
        if event.route != "model":
            self._programs.begin(ProgramCode(PIN, self.stage.spec.program or ""), in_sandbox=True)
        if event.again:
            self._take_over(history)

    def _take_over(self, history: StageHistory) -> None:
        """Settle what the stage left open, before its conversation begins again."""
        self.records.ledger.freshness.note_pause()
        history.spent.refund_interrupted_work()
        for write in self._run.writes:
            if write.outcome == "unknown":
                outcomes.take_over(self.batch, write)
        self._move(Trigger.ADMIT)
        self.hosted.request_may_have_run = history.request_may_have_run
        self.hosted.check_resend(self.batch, None)
        outcomes.resume(self.batch)

    def go_on(self) -> None:
        """Choose what comes next, unless the stage is waiting for something."""
        if self.phase is Phase.CALLING and self.batch.done:
            self._move(Trigger.CALLS_DONE)
        if self.phase is not Phase.CHOOSING:
            return
        if self.accepted and self.accepted.answer is not None:  # A template has written the answer.
            self._pass(self.accepted.answer)
            return
        self.records.meter.check_time()
        if self._programs.in_sandbox and (program := self._programs.live):
            self._run_program(RunProgram(program))
        else:
            self._ask(self._with_takeover_note(self._requests.new()))

    def _with_takeover_note(self, request: AskModel) -> AskModel:
        """A stage's first request says what was written before it, if it takes over from other work."""
        if self._has_asked:
            return request
        self._has_asked = True
        run = self._run
        note: str | None
        if self._entry.again:
            note = feedback.begun_again(self._writes_note(run.writes))
        elif run.failed_stages:
            note = feedback.fallback(run.failed_stages[-1], self._writes_note(run.writes))
        else:
            note = self._writes_note(self.records.ledger.writes) if self._why_unpinned else None
        return replace(request, feedback="\n".join(filter(None, [note, request.feedback])) or None)

    def _ask(self, request: AskModel) -> None:
        self._move(Trigger.ASK)
        self.hosted.request_may_have_run = True
        self._run.decisions.append(request)

    def _run_program(self, decision: RunProgram) -> None:
        self._move(Trigger.RUN)
        self._run.decisions.append(decision)

    def request_failed(self, event: RequestFailed) -> None:
        phases.after(self.phase, Trigger.RESPONSE)  # Raises unless a request is due.
        self.hosted.check_resend(self.batch, event)
        self._ask(self._requests.after_failure(event))

    def chat_went_on(self) -> None:
        """Other turns may have written while this one waited, so its waiting calls must be judged again."""
        self.batch.distrust_queue()
        self.records.ledger.show_chat()
        self.records.counter.count_chat()

    def resume(self) -> None:
        self.records.ledger.freshness.note_pause()
        if self._held:
            self._move(Trigger.RELEASE)
            self._judge_response(self._held)
        elif self.phase is Phase.ASKING:
            if not self.hosted.request_may_have_run:
                self.batch.withdraw_outdated_grant()
            self.hosted.check_resend(self.batch, None)
            self._ask(self._requests.after_resume())
        elif self.phase is Phase.COMPUTING:
            self._run_program(RunProgram(self._programs.live or PIN))
        else:
            outcomes.resume(self.batch)

    def resolve(self, event: WriteResolved) -> None:
        if self._held and event.outcome == "retry":
            raise UsageError("the provider has already tried this write; resolve it as `done` or `failed`")
        self.records.ledger.freshness.note_pause()
        outcomes.resolve(self.batch, event)
        if self.phase in (Phase.HELD, Phase.ASKING):
            self.hosted.request_may_have_run = False
            self.resume()

    def abandon(self) -> None:
        """The stage has ended without passing."""
        write = self.batch.granted_write
        if write and not write.in_doubt and not self.hosted.request_may_have_run:
            self.batch.take_back(write)
        self.batch.abandon()

    # Responses

    def respond(self, event: ModelResponded) -> None:
        self._move(Trigger.RESPONSE)
        self.records.meter.spent.add_response(event.usage)
        self.hosted.record(event.items, self.batch)
        self._judge_response(event)

    def _judge_response(self, event: ModelResponded) -> None:
        self._held = None
        if write := self.batch.granted_write:
            self._held = event
            self._move(Trigger.HOLD)
            raise outcomes.unknown(self.batch, write, "the response holds no result for it")
        self._check_whole(event)
        calls, messages, verdict = self._read_items(event)
        if verdict and verdict.objections:
            self._send_back(verdict.objections)
        elif self._is_local:
            self._respond_locally(calls, messages)
            return
        elif verdict and self._has_not_seen(verdict):
            self._requests.upcoming = AskModel(feedback.answer_for(verdict.output), answer_only=True)
        elif messages and not calls:
            self._conclude(messages)
        if calls:
            self._admit(calls)

    def _has_not_seen(self, verdict: outputs.Verdict) -> bool:
        """Whether the model must write an answer from computed fields, which its program's output does not show."""
        needs_answer = self.stage.spec.answer is not None and verdict is self.accepted and verdict.answer is None
        return needs_answer and bool(self.stage.computed) and not self.records.is_watched

    def _check_whole(self, event: ModelResponded) -> None:
        run = self._run
        self.records.meter.check_response(event.usage)
        self.records.meter.check_time()
        if event.malformed:
            raise run.breach("protocol-error", event.malformed)
        for item in event.items:
            if isinstance(item, ToolSearch) and not self.stage.contract.has_deferred:
                raise run.breach("tool-not-allowed", "the response holds a tool search, and no tool is deferred")
            if isinstance(item, ModelRefusal):
                raise run.failure("model-refusal", f"the model refused: {show(item.text)}", "fallback")
        if event.cut_off:
            raise run.failure("response-incomplete", f"the response was cut off: {event.cut_off}", "fallback")

    def _read_items(self, event: ModelResponded) -> tuple[Calls, list[Answer], outputs.Verdict | None]:
        """The response's calls, the messages that follow its last piece of work, and the verdict on its program."""
        calls: Calls = []
        messages: list[Answer] = []
        verdict, programs = None, self._programs
        for item in event.items:
            programs.check_ids(item)
            if isinstance(item, ToolCall) or (isinstance(item, ToolSearch) and item.id):
                calls.append(item)
            elif isinstance(item, Answer):
                messages.append(item)
            elif isinstance(item, HostedCall):
                if self.hosted.count(item, programs.live):
                    messages = []
            elif isinstance(item, ProgramCode) and self.stage.is_program:
                programs.begin(item, in_sandbox=False)
                self.accepted, verdict, messages = None, None, []
            elif isinstance(item, ProgramOutput) and programs.current and item.program == programs.current.id:
                unfinished = [call for call in calls if isinstance(call, ToolCall) and call.program == item.program]
                self.records.ledger.evidence.refusals += [f"it did not wait for `{call.tool}`" for call in unfinished]
                verdict, messages = self._judge_program(item), []
        if verdict and verdict.failure:
            raise StageOver("failed", "fallback", verdict.failure)
        return calls, messages, verdict

    def _admit(self, calls: Sequence[ToolCall | ToolSearch]) -> None:
        live, is_program = self._programs.live, self.stage.is_program
        if not (self._programs.in_sandbox and live):
            self.records.meter.need_request()  # Calls whose results could not be sent must not run.
        self._move(Trigger.ADMIT)
        self.batch = Batch(self.records)
        admission = self.batch.admission
        for call in calls:
            if isinstance(call, ToolSearch):
                tools = search.offer(self.stage, self.records.ledger.evidence.scope(), call.query)
                self._run.decisions.append(OfferTools(call.id or "", tools))
            elif is_program and call.program not in (live, None):
                refused = Refused("protocol-error", f"the program that called {show(call.tool)} is already over")
                admission.refuse([call.id], refused, voids=False)
            elif call.caller_unknown:
                admission.admit(replace(call, program=live))
            elif call.tool == STAGE_INPUT and call.kind == "function" and is_program and call.program:
                self._run.decisions.append(
                    AnswerCall(call.id, dumps(self.stage.given.for_program(self.given)), "guard")
                )
            else:
                admission.admit(call)
        self.batch.start()

    # Programs in the sandbox

    def _respond_locally(self, calls: Calls, messages: list[Answer]) -> None:
        """Run the program that the model sent, in a call to `run_program` or as fenced text. Refuse any other call."""
        program = None
        for call in calls:
            try:
                if not isinstance(call, ToolCall) or call.tool != RUN_PROGRAM:
                    raise Refused(
                        "wrong-caller", f"tools may be called only from a program; send one to `{RUN_PROGRAM}`"
                    )
                if program:
                    raise Refused("protocol-error", "only the first program of a response runs")
                program = program_of(call)
            except Refused as refused:
                self.batch.admission.refuse([call.id or ""], refused, voids=False)
        if not calls and not self.accepted and (code := program_in("\n\n".join(each.text for each in messages))):
            program = ProgramCode(f"{TEXT_PROGRAM}{self.records.meter.spent.programs + 1}", code)
        if program:
            self.records.meter.spend_program()
            self._programs.begin(program, in_sandbox=True)
            self.accepted = None
            self._run_program(RunProgram(program.id, program.code))
        elif calls:
            self._use_repair()
            self._requests.upcoming = AskModel(force_program=not self.accepted, answer_only=bool(self.accepted))
        else:
            self._conclude(messages)

    def program_advanced(self, event: ProgramAdvanced) -> None:
        self._move(Trigger.PROGRAM_STOPPED)
        output = self._programs.stopped(event.output)
        if output is None:
            self._admit(self._in_namespaces(event.calls))
            return
        verdict = self._judge_program(output)
        if verdict.failure:
            raise StageOver("failed", "fallback", verdict.failure)
        if self._programs.is_pin and not self.accepted:
            self._give_up_pin(verdict.objections or [Refused("program-incomplete", "it only looked at the data")])
        elif verdict.objections:
            self._send_back(verdict.objections)
            self._answer_program_call()
        elif verdict.look:
            self._requests.upcoming = AskModel(feedback.looked(output.text), force_program=True)
            self._answer_program_call()
        elif self.stage.spec.answer and verdict.answer is None:
            self._requests.upcoming = AskModel(feedback.answer_for(verdict.output), answer_only=True)
            self._answer_program_call()
        else:
            self._pass(verdict.answer)

    def _in_namespaces(self, calls: list[ToolCall]) -> list[ToolCall]:
        """In the sandbox a tool's name alone identifies it."""
        tools = self.stage.contract.plan.tools
        if not self.stage.contract.plan.namespaces:
            return calls
        return [replace(call, namespace=tools[call.tool].namespace) if call.tool in tools else call for call in calls]

    def _answer_program_call(self) -> None:
        """If the program came in a call to `run_program`, what the model is told next is that call's result."""
        program, upcoming = self._programs.current, self._requests.upcoming
        if program and not self._programs.is_pin and not program.id.startswith(TEXT_PROGRAM):
            self._run.decisions.append(AnswerCall(program.id, upcoming.feedback or "", "guard"))
            self._requests.upcoming = replace(upcoming, feedback=None)

    def _give_up_pin(self, objections: list[Refused]) -> None:
        if self._entry.route == "pin-only":
            raise StageOver("rejected", "fallback")
        self._why_unpinned = f"{objections[0].code}: {objections[0].full}"
        self._run.decisions.append(Unpin(self._why_unpinned))

    # Outputs and answers

    def _judge_program(self, item: ProgramOutput) -> outputs.Verdict:
        if self._programs.in_sandbox and not item.complete:  # The sandbox has worded the error for the model.
            return self._take_verdict(outputs.Verdict([Refused("program-incomplete", f"{_DID_NOT_END}: {item.text}")]))
        if self.records.ledger.saw_only_the_past:
            return self._take_verdict(outputs.Verdict([Refused("program-incomplete", _SAW_ONLY_THE_PAST)]))
        return self._take_verdict(outputs.judge_program(self.stage, item, self.records.ledger.evidence))

    def _take_verdict(self, verdict: outputs.Verdict) -> outputs.Verdict:
        self._report(verdict.objections)
        self.accepted = None if verdict.objections or verdict.failure or verdict.look else verdict
        return verdict

    def _report(self, objections: list[Refused]) -> list[Refused]:
        for each in objections:
            self._run.report(each.code, each.full, each.rule, self.stage.name)
        return objections

    def _conclude(self, messages: list[Answer]) -> None:
        """Judge the model's final message. The stage passes, or the model is asked to repair its work."""
        text = "\n\n".join(message.text for message in messages)
        objections = []
        if not self.stage.is_program:
            verdict = outputs.judge_message(self.stage, text, self.records.ledger.evidence)
            objections = self._take_verdict(verdict).objections
        elif self._programs.live:
            objections = self._report([Refused("program-incomplete", "the model answered before its program ended")])
        elif not self.accepted:
            reason = Reason(HOSTED_RUNTIME_HINT, "") if self._may_lack_hosted_runtime else None
            objections = self._report([Refused("no-program", "the model answered without an accepted program", reason)])
        if self.accepted and self.accepted.answer is not None:
            self._pass(self.accepted.answer)
        elif objections := objections or self._answer_objections(text):
            self._send_back(objections)
        else:
            self._pass(text, messages)

    @property
    def _may_lack_hosted_runtime(self) -> bool:
        return not self._is_local and not self.records.meter.spent.programs

    def _answer_objections(self, text: str) -> list[Refused]:
        stages = (*self.unanswered, self)
        evidence = [(each.stage, each.records.ledger.evidence) for each in stages]
        found = [
            objection
            for each in stages
            for objection in each._report(answers.judge_answer(each.stage, text, each.records.ledger.evidence))
        ]
        return found + self._report(
            answers.judge_grounding(
                text, evidence, self.records.ledger.inherited, self._run.shown, is_watched=self.records.is_watched
            )
        )

    def _send_back(self, objections: list[Refused]) -> None:
        self._use_repair()
        ledger = self.records.ledger
        new_program = self.stage.is_program and not self.accepted
        problems = [f"{each.code}: {self._for_model(each)}" for each in objections]
        if new_program:  # The model has not seen what its program was told.
            problems += map(
                self._without_results, list(dict.fromkeys(ledger.evidence.refusals))[: feedback.MOST_PROBLEMS]
            )
        text = feedback.repair(problems, self._writes_note(ledger.writes), new_program=new_program)
        self._requests.upcoming = AskModel(text, new_program, answer_only=self._programs.in_sandbox and not new_program)
        if not self.stage.is_program:
            self.accepted = None
            ledger.begin_attempt(None)

    def _for_model(self, objection: Refused) -> str:
        if objection.code == "program-incomplete" or self.accepted:
            return objection.public
        return self._without_results(objection.public)

    def _without_results(self, text: str) -> str:
        """On the local runtime, no text from a tool's result reaches the model."""
        if not self._is_local:
            return text
        scope = self.records.ledger.evidence.scope()
        results = [row["result"] for tool in self.stage.uses for row in scope[f"calls.{tool}"]]
        return privacy.without_results(text, results, self._known_to_model())

    def _known_to_model(self) -> str:
        """The prompt, the stage's data, the model's own program, and the tools' errors, which are meant for it."""
        evidence, program = self.records.ledger.evidence, self._programs.current
        errors = [row["error"] for tool in self.stage.uses for row in evidence.failures(tool)]
        return "\n".join([self.stage.spec.prompt, program.code if program else "", dumps([self.given, errors])])

    def _writes_note(self, writes: Iterable[Entry]) -> str | None:
        if self._is_local:  # A program may have copied an argument from a result.
            known = self._known_to_model()
            writes = [replace(write, args=privacy.only_known(write.args, known)) for write in writes]
        return feedback.writes_note(writes, with_replies=not self._is_local)

    def _use_repair(self) -> None:
        if not self._repairs_left:
            raise StageOver("rejected", "fallback")
        self._repairs_left -= 1

    def _pass(self, text: str | None, messages: Sequence[Answer] = ()) -> None:
        self._move(Trigger.PASS)
        self.final_messages = messages
        for each in (*self.unanswered, self):
            each.enter_result(text, messages)

    def enter_result(self, text: str | None, messages: Sequence[Answer] = ()) -> None:
        verdict, program = self.accepted, self._programs.current
        assert verdict is not None
        self._run.passed[self.stage.name] = StageResult(
            output=verdict.output,
            answer=text if self.stage.delivers_message else verdict.answer,
            route=self._programs.route,
            citations=[citation for message in messages for citation in message.citations],
            fallback=self._why_unpinned,
            program=program.code if program else None,
        )
        self._run.decisions.append(
            Accept(self.stage.name, [*self.stage.ensure, *self.stage.answer_ensure], verdict.next)
        )
