"""`guarded`: an agent whose work is a run of a contract."""

from __future__ import annotations

import dataclasses
import inspect
import json
from collections.abc import Callable, Mapping
from functools import cache, partialmethod
from typing import Any, TypedDict, TypeVar, Unpack

from agents import Agent, FunctionTool, ModelSettings, Usage, UserError
from agents.tool_context import ToolContext
from openai.types.responses.response_usage import InputTokensDetails

from ...contract import Contract
from ...errors import PtcError, UsageError
from ...journal.history import start_of
from ...journal.locate import JournalSource, default_location, opened
from ...loop.loop import Resolution
from ...loop.timeline import Update
from ...providers.prices import PriceSource
from ...result import Result
from ...runner.api import aresume, arun, current_user
from ...runner.holding import in_journal_thread
from ...runner.pool import Authorize
from ...runner.stream import HostOptions
from ...schema import refs
from ...util import jsondata
from ...util.keywords import check_keywords
from . import settings
from .final import FinalOutput
from .outcomes import TOOL, ContractFailed, ContractOutcome
from .relay import Relay, Task
from .tools import Handlers, approval_tools

Context = TypeVar("Context")


class Options(TypedDict, total=False):
    input: Callable[[Any, str], Any]
    """Makes the contract's input from the SDK's run context and the user's message. By default the message is JSON."""
    context: Callable[[Any], Any]
    """Makes the contract's context from the SDK's run context. By default its fields are read from your own object."""
    approver: Callable[[Any], str]
    """Names, from the SDK's run context, who answered the approvals."""
    resolved: Callable[[Any], Mapping[str, Resolution]]
    """Says, for a run that is continued by `resuming`, what became of each write with an unknown outcome."""
    handlers: Any
    journal: JournalSource
    prices: PriceSource
    authorize: Authorize
    on_update: Callable[[Update], None]


def guarded(agent: Agent[Context], contract: Contract, **options: Unpack[Options]) -> Agent[Context]:
    """A copy of `agent` that works under `contract`, with its function tools as the handlers.

    Run it with `Runner`. It may serve any number of runs at once.
    """
    check_keywords(options, Options.__optional_keys__)
    if not isinstance(agent, Agent) or not isinstance(contract, Contract):
        raise UsageError("`guarded` takes an `Agent`, and then a contract; load that with `ptc.load(path)`")
    if isinstance(agent.model, Relay):
        raise UsageError(f"the agent `{agent.name}` is already guarded")
    if not contract.stages:
        raise UsageError(f"the contract `{contract.name}` has no stages, so there is nothing to run")
    if contract.checked.plan.chat:
        raise UsageError(f"the contract `{contract.name}` is a chat, which keeps its own history; use `ptc.chat`")
    settings.check(agent)
    final = FinalOutput(agent.output_type)
    work = _Work(agent, contract, options)
    relay = Relay(work.name, final)
    run = FunctionTool(
        name=work.name,
        description=contract.checked.plan.description,
        params_json_schema={"type": "object"},
        on_invoke_tool=lambda context, arguments: work.do(context, Task.parse(arguments), relay),
        strict_json_schema=False,
        custom_data_extractor=lambda done: (
            done.output.custom_data() if isinstance(done.output, ContractOutcome) else None
        ),
    )
    relay.tools = [run, *approval_tools(contract.checked)]
    # The whole contract runs in the SDK's first turn, so a guardrail beside that turn could trip after a write.
    first = [dataclasses.replace(each, run_in_parallel=False) for each in agent.input_guardrails]
    clone = agent.clone(
        model=relay, model_settings=ModelSettings(), tools=[*relay.tools], output_type=final, input_guardrails=first
    )
    kind: type = type(agent)
    clone.__class__ = _loud(kind)
    return clone


@cache
def _loud(kind: Any) -> Any:
    """By default `as_tool` turns a failure into text, on which the outer model may run the contract's writes again."""
    return type(kind.__name__, (kind,), {"as_tool": partialmethod(kind.as_tool, failure_error_function=None)})


