"""One stage, from its first request to its result. A response is judged whole, before any of its calls may run."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from ..errors import UsageError
from ..events import (
    PIN,
    TEXT_PROGRAM,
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
from ..plan.checked import CheckedStage
from ..plan.model import STAGE_INPUT
from ..util.jsondata import dumps, show
from . import feedback, outcomes, phases, search
from .batch import Batch
from .calls import Refused
from .history import StageHistory
from .hosted import HostedCalls
from .judgement import Judgement
from .outputs import Verdict
from .phases import Phase, Trigger
from .programs import Programs
from .records import StageRecords
from .repairs import Repairs
from .requests import Requests
from .state import RunState, StageOver

Calls = list[ToolCall | ToolSearch]


class StageRun:
    """Owns the stage's phase, and passes each event to the part that owns its subject."""

    def __init__(self, stage: CheckedStage, run: RunState, history: StageHistory, *, is_watched: bool) -> None:
        self.stage, self._run = stage, run
        self.records = StageRecords(stage, run, history, is_watched=is_watched)
        self.batch = Batch(self.records)
        self.hosted = HostedCalls(self.records)
        self._programs = Programs(self.records)
        self._requests = Requests(self.records)
        self._repairs = Repairs(self.records, self._programs)
        self.judgement = Judgement(self.records, self._programs)
        self.phase = Phase.CHOOSING
        self._held: ModelResponded | None = None
        """In the phase `HELD`, the response that waits."""
        self._entry = StageEntered(stage.name)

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
        if self.judgement.template_text is not None:
            self._pass(None)
            return
        self.records.meter.check_time()
        if self._programs.in_sandbox and (program := self._programs.live):
            self._run_program(RunProgram(program))
        else:
            self._ask(self._next_request())

    def _next_request(self) -> AskModel:
        is_first, request = not self._requests.has_asked, self._requests.new()
        if not is_first:
            return request
        follows_pin = self._programs.why_unpinned is not None
        note = self._repairs.takeover_note(begins_again=self._entry.again, follows_pin=follows_pin)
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
            self._ask_for_repair(verdict.objections)
        elif self.records.is_local:
            self._respond_locally(calls, messages)
            return
        elif verdict and self.stage.computed and self.judgement.needs_model_to_answer and not self.records.is_watched:
            self._ask_for_answer(verdict)  # The program's own output does not show the computed fields.
        elif messages and not calls:
            self._conclude(messages)
        if calls:
            self._admit(calls)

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
            ran_out = "length" in event.cut_off or "tokens" in event.cut_off
            fix = "; raise `request.max_output_tokens`, or the server's context size" if ran_out else ""
            raise run.failure("response-incomplete", f"the response was cut off: {event.cut_off}{fix}", "fallback")

    def _read_items(self, event: ModelResponded) -> tuple[Calls, list[Answer], Verdict | None]:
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
                self.judgement.accepted, verdict, messages = None, None, []
            elif isinstance(item, ProgramOutput) and programs.current and item.program == programs.current.id:
                unfinished = [call for call in calls if isinstance(call, ToolCall) and call.program == item.program]
                self.records.ledger.evidence.refusals += [f"it did not wait for `{call.tool}`" for call in unfinished]
                verdict, messages = self.judgement.judge_program(item), []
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
                    AnswerCall(call.id, dumps(self.stage.given.for_program(self.records.given)), "guard")
                )
            else:
                admission.admit(call)
        self.batch.start()

    # Programs in the sandbox

    def _respond_locally(self, calls: Calls, messages: list[Answer]) -> None:
        """Run the program that the model sent, in a call to `run_program` or as fenced text. Refuse any other call."""
        program, refused = self._programs.sent_locally(calls)
        for id, why in refused:
            self.batch.admission.refuse([id], why, voids=False)
        has_output = self.judgement.accepted is not None
        if not calls and not has_output:
            program = self._programs.written_as_text(messages)
        if program:
            self.records.meter.spend_program()
            self._programs.begin(program, in_sandbox=True)
            self.judgement.accepted = None
            self._run_program(RunProgram(program.id, program.code))
        elif calls:
            self._repairs.use_one()
            self._requests.upcoming = AskModel(force_program=not has_output, answer_only=has_output)
        else:
            self._conclude(messages)

    def program_advanced(self, event: ProgramAdvanced) -> None:
        self._move(Trigger.PROGRAM_STOPPED)
        output = self._programs.stopped(event.output)
        if output is None:
            self._admit(self._programs.in_namespaces(event.calls))
            return
        verdict = self.judgement.judge_program(output)
        if verdict.failure:
            raise StageOver("failed", "fallback", verdict.failure)
        if self._programs.is_pin and not self.judgement.accepted:
            self._give_up_pin(verdict.objections or [Refused("program-incomplete", "it only looked at the data")])
        elif verdict.objections:
            self._ask_for_repair(verdict.objections)
            self._answer_program_call()
        elif verdict.look:
            self._requests.upcoming = AskModel(feedback.looked(output.text), force_program=True)
            self._answer_program_call()
        elif self.judgement.needs_model_to_answer:
            self._ask_for_answer(verdict)
            self._answer_program_call()
        else:
            self._pass(None)

    def _answer_program_call(self) -> None:
        """If the program came in a call to `run_program`, what the model is told next is that call's result."""
        program, upcoming = self._programs.current, self._requests.upcoming
        if program and not self._programs.is_pin and not program.id.startswith(TEXT_PROGRAM):
            self._run.decisions.append(AnswerCall(program.id, upcoming.feedback or "", "guard"))
            self._requests.upcoming = replace(upcoming, feedback=None)

    def _give_up_pin(self, objections: list[Refused]) -> None:
        if self._entry.route == "pin-only":
            raise StageOver("rejected", "fallback")
        self._programs.why_unpinned = f"{objections[0].code}: {objections[0].full}"
        self._run.decisions.append(Unpin(self._programs.why_unpinned))

    # Final messages

    def _conclude(self, messages: list[Answer]) -> None:
        """Judge the model's final message. The stage passes, or the model is asked to repair its work."""
        text = "\n\n".join(message.text for message in messages)
        if objections := self.judgement.judge_final_message(text):
            self._ask_for_repair(objections)
        elif self.judgement.template_text is None:
            self._pass(text, messages)

    def _ask_for_repair(self, objections: list[Refused]) -> None:
        new_program = self.stage.is_program and not self.judgement.accepted
        self._requests.upcoming = self._repairs.request(objections, new_program=new_program)
        if not self.stage.is_program:
            self.judgement.accepted = None
            self.records.ledger.begin_attempt(None)

    def _ask_for_answer(self, verdict: Verdict) -> None:
        self._requests.upcoming = AskModel(feedback.answer_for(verdict.output), answer_only=True)

    def _pass(self, text: str | None, messages: Sequence[Answer] = ()) -> None:
        self._move(Trigger.PASS)
        self.judgement.enter_result(text, messages)
