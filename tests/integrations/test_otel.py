import asyncio
import time
from collections import Counter

import openai
import pytest
from integrations.hosted_tools import HOSTED, hosted_model
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import ptc_contracts as ptc
from ptc_contracts.integrations import otel
from ptc_contracts.runner.following import subscribers
from ptc_contracts.testing.server import Reply

from support import (
    HANDLERS,
    IDS,
    charge,
    contract,
    emitted,
    honest,
    lookups,
    message,
    pay,
    raises,
    serving,
    shop,
    total,
)

RUN, STAGE, CHAT, PRICE = "invoke_workflow test", "invoke_agent total", "chat gpt-5.6-terra", "execute_tool price"


class Collected:
    def __init__(self):
        self._spans, self._metrics, traces = InMemorySpanExporter(), InMemoryMetricReader(), TracerProvider()
        traces.add_span_processor(SimpleSpanProcessor(self._spans))
        self.providers = {"tracer_provider": traces, "meter_provider": MeterProvider([self._metrics])}
        self.tracer = traces.get_tracer("application")

    def spans(self, name=None):
        return [span for span in self._spans.get_finished_spans() if name in (None, span.name)]

    def parent(self, span):
        """Raises if the parent was never ended."""
        return span.parent and {each.context.span_id: each for each in self.spans()}[span.parent.span_id]

    def tree(self):
        return Counter((span.parent and self.parent(span).name, span.name) for span in self.spans())

    def points(self, name):
        metrics = self._metrics.get_metrics_data().resource_metrics[0].scope_metrics[0].metrics
        return [point for metric in metrics if metric.name == name for point in metric.data.data_points]

    def text(self):
        return "".join(span.to_json() for span in self.spans()) + self._metrics.get_metrics_data().to_json()


@pytest.fixture
def seen():
    collected = Collected()
    otel.instrument(**collected.providers)
    yield collected
    otel.uninstrument()


def run(turns, contract=None, handlers=HANDLERS, input=IDS, **options):
    with serving(*turns) as api:
        return ptc.run(contract or shop(total()), input, handlers=handlers, client=api.client(), **options)


def test_a_run_is_a_tree_under_the_callers_span(seen):
    with seen.tracer.start_as_current_span("request"):
        result = run(honest())
    wanted = {(None, "request"): 1, ("request", RUN): 1, (RUN, STAGE): 1, (STAGE, CHAT): 2, (STAGE, "program"): 1}
    assert seen.tree() == wanted | {("program", PRICE): 2}
    for span in seen.spans():
        if parent := seen.parent(span):
            assert parent.start_time <= span.start_time <= span.end_time <= parent.end_time
    assert seen.spans(RUN)[0].attributes["ptc.run.id"] == result.run_id
    chat = seen.spans(CHAT)[0]
    assert (chat.kind.name, chat.attributes["gen_ai.usage.input_tokens"]) == ("CLIENT", 100)
    assert [point.value for point in seen.points("gen_ai.client.inference.usage.output_tokens")] == [20]
    assert [point.count for point in seen.points("gen_ai.execute_tool.duration")] == [2]


@pytest.mark.parametrize("is_async", [False, True])
def test_a_handlers_own_spans_nest_under_its_call_and_times_are_true(seen, is_async):
    def price(id):
        with seen.tracer.start_as_current_span("query"):
            time.sleep(0.01)
        return {"cents": 100}

    async def async_price(id):
        return price(id)

    run(honest(), shop(total(more="concurrency: 1")), {"price": async_price if is_async else price})
    queries, (first, second) = seen.spans("query"), seen.spans(PRICE)
    assert [seen.parent(query) for query in queries] == [first, second]
    marks = [first.start_time, queries[0].start_time, queries[0].end_time, first.end_time, second.start_time]
    assert marks == sorted(marks)


def test_each_attempt_has_its_span_without_the_wait_before_it(seen):
    failures = [ConnectionError()]

    def price(id):
        if id == "a" and failures:
            raise failures.pop()
        return {"cents": 100}

    busy = Reply({"error": {"message": "Busy."}}, 503, {"retry-after-ms": "100"})
    run([busy, *honest()], handlers={"price": price})
    failed, retried, _ = seen.spans(CHAT)
    assert (failed.attributes["error.type"], retried.status.is_ok) == ("api-error", True)
    assert retried.start_time - failed.end_time > 0.099e9
    attempts = [(span.attributes["ptc.call.attempt"], span.attributes.get("error.type")) for span in seen.spans(PRICE)]
    assert Counter(attempts) == {(1, "unavailable"): 1, (1, None): 1, (2, None): 1}


def test_violations_are_events_and_are_counted(seen):
    run([lookups("a", "b"), [emitted({"cents": 1})], lookups("a", "b", by="p2"), [emitted({"cents": 2}, "p2")]])
    [stage], [whole], [counted] = seen.spans(STAGE), seen.spans(RUN), seen.points("ptc.violations")
    assert [event.name for event in stage.events] == ["ptc.violation", "ptc.repair", "ptc.violation"]
    assert (counted.value, counted.attributes["ptc.violation.rule"]) == (2, "adds_up")
    assert (whole.attributes["ptc.run.status"], whole.attributes["error.type"]) == ("rejected", "rule-failed")
    assert not stage.status.is_ok