class _Work:
    """What the one tool does: start the run, or go on with it."""

    def __init__(self, agent: Agent[Any], contract: Contract, options: Options) -> None:
        self._agent, self._contract, self._options = agent, contract, options
        self._handlers = Handlers(agent, contract.checked, options.get("handlers"))
        self._settings = settings.chosen_for(agent)
        self.name = TOOL
        while self.name in contract.checked.tools:
            self.name += "_"
        uses = [use for stage in contract.checked.stages.values() for use in stage.uses.values()]
        self._must_last = any(use.tool.is_write or use.spec.approval != "never" for use in uses)

    async def do(self, context: ToolContext[Any], task: Task, relay: Relay) -> ContractOutcome:
        try:
            result = await self._run(context, task)
        except PtcError as error:  # The SDK would hide the message of any exception but its own.
            raise UserError(str(error)) from error
        if result.status not in ("completed", "awaiting_approval"):
            raise ContractFailed(result)
        return relay.expect(context.tool_call_id, ContractOutcome(result, self._contract.checked))

    async def _run(self, context: ToolContext[Any], task: Task) -> Result:
        assert isinstance(context.agent, Agent)
        target = settings.Target(self._agent, self._contract, self._settings, context)
        host: HostOptions = {
            "handlers": self._handlers.within(context),
            "client": target.client,
            "transport": target.transport,
            "journal": self._options.get("journal") or (default_location() if self._must_last else None),
            "authorize": self._options.get("authorize"),
            "on_update": lambda update: self._heard(update, context.usage),
        }
        verdicts = {each.id: context.is_tool_approved(each.tool, each.call_id) for each in task.asked}
        if task.message is None:
            return await self._resume(context, task, verdicts, host)
        if any(verdict is not None for verdict in verdicts.values()):
            raise UsageError("a message cannot be added while a contract's run is paused; send it when the run is over")
        return await arun(
            target.contract(await context.agent.get_system_prompt(context)),
            await self._input(context, task.message),
            context=await self._context(context),
            model=target.model,
            prices=self._options.get("prices"),
            **host,
        )

    async def _resume(
        self, context: ToolContext[Any], task: Task, verdicts: dict[str, bool | None], host: HostOptions
    ) -> Result:
        if None in verdicts.values():
            raise UsageError("an approval is unanswered; call `approve` or `reject` on the `RunState`, and run that")
        if journal := host["journal"]:
            given = jsondata.plain(await self._context(context) or {})
            await in_journal_thread(journal, lambda: self._check_same(journal, task.run_id, given))
        approver, resolved = self._options.get("approver"), None if verdicts else self._options.get("resolved")
        return await aresume(
            task.run_id,
            approved=[id for id, granted in verdicts.items() if granted],
            denied=[id for id, granted in verdicts.items() if not granted],
            resolved=await _value(resolved(context)) if resolved else {},
            by=await _value(approver(context)) if approver else f"{current_user()} through the Agents SDK",
            **host,
        )

    def _check_same(self, source: JournalSource, run_id: str, context: Any) -> None:
        """The tools get this SDK run's context, so it must be the one that the rules see."""
        with opened(source, create=False) as journal:
            _, header, steps = journal.read(run_id)
        if header.plan.name != self._contract.name:
            raise UsageError(f"the run `{run_id}` belongs to another contract; resume it with that one's agent")
        if start_of(steps).context != context:
            raise UsageError(f"the run `{run_id}` began with another context; give `Runner` the same one")

    async def _input(self, context: ToolContext[Any], message: str) -> Any:
        if make := self._options.get("input"):
            return await _value(make(context, message))
        try:
            return jsondata.loads(message)
        except ValueError:
            schema = self._contract.checked.input.schema
            example = json.dumps(dict.fromkeys(refs.declared(schema, schema), "..."))
            raise UsageError(
                f"the message is not JSON; send the contract's input, as in `json.dumps({example})`, "
                "or give `guarded` an `input` function that makes it from the message"
            ) from None

    async def _context(self, context: ToolContext[Any]) -> Any:
        if make := self._options.get("context"):
            return await _value(make(context))
        given, schema = context.context, self._contract.checked.context.schema
        names = refs.declared(schema, schema)
        if isinstance(given, Mapping):
            return {name: given[name] for name in names if name in given}
        return {name: getattr(given, name) for name in names if hasattr(given, name)}

    def _heard(self, update: Update, usage: Usage) -> None:
        if update.kind == "response":
            used = update.data["usage"]
            sent, received = used["input"], used["output"]
            cache = InputTokensDetails(cached_tokens=used["cached"], cache_write_tokens=used["written"])
            usage.add(Usage(1, sent, cache, received, total_tokens=sent + received))
        if listener := self._options.get("on_update"):
            listener(update)


async def _value(given: Any) -> Any:
    return await given if inspect.isawaitable(given) else given
