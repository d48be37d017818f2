"""Giving each tool of a contract its handler, and checking that they fit before any request."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from typing import Any

from msgspec import Struct

from ..errors import UsageError
from ..loop.loop import Call
from ..plan.checked import CheckedPlan, CheckedTool
from ..schema.type_reader import type_of_schema
from ..util.diagnostics import listing, nearest
from ..util.display import printable
from .functions.arguments import Arguments
from .functions.loading import find, sources
from .functions.signatures import Signature
from .pace import Pace, pace_of
from .servers import ServedTools, ToolServer, candidates, objections


class Handler(Struct, frozen=True):
    """Runs the calls of one tool. Among a run's `handlers`, one of these is used as it is."""

    run: Callable[[Call], Any]
    is_async: bool
    pace: Pace | None = None
    function: Any = None
    """The application's own function, unless a server runs the tool."""

    def __call__(self, call: Call) -> Any:
        return self.run(call)


@asynccontextmanager
async def bound(contract: CheckedPlan, given: Any) -> AsyncIterator[dict[str, Handler]]:
    """The handlers of a run, for as long as it is driven. Servers are reached only if Python leaves them a tool."""
    every = sources(given)
    servers = [each for each in every if isinstance(each, ToolServer)]
    python = [each for each in every if not isinstance(each, ToolServer)]
    wanted = any(tool.spec.kind == "function" and not find(name, python) for name, tool in _tools(contract).items())
    async with AsyncExitStack() as stack:
        connections = [await stack.enter_async_context(server.connect()) for server in servers if wanted]
        offers = [await connection.offer() for connection in connections]
        yield _bind(contract, python, offers)


def bind(contract: CheckedPlan, given: Any) -> dict[str, Handler]:
    """`given` is a mapping, a module, an object with methods, something to `load`, or a list of such and functions."""
    python = sources(given)
    if any(isinstance(each, ToolServer) for each in python):
        raise UsageError(
            "an MCP server or an OpenApi can be a handler only where ptc-contracts drives the run, as in `ptc.run`"
        )
    return _bind(contract, python, [])


def _tools(contract: CheckedPlan) -> dict[str, CheckedTool]:
    uses = (use for stage in contract.stages.values() for use in stage.uses.values())
    return {use.tool.name: use.tool for use in uses if not use.tool.spec.is_hosted}


def _bind(contract: CheckedPlan, python: list[Any], offers: list[ServedTools]) -> dict[str, Handler]:
    handlers: dict[str, Handler] = {}
    problems: list[str] = []
    for name, tool in _tools(contract).items():
        function = find(name, python)
        if isinstance(function, Handler):
            handlers[name] = function
        elif function is not None:
            handlers[name], found = _of_function(contract, tool, function)
            problems += (printable(f"the handler of `{name}` {problem}") for problem in found)
        elif offering := candidates(tool, offers):
            problems += objections(tool, offering)
            handlers[name] = Handler(partial(offering[0].call, tool), True, pace_of(tool))
        else:
            problems.append(_missing(tool, python, offers))
    if problems and not offers and all(each is None for each in python):
        problems.append("pass `handlers=` (`--handlers FILE`); a resume needs them again")
    if problems:
        raise UsageError("the handlers do not fit the contract:" + "".join(f"\n  {each}" for each in problems))
    return handlers


def _of_function(contract: CheckedPlan, tool: CheckedTool, function: Callable[..., Any]) -> tuple[Handler, list[str]]:
    """The handler, and why it cannot work."""
    signature = Signature(function)
    arguments = Arguments(tool, signature, lambda: type_of_schema(contract.plan.context))
    problems = arguments.problems
    if signature.is_generator:
        problems.append("is a generator, so calling it runs none of its code; `return` a list in place of `yield`")
    run: Callable[[Call], Any]
    run = (lambda call: function(**call.args)) if arguments.are_as_sent else (lambda call: function(**arguments(call)))
    return Handler(run, signature.is_async, pace_of(tool), function), problems


def _missing(tool: CheckedTool, python: list[Any], offers: list[ServedTools]) -> str:
    name, upstream = tool.name, tool.spec.upstream or tool.name
    names = [str(each) for source in python for each in (source if isinstance(source, Mapping) else dir(source))]
    close = nearest(name, names)
    problem = f"`{name}` has no handler"
    if tool.spec.kind != "function":
        problem += f", and only a Python function can handle a tool of the kind `{tool.spec.kind}`"
    elif offers:
        problem += f", and there is no tool `{upstream}` on {listing([offer.server for offer in offers])}"
        close = close or nearest(upstream, [each for offer in offers for each in offer.schemas])
    return printable(problem + (f"; is it `{close}`?" if close and close != name else ""))
