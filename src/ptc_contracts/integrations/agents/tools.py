"""The agent's function tools as the contract's handlers, and the stand-ins through which the SDK asks for approval."""

from __future__ import annotations

import asyncio
import copy
import inspect
from collections.abc import Awaitable, Iterator
from typing import Any

from agents import Agent, FunctionTool, ProgrammaticToolCallingTool, Tool, ToolSearchTool
from agents.tool import set_function_tool_failure_error_function
from agents.tool_context import ToolContext

from ...errors import UsageError
from ...loop.loop import Call
from ...plan.checked import CheckedPlan
from ...runner import handlers
from ...schema import refs
from ...util import jsondata
from ...util.diagnostics import listing, suggest

_CALL = "call"


def approval_tools(contract: CheckedPlan) -> list[Tool]:
    """Each bears the name of a tool that may need approval. It runs nothing: the guard does, once it has the answer."""

    async def noted(_context: ToolContext[Any], _arguments: str) -> str:
        return "approved"

    return [
        FunctionTool(name, tool.spec.description, tool.offered.schema, noted, False, needs_approval=True)
        for name, tool in contract.tools.items()
        if _approvals(contract, name) - {"never"}
    ]


def _approvals(contract: CheckedPlan, name: str) -> set[str]:
    return {stage.tools[name].approval for stage in contract.plan.stages.values() if name in stage.tools}


class Handlers:
    def __init__(self, agent: Agent[Any], contract: CheckedPlan, given: Any) -> None:
        tools = [tool for tool in agent.tools if not isinstance(tool, ProgrammaticToolCallingTool | ToolSearchTool)]
        problems = [f"`{tool.name}` {problem}" for tool in tools for problem in _problems(tool, contract)]
        if len({tool.name for tool in tools}) < len(tools):
            problems.append("two tools have the same name")
        if problems:
            raise UsageError(f"the agent `{agent.name}` cannot be guarded:" + "".join(f"\n  {p}" for p in problems))
        self._given = given
        self._tools = [_SdkToolHandler(tool, contract) for tool in tools if isinstance(tool, FunctionTool)]
        if given is None:
            handlers.bind(contract, self.within(None))

    def within(self, run: ToolContext[Any] | None) -> list[Any]:
        return [{tool.name: tool.handler(run) for tool in self._tools}, self._given or {}]


def _problems(tool: Tool, contract: CheckedPlan) -> Iterator[str]:
    if not isinstance(tool, FunctionTool):
        yield "is not a function tool; take it off the agent, and declare it in the contract with its `kind`"
        return
    if tool.name not in contract.tools:
        yield f"is not in the contract; {suggest(tool.name, list(contract.tools), 'tools') or 'declare it there'}"
        return
    if contract.tools[tool.name].spec.is_hosted:
        yield "is run by the provider, so this function would never be called; take it off the agent"
    if tool.needs_approval and _approvals(contract, tool.name) - {"always"}:
        yield "has `needs_approval`, but the contract would not always ask; state the condition in `approval` alone"
    if tool._is_agent_tool:
        yield "is an agent, whose interruptions would pass for a result; call `Runner.run` in a function tool"
    if tool.is_enabled is not True:
        yield "has `is_enabled`; state the condition as an `allow` rule"
    if tool.tool_input_guardrails or tool.tool_output_guardrails:
        yield "has tool guardrails, which would not run; use `allow`, `returns` or `authorize`"
    schema, own = contract.tools[tool.name].args.schema, tool.params_json_schema
    if own.get("properties") and (
        dropped := [name for name in refs.declared(schema, schema) if name not in own["properties"]]
    ):
        yield f"does not take {listing(dropped)}"


async def _to_its_end(work: Awaitable[Any]) -> Any:
    """A cancellation cannot stop the SDK's thread. Waiting for it lets the runner see that the call still goes on."""
    task = asyncio.ensure_future(work)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        await asyncio.gather(task, return_exceptions=True)
        raise


def _by_keyword(parameter: inspect.Parameter) -> inspect.Parameter:
    """The SDK takes `*args` and `**kwargs` as one argument each, which their annotations do not describe."""
    if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
        parameter = parameter.replace(annotation=parameter.empty)
    return parameter.replace(kind=parameter.KEYWORD_ONLY)


class _SdkToolHandler:
    def __init__(self, tool: FunctionTool, contract: CheckedPlan) -> None:
        # The SDK would turn an exception into text, which the guard would take for a result.
        self._raising = set_function_tool_failure_error_function(copy.copy(tool), None)
        self._tool, self.name = tool, tool.name
        checked = contract.tools[tool.name]
        self._declared = refs.declared(checked.args.schema, checked.args.schema)
        returns = checked.returns
        self._parses = returns is not None and returns.schema.get("type") != "string"
        self._signature = self._signature_of(tool)
        self._in_thread = not inspect.iscoroutinefunction(getattr(tool, "__wrapped__", tool.on_invoke_tool))

    def _signature_of(self, tool: FunctionTool) -> inspect.Signature:
        """The runner checks this signature against the contract, and passes `idempotency_key` if it is named."""
        function, keyword = getattr(tool, "__wrapped__", None), inspect.Parameter.KEYWORD_ONLY
        if function is None:
            taken = [inspect.Parameter("args", inspect.Parameter.VAR_KEYWORD)]
        else:
            offered = tool.params_json_schema.get("properties", {})
            own = list(inspect.signature(function).parameters.values())
            takes_context = len(own) > len(offered)  # The SDK passes its own context first.
            taken = [_by_keyword(each) for each in own[1:]] if takes_context else list(map(_by_keyword, own))
        has_call = any(each.name == _CALL for each in taken)
        return inspect.Signature(taken if has_call else [inspect.Parameter(_CALL, keyword, default=None), *taken])

    def handler(self, run: ToolContext[Any] | None) -> Any:
        async def handle(**args: Any) -> Any:
            assert run is not None
            call: Call | None = None if _CALL in self._declared else args.pop(_CALL)
            return await self._invoke(run, call.id if call else run.tool_call_id, jsondata.dumps(args))

        # The runner checks the arguments against the function's annotations, and leaves converting them to the SDK.
        function = getattr(self._tool, "__wrapped__", None)
        vars(handle).update(__signature__=self._signature)
        if function is not None:
            vars(handle).update(__wrapped__=function, raw_function=function)
        return handle

    async def _invoke(self, run: ToolContext[Any], call_id: str, arguments: str) -> Any:
        agent = run.agent
        assert isinstance(agent, Agent)
        context = ToolContext(
            run.context, run.usage, self.name, call_id, arguments, agent=agent, run_config=run.run_config
        )
        if agent.hooks:
            await agent.hooks.on_tool_start(context, agent, self._tool)
        async with asyncio.timeout(self._tool.timeout_seconds):
            invoked = self._raising.on_invoke_tool(context, arguments)
            result = await (_to_its_end(invoked) if self._in_thread else invoked)
        if agent.hooks:
            await agent.hooks.on_tool_end(context, agent, self._tool, result)
        return jsondata.parsed(result) if self._parses else result  # In the SDK, a result is often JSON text.
