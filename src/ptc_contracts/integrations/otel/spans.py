"""One run's updates as spans.

Updates can come late, since reads share a commit, so every time is the one on record and not the time of arrival.
An update's message may quote the run's data, and is used only if `content` is set.
"""

from __future__ import annotations

import time
from collections.abc import Sequence

import msgspec
from msgspec import Struct
from msgspec.structs import replace
from opentelemetry import context, trace
from opentelemetry.metrics import Histogram
from opentelemetry.trace import Span, SpanKind, StatusCode, Tracer

from ... import events
from ...loop.loop import Call, Loop
from ...loop.timeline import Update
from ...providers import provider_of
from ...util import jsondata
from ...util.jsondata import Json
from .meters import TOKENS, Meters


class _OpenSpan(Struct):
    span: Span
    began: float
    labels: Json
    """The attributes that also label its metrics."""
    timer: Histogram | None


class Spans:
    def __init__(self, tracer: Tracer, meters: Meters, content: bool, loop: Loop, past: Sequence[Update]) -> None:
        self._tracer, self._meters, self._shows_content, self._loop = tracer, meters, content, loop
        self._name = loop.contract.plan.name
        self._run: _OpenSpan | None = None
        self._stage: _OpenSpan | None = None
        self._program: _OpenSpan | None = None
        self._request: _OpenSpan | None = None
        self._calls: dict[tuple[str, int], _OpenSpan] = {}
        self._attempts: dict[str, int] = {}
        self._last_violation = "failure"
        """What a stage or run that does not pass is blamed on. A program's own report of failure is no violation."""
        self._past = {each.kind: each for each in past if each.kind in ("started", "stage")}
        marks = [each for each in past if each.kind in ("stage", "program", "output")]
        self._paused_program = marks[-1] if marks and marks[-1].kind == "program" else None

    def update(self, update: Update) -> None:
        if self._run is None and self._past:
            self._reopen(update.at)
        if act := getattr(self, f"_on_{update.kind}", None):
            act(update)

    def before(self, call: Call) -> None:
        opened = self._call(call.id, call.name, call.attempt, time.time() + call.delay)
        context.attach(trace.set_span_in_context(opened.span))

    def close(self, error: BaseException | None) -> None:
        if self._run is None:
            return
        now, status = time.time(), self._loop.status or ("error" if isinstance(error, Exception) else "interrupted")
        blamed = {"failed": self._last_violation, "rejected": self._last_violation, "error": type(error).__name__}
        self._end_stage(now, blamed.get(status))
        self._run.span.set_attribute("ptc.run.status", status)
        self._end(self._run, now, blamed.get(status))
        self._meters.runs.add(1, {"ptc.contract": self._name, "ptc.run.status": status})

    # Opening and ending

    def _open(
        self, name: str, parent: _OpenSpan | None, at: float, labels: Json, timer: Histogram | None = None
    ) -> _OpenSpan:
        within = trace.set_span_in_context(parent.span) if parent else None
        kind = SpanKind.CLIENT if "gen_ai.provider.name" in labels else SpanKind.INTERNAL
        return _OpenSpan(
            self._tracer.start_span(name, within, kind, labels, start_time=_nanoseconds(at)), at, labels, timer
        )

    def _end(self, opened: _OpenSpan | None, at: float, error: str | None = None) -> None:
        if opened is None:
            return
        at, failed = max(at, opened.began), {"error.type": error} if error else {}
        if error:
            opened.span.set_attributes(failed)
            opened.span.set_status(StatusCode.ERROR)
        opened.span.end(_nanoseconds(at))
        if opened.timer:
            opened.timer.record(at - opened.began, opened.labels | failed)

    def _end_stage(self, at: float, error: str | None) -> None:
        for abandoned in (*self._calls.values(), *filter(None, [self._request])):
            self._end(abandoned, at, "abandoned")
        self._end(self._program, at)
        self._end(self._stage, at, error)
        self._stage = self._program = self._request = None
        self._calls.clear()

    def _reopen(self, at: float) -> None:
        """A resumed run gets new spans for all that was open. `ptc.run.id` ties them to the earlier ones."""
        self._on_started(replace(self._past["started"], at=at))
        for update in filter(None, (self._past.get("stage"), self._paused_program)):
            self.update(replace(update, at=at))

    def _content(self, values: Json) -> Json:
        if not self._shows_content:
            return {}
        return {name: jsondata.as_text(value) for name, value in values.items()}

    def _message(self, update: Update) -> Json:
        """A violation may quote a hosted tool's error, which has not been redacted as a handler's has."""
        return {"ptc.message": self._loop.censor(update.message)} if self._shows_content else {}

    def _event(self, name: str, update: Update, attributes: Json) -> None:
        if within := self._stage or self._run:
            attributes = attributes | self._message(update)
            within.span.add_event(name, attributes, _nanoseconds(update.at))

    # The run and its stages

    def _on_started(self, update: Update) -> None:
        labels = {"gen_ai.operation.name": "invoke_workflow", "gen_ai.agent.name": self._name}
        self._run = self._open(f"invoke_workflow {self._name}", None, update.at, labels)
        self._run.span.set_attributes({"ptc.run.id": update.data["run_id"], "ptc.run.resumed": bool(self._past)})

    def _on_stage(self, update: Update) -> None:
        self._end_stage(update.at, None)
        labels = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": update.stage, **self._place(update)}
        self._stage = self._open(f"invoke_agent {update.stage}", self._run, update.at, labels, self._meters.stage_time)
        self._last_violation = "failure"

    def _on_answer(self, update: Update) -> None:
        if self._stage:
            passed = update.data["result"]
            shown = self._content({f"ptc.{name}": passed[name] for name in ("output", "answer") if passed[name]})
            self._stage.span.set_attributes({"ptc.route": passed["route"], **shown})

    def _on_ended(self, update: Update) -> None:
        self._end_stage(update.at, None if update.data["passed"] else self._last_violation)

    def _place(self, update: Update) -> Json:
        return {"ptc.contract": self._name, "ptc.stage": update.stage}

    # Requests and programs

    def _on_request(self, update: Update) -> None:
        if self._request:  # The request was asked for again before it was sent.
            return
        model = self._loop.setup.requests[update.stage]["model"]
        provider = provider_of(self._loop.contract.stages[update.stage]).name
        labels = {"gen_ai.operation.name": "chat", "gen_ai.provider.name": provider, "gen_ai.request.model": model}
        began = update.at + update.data["delay"]
        self._request = self._open(f"chat {model}", self._stage, began, labels, self._meters.request_time)

    def _on_response(self, update: Update) -> None:
        request, self._request, used = self._request, None, update.data["usage"]
        if request is None:
            return
        request.labels |= _known({"gen_ai.response.model": used["model"]})
        found: Json = {"gen_ai.response.id": update.data["id"], "ptc.cost": used["cost"]}
        request.labels |= {"ptc.simulated": True} if used["simulated"] else {}
        for ours, theirs in TOKENS.items() if used["reported"] else ():
            found[f"gen_ai.usage.{theirs}"] = used[ours]
            self._meters.tokens[ours].add(used[ours], request.labels | {"gen_ai.token.modality": "unknown"})
        request.span.set_attributes(request.labels | _known(found))
        self._end(request, update.at)

    def _on_program(self, update: Update) -> None:
        self._end(self._program, update.at, "abandoned")
        is_pinned = update.data["id"] == events.PIN
        labels = {"ptc.program.id": update.data["id"], "ptc.program.pinned": is_pinned}
        code = {} if is_pinned else self._content({"ptc.program.code": update.message})
        self._program = self._open("program", self._stage, update.at, labels | code)

    def _on_output(self, update: Update) -> None:
        if self._program and self._program.labels["ptc.program.id"] == update.data["id"]:
            self._end(self._program, update.at, None if update.data["complete"] else "program-incomplete")
            self._program = None

    # Calls

    def _call(self, id: str, tool: str, attempt: int, at: float) -> _OpenSpan:
        """A call's span, opened by whichever comes first: the start of its handler, or its update."""
        if (id, attempt) not in self._calls:
            labels = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": tool, "gen_ai.tool.type": "function"}
            parent = self._program or self._stage
            opened = self._open(f"execute_tool {tool}", parent, at, labels, self._meters.call_time)
            effect = self._loop.contract.tools[tool].spec.effect
            opened.span.set_attributes({"gen_ai.tool.call.id": id, "ptc.call.attempt": attempt, "ptc.effect": effect})
            self._calls[id, attempt] = opened
        return self._calls[id, attempt]

    def _on_call(self, update: Update) -> None:
        data = update.data
        self._attempts[data["id"]] = data["attempt"]
        opened = self._call(data["id"], data["tool"], data["attempt"], update.at + data["delay"])
        opened.span.set_attributes(self._content({"gen_ai.tool.call.arguments": data["args"]}))

    _on_retry = _on_call

    def _settled(self, id: str) -> _OpenSpan | None:
        return self._calls.pop((id, self._attempts.pop(id, 0)), None)

    def _on_result(self, update: Update) -> None:
        if opened := self._settled(update.data["id"]):
            opened.span.set_attributes(self._content({"gen_ai.tool.call.result": update.data["result"]}))
            self._end(opened, update.at)

    def _on_error(self, update: Update) -> None:
        if "id" in update.data:
            opened = self._settled(update.data["id"])
        else:
            opened, self._request = self._request, None
        if opened:
            opened.span.set_attributes(self._message(update))
            self._end(opened, update.at, update.data["code"])

    def _on_hosted(self, update: Update) -> None:
        """The provider does not say when it ran the call, so the span has no length."""
        call = msgspec.convert(update.data["call"], events.ToolCall)
        use = self._loop.contract.stages[update.stage].use_of(call)
        if use is None:  # A violation follows.
            return
        labels = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": use.tool.name,
            "gen_ai.tool.type": "extension",
        }
        labels |= {"gen_ai.tool.call.id": call.id, "ptc.effect": use.tool.spec.effect}
        labels |= self._content(
            {"gen_ai.tool.call.arguments": call.arguments, "gen_ai.tool.call.result": update.data["result"]}
        )
        opened = self._open(f"execute_tool {use.tool.name}", self._program or self._stage, update.at, labels)
        self._end(opened, update.at, "tool-error" if update.data["failed"] else None)

    # Verdicts and people

    def _on_violation(self, update: Update) -> None:
        violation = update.data["violation"]
        self._last_violation = violation["code"]
        labels = self._place(update) | {"ptc.violation.code": violation["code"]}
        labels |= _known({"ptc.stage": violation["stage"], "ptc.violation.rule": violation["rule"]})
        self._event("ptc.violation", update, labels)
        self._meters.violations.add(1, labels)

    def _on_unpinned(self, update: Update) -> None:
        labels = self._place(update) | {"ptc.violation.code": update.data["code"]}
        self._end(self._program, update.at, update.data["code"])
        self._program = None
        self._event("ptc.pin.fallback", update, labels)
        self._meters.fallbacks.add(1, labels)

    def _on_repair(self, update: Update) -> None:
        self._event("ptc.repair", update, {})

    def _on_approval(self, update: Update) -> None:
        approval = update.data["approval"]
        self._event("ptc.approval", update, {"ptc.id": approval["id"], "gen_ai.tool.name": approval["tool"]})

    def _on_decision(self, update: Update) -> None:
        decision = update.data.get("outcome") or ("approved" if update.data["granted"] else "denied")
        self._event("ptc.decision", update, {"ptc.id": update.data["id"], "ptc.decision": decision})


def _known(attributes: Json) -> Json:
    return {name: value for name, value in attributes.items() if value is not None}


def _nanoseconds(seconds: float) -> int:
    return int(seconds * 1e9)