@pytest.mark.parametrize("content", [False, True])
def test_the_runs_data_is_left_out_unless_asked_for(seen, content):
    otel.instrument(**seen.providers, content=content)
    contract = shop(total("tolerate: 1", "handoff: [{to: pay}]") + pay("approval: always"))
    handlers = HANDLERS | {"price": lambda id: raises(OSError("SECRET1"))() if id == "b" else {"cents": 7654321987}}
    turns = [
        lookups("SECRET2", "b"),
        [emitted({"cents": 9876543219})],
        lookups("SECRET2", "b", by="p2"),
        [emitted({"cents": 7654321987}, "p2"), message("A confidential answer.")],
        [charge("SECRET4")],
        [message("Done.")],
    ]
    result = run(turns, contract, handlers, {"ids": ["SECRET2", "b"]}, approve=lambda _: ptc.Decided(True, "SECRET5"))
    assert (result.status, len(seen.spans(RUN))) == ("completed", 1)
    private = [*(f"SECRET{n}" for n in "1245"), "confidential", "7654321987", "9876543219", "/* scripted */"]
    assert [each for each in private if each in seen.text()] == (private if content else [])


def test_a_paused_run_ends_its_spans_and_a_resume_opens_new_ones(seen):
    contract = shop(total().replace("    output:", "      charge: {in_program: true, approval: always}\n    output:"))
    with serving([*lookups("a", "b"), charge("a", by="p1")], honest()[1]) as api:
        paused = ptc.run(contract, IDS, handlers=HANDLERS, client=api.client())
        assert len(seen.spans("program")) == 1
        ptc.resume(paused, approved=paused.approvals, handlers=HANDLERS, client=api.client())
    said = [
        [span.attributes[f"ptc.run.{name}"] for name in ("id", "status", "resumed")] + [span.status.is_ok]
        for span in seen.spans(RUN)
    ]
    assert said == [[paused.run_id, "awaiting_approval", False, True], [paused.run_id, "completed", True, True]]
    assert seen.parent(seen.spans("execute_tool charge")[0]) == seen.spans("program")[1]
    assert [[event.name for event in span.events] for span in seen.spans(STAGE)] == [["ptc.approval"], ["ptc.decision"]]
    assert (len(seen.spans(PRICE)), len(seen.spans(CHAT))) == (2, 2)


def test_a_cancelled_run_leaves_no_span_open(seen):
    async def cancel(api):
        async def price(id):
            task.cancel()
            await asyncio.sleep(60)

        client = api.client(openai.AsyncOpenAI)
        task = asyncio.create_task(ptc.arun(shop(total()), IDS, handlers=[price], client=client))
        await asyncio.wait([task])

    with serving(*honest()) as api:
        asyncio.run(cancel(api))
    assert seen.spans(RUN)[0].attributes["ptc.run.status"] == "interrupted"
    assert seen.tree()["program", PRICE] == 2


def test_runs_at_once_keep_their_traces_apart(seen):
    def respond(request):
        return honest()[len(request["input"]) > 1]

    async def many(api):
        contract, client = shop(total()), api.client(openai.AsyncOpenAI)
        await asyncio.gather(*(ptc.arun(contract, IDS, handlers=HANDLERS, client=client) for _ in range(5)))

    with serving(*[respond] * 10) as api:
        asyncio.run(many(api))
    assert list(Counter(span.context.trace_id for span in seen.spans()).values()) == [7] * 5


def test_a_pin_that_falls_back_is_counted(seen, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "total.js").write_text("await tools.price({id: 'a'}); text(JSON.stringify({cents: 100}));")
    run(honest(), shop(total(more="program: total.js")))
    [counted] = seen.points("ptc.pin.fallbacks")
    assert (counted.value, counted.attributes["ptc.violation.code"]) == (1, "rule-failed")
    assert [seen.parent(span).attributes["ptc.program.pinned"] for span in seen.spans(PRICE)] == [True, False]


def test_calls_that_the_provider_ran_have_spans(seen):
    updates, options = [], {"handlers": {"sql": lambda query: "1"}, "approve": lambda _: True}
    ptc.run(contract(HOSTED), client=hosted_model().client(), on_update=updates.append, **options)
    calls = [span for span in seen.spans() if span.name.startswith("execute_tool")]
    assert [(span.attributes["gen_ai.tool.name"], span.attributes["gen_ai.tool.type"]) for span in calls] == [
        ("web", "extension"),
        ("sql", "function"),
        ("reroute", "extension"),
    ]
    assert "SECRET" not in seen.text()
    assert [each.kind for each in updates if each.kind in ("hosted", "granted")] == ["hosted", "granted", "hosted"]


def test_a_follower_that_raises_does_not_stop_the_run(seen, monkeypatch):
    monkeypatch.setattr("opentelemetry.sdk.trace.Tracer.start_span", lambda *args, **named: 1 / 0)
    assert run(honest()).status == "completed"


def test_nothing_is_left_after_uninstrument(seen):
    otel.uninstrument()
    run(honest())
    assert (subscribers, seen.spans()) == ([], [])


def test_each_turn_of_a_chat_is_a_run_and_no_message_is_recorded(seen):
    source = contract("chat: true\nstages: {help: {mode: direct, goal: Help.}}")
    with serving([message("Hello.")], [message("Bye.")]) as api:
        chat = ptc.chat(source, "c", client=api.client())
        assert [chat.send("I am Quentin.").status for _ in range(2)] == ["completed"] * 2
    assert (len(seen.spans(RUN)), len(seen.spans(CHAT)), "Quentin" in seen.text()) == (2, 2, False)
