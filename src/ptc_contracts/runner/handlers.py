"""Finding the application's handlers, and checking them against the contract before any request."""

from __future__ import annotations

import importlib
import importlib.util
import inspect
import os
import sys
import traceback
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Any

from msgspec import Struct

from ..errors import InputError, UsageError
from ..loop.faults import describe
from ..loop.loop import Call
from ..plan.checked import CheckedPlan, CheckedTool
from ..schema import refs
from ..util.diagnostics import listing, nearest, printable
from .servers import ServedTools, ToolServer, candidates, objections

_EXTRAS: dict[str, Callable[[Call], Any]] = {
    "context": lambda call: call.context,
    "idempotency_key": lambda call: call.idempotency_key,
    "call": lambda call: call,
}
"""What a handler can ask for by naming a parameter so, unless the tool has an argument of that name."""


class Handler(Struct, frozen=True):
    function: Callable[..., Any]
    is_async: bool
    extras: tuple[str, ...]
    takes_call: bool = False
    """Whether it takes the call itself, in place of the arguments."""

    def __call__(self, call: Call) -> Any:
        if self.takes_call:
            return self.function(call)
        if not self.extras:
            return self.function(**call.args)
        return self.function(**call.args, **{name: _EXTRAS[name](call) for name in self.extras})


def load(source: str | os.PathLike[str]) -> Any:
    """Import a Python file, or a module by name."""
    path = Path(source)
    is_file = path.suffix == ".py" or len(path.parts) > 1
    if is_file and not path.is_file():
        raise InputError(f"cannot read the handlers {path}: there is no such file")
    folder = str(path.resolve().parent if is_file else Path.cwd())
    if folder not in sys.path:
        sys.path.append(folder)  # As for a script, the modules beside it can be imported.
    try:
        spec = importlib.util.spec_from_file_location(f"ptc_handlers_{path.stem}", path) if is_file else None
        if spec is None or spec.loader is None:
            return importlib.import_module(str(source))
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
    except (Exception, SystemExit) as error:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename.startswith(folder)]
        place = f" at {frames[-1].filename}:{frames[-1].lineno}" if frames else ""
        raise InputError(f"cannot import the handlers {source}{place}: {describe(error)}") from None
    return module


@asynccontextmanager
async def bound(contract: CheckedPlan, source: Any) -> AsyncIterator[dict[str, Handler]]:
    """The handlers of a run, for as long as it is driven. Servers are reached only if Python leaves them a tool."""
    sources = _sources(source)
    servers = [each for each in sources if isinstance(each, ToolServer)]
    python = [each for each in sources if not isinstance(each, ToolServer)]
    wanted = any(
        tool.spec.kind == "function" and not _function(name, python) for name, tool in _tools(contract).items()
    )
    async with AsyncExitStack() as stack:
        connections = [await stack.enter_async_context(server.connect()) for server in servers if wanted]
        offers = [await connection.offer() for connection in connections]
        yield _bind(contract, python, offers)


def bind(contract: CheckedPlan, source: Any) -> dict[str, Handler]:
    """`source` is a mapping, a module, an object with methods, something to `load`, or a list of such and functions."""
    sources = _sources(source)
    if any(isinstance(each, ToolServer) for each in sources):
        raise UsageError("an MCP server can be a handler only where ptc-contracts drives the run, as in `ptc.run`")
    return _bind(contract, sources, [])


def _sources(source: Any) -> list[Any]:
    if not isinstance(source, list | tuple):
        return [load(source) if isinstance(source, str | os.PathLike) else source]
    named = ({each.__name__: each} if callable(each) and hasattr(each, "__name__") else each for each in source)
    return [found for each in named for found in _sources(each)]


def _tools(contract: CheckedPlan) -> dict[str, CheckedTool]:
    uses = (use for stage in contract.stages.values() for use in stage.uses.values())
    return {use.tool.name: use.tool for use in uses if not use.tool.spec.is_hosted}


def _function(name: str, sources: list[Any]) -> Callable[..., Any] | None:
    for source in sources:
        if isinstance(source, Mapping):
            found: object = source.get(name)
        else:
            found = getattr(source, name, None) or getattr(source, name.replace("-", "_"), None)
        if callable(found):
            return found
    return None


def _bind(contract: CheckedPlan, sources: list[Any], offers: list[ServedTools]) -> dict[str, Handler]:
    handlers: dict[str, Handler] = {}
    problems: list[str] = []
    for name, tool in _tools(contract).items():
        if function := _function(name, sources):
            parameters = _parameters(function)
            declared = refs.declared(tool.args.schema, tool.args.schema)
            extras = tuple(each for each in _EXTRAS if each in parameters and each not in declared)
            problems += (f"the handler of `{name}` {problem}" for problem in _mismatches(tool, parameters, extras))
            handlers[name] = Handler(function, inspect.iscoroutinefunction(function), extras)
        elif offering := candidates(tool, offers):
            problems += objections(tool, offering)
            handlers[name] = Handler(partial(offering[0].call, tool), True, (), takes_call=True)
        else:
            problems.append(_missing(tool, sources, offers))
    if problems:
        raise UsageError("the handlers do not fit the contract:" + "".join(f"\n  {each}" for each in problems))
    return handlers


def _missing(tool: CheckedTool, sources: list[Any], offers: list[ServedTools]) -> str:
    name, upstream = tool.name, tool.spec.upstream or tool.name
    names = [str(each) for source in sources for each in (source if isinstance(source, Mapping) else dir(source))]
    close = nearest(name, names)
    problem = f"`{name}` has no handler"
    if tool.spec.kind != "function":
        problem += f", and only a Python function can handle a tool of the kind `{tool.spec.kind}`"
    elif offers:
        problem += f", and there is no tool `{upstream}` on {listing([offer.server for offer in offers])}"
        close = close or nearest(upstream, [each for offer in offers for each in offer.schemas])
    return printable(problem + (f"; is it `{close}`?" if close and close != name else ""))


def _parameters(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    try:
        return inspect.signature(function).parameters
    except (TypeError, ValueError):  # Written in C. It is taken to accept anything.
        return {"args": inspect.Parameter("args", inspect.Parameter.VAR_KEYWORD)}


def _mismatches(
    tool: CheckedTool, parameters: Mapping[str, inspect.Parameter], extras: tuple[str, ...]
) -> Iterator[str]:
    schema = tool.args.schema
    declared, required = refs.declared(schema, schema), schema.get("required", ())
    named = {name for name, each in parameters.items() if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)}
    if not any(each.kind is each.VAR_KEYWORD for each in parameters.values()):
        if untaken := [name for name in declared if name not in named]:
            yield f"does not take {listing(untaken)} by keyword"
        elif refs.is_open(schema, schema):
            yield "needs `**args`, since its tool takes arguments of any name"
    for name, each in parameters.items():
        if (
            each.default is each.empty
            and each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)
            and name not in extras
        ):
            if name not in declared:
                yield f"needs `{name}`, which is not an argument of the tool"
            elif name not in required:
                yield f"needs a default for `{name}`, which is optional"
