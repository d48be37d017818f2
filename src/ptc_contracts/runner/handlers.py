"""Finding the application's handlers, and checking them against the contract before any request."""

from __future__ import annotations

import importlib
import importlib.util
import inspect
import os
import sys
import traceback
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from msgspec import Struct

from ..checked import CheckedPlan, CheckedTool
from ..diagnostics import listing, nearest
from ..errors import InputError, UsageError
from ..faults import describe
from ..loop import Call
from ..schema import refs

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

    def __call__(self, call: Call) -> Any:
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
    """The handlers of a run, for as long as it is driven."""
    yield bind(contract, source)


def bind(contract: CheckedPlan, source: Any) -> dict[str, Handler]:
    """`source` is a mapping, a list of functions, a module, any object with methods, or something to `load`."""
    source = load(source) if isinstance(source, str | os.PathLike) else source
    if isinstance(source, list | tuple):
        source = {getattr(function, "__name__", ""): function for function in source}
    handlers, problems = {}, []
    for name, tool in {
        name: use.tool for stage in contract.stages.values() for name, use in stage.uses.items()
    }.items():
        if tool.spec.is_hosted:
            continue
        if isinstance(source, Mapping):
            function = source.get(name)
        else:
            function = getattr(source, name, None) or getattr(source, name.replace("-", "_"), None)
        if not callable(function):
            close = nearest(name, [str(each) for each in (source if isinstance(source, Mapping) else dir(source))])
            problems.append(f"`{name}` has no handler" + (f"; is it `{close}`?" if close and close != name else ""))
            continue
        parameters = _parameters(function)
        declared = refs.declared(tool.args.schema, tool.args.schema)
        extras = tuple(each for each in _EXTRAS if each in parameters and each not in declared)
        problems += (f"the handler of `{name}` {problem}" for problem in _mismatches(tool, parameters, extras))
        handlers[name] = Handler(function, inspect.iscoroutinefunction(function), extras)
    if problems:
        raise UsageError("the handlers do not fit the contract:" + "".join(f"\n  {each}" for each in problems))
    return handlers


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
