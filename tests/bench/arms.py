"""Ways to do the work. Each is set up once, outside the timing, and gives an async function that returns the answer.

All use the same handler and prompt, and `store: false`. Our runner is passed no client. The other arms need one, and
share an `AsyncOpenAI` that is made once.
"""

import asyncio
import json
from pathlib import Path
from typing import Literal

import openai
import work
from typing_extensions import TypedDict


class Job:
    def __init__(self, folder, shape, count):
        self.folder, self.count = Path(folder), count
        self.model = f"{work.MODEL}/{shape}/{count}"
        self.input = {"repos": work.repos(count)}
        self.client = openai.AsyncOpenAI(max_retries=0)

    @property
    def contract(self):
        return work.contract(self.folder)

    def request(self):
        """The first request, for the arms that have no guard."""
        return json.loads(json.dumps(self.contract.guard(self.input, model=self.model).request()))


def ours(job, **options):
    import ptc_contracts as ptc

    contract = job.contract
    options = {"handlers": [work.get_build_status], "model": job.model, **options}

    async def run():
        return (await ptc.arun(contract, job.input, **options)).answer

    return run


def ours_on_sqlite(job):
    """The journal is opened once, as a service would."""
    import ptc_contracts as ptc

    return ours(job, journal=ptc.open_journal(job.folder / "runs.db"))


def own_client(job):
    return ours(job, client=job.client)


def sync_handlers(job):
    return ours(job, handlers={"get_build_status": work.status_of})


def streaming(job):
    return ours(job, transport="stream")


def websocket(job):
    return ours(job, transport="websocket")


def traced(job):
    """Spans and metrics are recorded by the OpenTelemetry SDK, and not exported."""
    from opentelemetry.sdk.metrics import MeterProvider
    from opentelemetry.sdk.metrics.export import InMemoryMetricReader
    from opentelemetry.sdk.trace import TracerProvider

    from ptc_contracts.integrations import otel

    plain, traces, metrics = ours(job), TracerProvider(), MeterProvider([InMemoryMetricReader()])

    async def run():
        otel.instrument(tracer_provider=traces, meter_provider=metrics)
        try:
            return await plain()
        finally:
            otel.uninstrument()

    return run


def own_loop(job):
    async def run():
        guard = job.contract.guard(job.input, model=job.model)
        while not guard.done:
            for call in guard.observe(await post(job, guard.request())):
                guard.record(call, await work.get_build_status(**call.args))
        return guard.result.answer

    return run


def guarded_agent(job):
    import agents

    from ptc_contracts.integrations.agents import guarded

    agents.set_tracing_disabled(True)
    model = agents.OpenAIResponsesModel(job.model, job.client)
    agent = guarded(
        agents.Agent("bench", model=model, tools=[agents.function_tool(work.get_build_status)]), job.contract
    )

    async def run():
        return (await agents.Runner.run(agent, json.dumps(job.input))).final_output

    return run


class Status(TypedDict):
    repo: str
    status: Literal["passed", "failed"]
    failed_tests: list[str]


def agents_sdk(job):
    """An agent with a typed `function_tool`, as the SDK's guide writes one."""
    import agents

    agents.set_tracing_disabled(True)
    request = job.request()

    @agents.function_tool(allowed_callers=["programmatic"])
    async def get_build_status(repo: str) -> Status:
        """Look up a repository's most recent build."""
        return work.status_of(repo)

    agent = agents.Agent(
        name="bench",
        instructions=request["instructions"],
        model=agents.OpenAIResponsesModel(job.model, job.client),
        model_settings=agents.ModelSettings(store=False),
        tools=[agents.ProgrammaticToolCallingTool(), get_build_status],
    )

    async def run():
        return (await agents.Runner.run(agent, request["input"], max_turns=job.count + 2)).final_output

    return run


async def post(job, body):
    return json.loads(await job.client.post("/responses", content=json.dumps(body).encode(), cast_to=bytes))


async def plain_loop(request, send):
    """The loop of the API's guide. `send` takes a request and gives the response's items."""
    items = list(request["input"])
    while True:
        output = await send(request | {"input": items})
        calls = [item for item in output if item["type"] == "function_call"]
        if not calls:
            return output[-1]["content"][0]["text"]
        results = await asyncio.gather(*(work.get_build_status(**json.loads(call["arguments"])) for call in calls))
        items += output
        for call, result in zip(calls, results, strict=True):
            reply = {"call_id": call["call_id"], "output": json.dumps(result), "caller": call["caller"]}
            items.append({"type": "function_call_output", **reply})


def bare(job):
    request = job.request()

    async def send(body):
        return (await post(job, body))["output"]

    return lambda: plain_loop(request, send)


def _creating(client):
    async def send(body):
        return [item.to_dict() for item in (await client.responses.create(**body)).output]

    return send


def unwrapped(job):
    request = job.request()
    return lambda: plain_loop(request, _creating(job.client))


def wrapped(job):
    import ptc_contracts as ptc

    request = job.request()
    return lambda: plain_loop(request, _creating(ptc.wrap(job.client, job.contract, job.input)))
