"""One stage's conversation. A response is judged whole, before any of its calls may run."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from ..errors import UsageError
from ..events import (
    PIN,
    Accept,
    Answer,
    AnswerCall,
    AskModel,
    HostedCall,
    Item,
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
    WriteResolved,
)
from ..plan.checked import CheckedStage
from ..plan.model import STAGE_INPUT
from ..result import Route, StageResult
from ..util.jsondata import dumps, show
from . import feedback, outputs, search
from .batch import Batch
from .budget import Meter
from .calls import CallJudge, Refused
from .hosted import Hosted
from .ledger import Entry, Ledger
from .pin import Pin
from .state import RunState, StageOver

_API_DELAYS = (0.5, 1.0, 2.0, 4.0)
_LONGEST_WAIT = 120.0


class StageRun:
    def __init__(
        self, stage: CheckedStage, run: RunState, owed: Sequence[StageRun], inherited: Sequence[Entry]
    ) -> None:
        """`owed` are earlier stages that handed off before their answer, which this stage's must therefore cover."""
        self.stage, self._run, self.owed = stage, run, owed
        self.given = {"input": run.input, "stages": {name: run.outputs[name] for name in stage.earlier}}
        base = {"input": run.input, "context": run.context}
        base |= {f"stages.{name}": run.outputs[name] for name in stage.earlier}
        self.ledger = Ledger(base, stage.uses, inherited)
        self.meter = Meter(stage.spec.budget, run)
        self._judge = CallJudge(stage, run, self.ledger)
        self.batch = self._new_batch()
        self._hosted = Hosted(stage, run, self.ledger, self._judge, self.meter)
        self._unjudged: ModelResponded | None = None
        """A response that waits for the outcome of a hosted write."""
        self.accepted: outputs.Verdict | None = None
        self.passed = False
        self.said: Sequence[Answer] = ()
        """The messages that passed as its answer."""
        self.asking: AskModel | None = None
        """The request whose response is awaited."""
        self._next = AskModel()
        self._repairs = stage.spec.repairs
        self._api_failures = 0
        self._ids: set[str] = set()
        self._open_programs: set[str] = set()
        self._program: str | None = None
        self._pin: Pin | None = None

    def _new_batch(self) -> Batch:
        return Batch(self.stage, self._run, self.ledger, self._judge, self.meter)

    # Requests

    def begin(self, event: StageEntered, note: str | None) -> None:
        self._next = AskModel(note, self.stage.is_program)
        if event.route != "model":
            self._pin = Pin(self.stage.spec.budget, self._run, has_model=event.route == "pin")
            self._program = PIN
            self._open_programs.add(PIN)
        self.ask_when_ready()

    def ask_when_ready(self) -> None:
        if self.batch.done and not self.asking and not self.passed:
            self.meter.check_time()
            if self._pin and PIN in self._open_programs:
                self._pin.go_on()
                return
            self.meter.need_request()
            self._ask(self._next)
            self._next = AskModel()

    def _ask(self, request: AskModel) -> None:
        self.asking, self._hosted.request_may_have_run = request, True
        self._run.decisions.append(request)

    def request_failed(self, event: RequestFailed, asked: AskModel) -> None:
        self._hosted.check_resend(self.batch, event)
        failures, self._api_failures = self._api_failures, self._api_failures + 1
        if event.kind == "transient" and failures < len(_API_DELAYS):
            delay = _API_DELAYS[failures] if event.retry_after is None else event.retry_after
            if delay <= min(_LONGEST_WAIT, self.meter.seconds_left):
                self._ask(replace(asked, feedback=None, delay=delay))
                return
        raise self._run.failure("api-error", event.message, "fallback" if event.kind == "incurable" else "resume")

    @property
    def request_may_write(self) -> bool:
        return self._hosted.may_write(self.batch)

    def resume(self) -> None:
        self._api_failures = 0
        if self._unjudged:
            self._judge_response(self._unjudged)
        elif self.asking:
            self._hosted.check_resend(self.batch, None)
            self._ask(replace(self.asking, feedback=None, delay=0.0))
        elif self._pin and self._pin.computing:
            self._run.decisions.append(RunProgram())
        else:
            self.batch.resume()

    def resolve(self, event: WriteResolved) -> None:
        if self._unjudged and event.outcome == "retry":
            raise UsageError("the provider has already tried this write; resolve it as `done` or `failed`")
        self.batch.resolve(event)
        if self._unjudged or self.asking:
            self._hosted.request_may_have_run = False
            self.resume()

    # The pinned program

    def advance(self, event: ProgramAdvanced) -> None:
        pin = self._pin
        if pin is None or not pin.computing:
            raise UsageError("no pinned program is running")
        ending = pin.paused() or event.output
        if ending is None:
            self._admit([*event.calls])
            return
        self._open_programs.remove(PIN)
        verdict = self._judge_program(ending)
        if verdict.failure:
            raise StageOver("failed", "fallback", verdict.failure)
        if verdict.objections:
            pin.give_up(verdict.objections)
            self._next = AskModel(feedback.after_pin(self._next.feedback, self.ledger.writes.values()), True)
        elif self.stage.spec.answer:
            self._next = AskModel(feedback.answer_for(verdict.output), answer_only=True)
        else:
            self.record(None)

    # Responses

    def respond(self, event: ModelResponded) -> None:
        self.asking, self._api_failures = None, 0
        self.meter.spend_response(event.usage)
        self._hosted.record(event.items, self.batch)
        self._judge_response(event)

    def _judge_response(self, event: ModelResponded) -> None:
        self._unjudged = event
        if write := self.batch.granted_write:
            raise self.batch.unknown(write, "the response holds no result for it")
        self._unjudged = None
        self._check_whole(event)
        calls: list[ToolCall | ToolSearch] = []
        answers: list[Answer] = []
        verdict: outputs.Verdict | None = None
        for item in event.items:
            self._check_protocol(item)
            if isinstance(item, ToolCall) or (isinstance(item, ToolSearch) and item.id):
                calls.append(item)
            elif isinstance(item, Answer):
                answers.append(item)
            elif isinstance(item, HostedCall):
                self._hosted.count(item, self._live)
            elif isinstance(item, ProgramCode) and self.stage.is_program:
                self.ledger.begin_program()
                self._program, self.accepted, verdict, answers = item.id, None, None, []
            elif isinstance(item, ProgramOutput) and item.program == self._program:
                self.ledger.evidence.refused += sum(
                    isinstance(c, ToolCall) and c.program == item.program for c in calls
                )
                verdict, answers = self._judge_program(item), []
        if verdict and verdict.failure:
            raise StageOver("failed", "fallback", verdict.failure)
        if verdict and verdict.objections:
            self._send_back(verdict.objections, new_program=True)
        elif answers and not calls:
            self._conclude(answers)
        if calls:
            self._admit(calls)

    def _check_whole(self, event: ModelResponded) -> None:
        run = self._run
        self.meter.check_response(event.usage)
        self.meter.check_time()
        if event.malformed:
            raise run.breach("protocol-error", event.malformed)
        for item in event.items:
            if isinstance(item, ToolSearch) and not self.stage.contract.has_deferred:
                raise run.breach("tool-not-allowed", "the response holds a tool search, and no tool is deferred")
            if isinstance(item, ModelRefusal):
                raise run.failure("model-refusal", f"the model refused: {show(item.text)}", "fallback")
        if event.cut_off:
            raise run.failure("response-incomplete", f"the response was cut off: {event.cut_off}", "fallback")

    def _check_protocol(self, item: Item) -> None:
        if isinstance(item, (ToolCall, ProgramCode, ToolSearch)) and item.id is not None:
            if not item.id or item.id in self._ids:
                raise self._run.breach("protocol-error", f"the id {show(item.id)} is empty or is used twice")
            self._ids.add(item.id)
        if isinstance(item, ProgramCode):
            self.meter.spend_program()
            self._open_programs.add(item.id)
        elif isinstance(item, (ToolCall, ProgramOutput)) and item.program is not None:
            if item.program not in self._open_programs:
                what = "a call" if isinstance(item, ToolCall) else "an output"
                message = f"{what} comes from the program {show(item.program)}, which is not running"
                raise self._run.breach("protocol-error", message)
            if isinstance(item, ProgramOutput):
                self._open_programs.remove(item.program)

    @property
    def _live(self) -> str | None:
        return self._program if self._program in self._open_programs else None

    def _admit(self, calls: list[ToolCall | ToolSearch]) -> None:
        self.meter.need_request()  # Calls whose results could not be sent must not run.
        self.batch = self._new_batch()
        admitted, live, is_program = self.batch.admitted, self._live, self.stage.is_program
        for call in calls:
            if isinstance(call, ToolSearch):
                tools = search.offer(self.stage, self.ledger.evidence.scope(), call.query)
                self._run.decisions.append(OfferTools(call.id or "", tools))
            elif is_program and call.program not in (live, None):
                refused = Refused("protocol-error", f"the program that called {show(call.tool)} is already over")
                admitted.refuse([call.id], refused, taints=False)
            elif call.caller_unknown:
                admitted.admit(replace(call, program=live))
            elif call.tool == STAGE_INPUT and call.kind == "function" and is_program and call.program:
                self._run.decisions.append(
                    AnswerCall(call.id, dumps(self.stage.given.for_program(self.given)), "guard")
                )
            else:
                admitted.admit(call)
        self.batch.start()

    # Outputs and answers

    def _judge_program(self, item: ProgramOutput) -> outputs.Verdict:
        return self._entered(outputs.judge_program(self.stage, item, self.ledger.evidence))

    def _entered(self, verdict: outputs.Verdict) -> outputs.Verdict:
        self._report(verdict.objections)
        if not verdict.objections and not verdict.failure:
            self.accepted = verdict
            self._run.decisions.append(Accept(self.stage.name, list(self.stage.ensure), verdict.next))
        return verdict

    def _report(self, objections: list[Refused]) -> list[Refused]:
        for each in objections:
            self._run.report(each.code, each.full, each.rule, self.stage.name)
        return objections

    def _conclude(self, answers: list[Answer]) -> None:
        text = "\n\n".join(answer.text for answer in answers)
        objections = []
        if not self.stage.is_program:
            self.accepted = None
            objections = self._entered(outputs.judge_message(self.stage, text, self.ledger.evidence)).objections
        elif self._program in self._open_programs:
            objections = self._report([Refused("program-incomplete", "the model answered before its program ended")])
        elif not self.accepted:
            objections = self._report([Refused("no-program", "the model answered without an accepted program")])
        if self.accepted:
            objections = [each for stage in (*self.owed, self) for each in stage._report(stage.answer_objections(text))]
        if objections:
            self._send_back(objections, new_program=self.stage.is_program and not self.accepted)
            return
        for stage in (*self.owed, self):
            stage.record(text, answers)

    def answer_objections(self, text: str) -> list[Refused]:
        return outputs.judge_answer(self.stage, text, self.ledger.evidence)

    def record(self, text: str | None, answers: Sequence[Answer] = ()) -> None:
        spec = self.stage.spec
        is_prose = self.stage.is_program or spec.output is None or spec.answer is not None
        output = self.accepted.output if self.accepted else None
        citations = [citation for answer in answers for citation in answer.citations]
        route: Route = "pinned" if self._pin and self._program == PIN else spec.mode
        fallback = self._pin.fallback if self._pin else None
        self._run.passed[self.stage.name] = StageResult(output, text if is_prose else None, route, citations, fallback)
        self.passed, self.said = True, answers

    def _send_back(self, objections: list[Refused], *, new_program: bool) -> None:
        if not self._repairs:
            raise StageOver("rejected", "fallback")
        self._repairs -= 1
        text = feedback.repair(objections, self.ledger.writes.values(), new_program=new_program)
        self._next = AskModel(text, new_program, answer_only=self._program == PIN and not new_program)

    def pass_in_silence(self) -> str | None:
        """Judge a stage in which nothing was said or done, and give the stage that follows it."""
        verdict = outputs.judge_message(self.stage, "", self.ledger.evidence)
        if self._report(verdict.objections):
            raise StageOver("rejected", "stop")
        return verdict.next
