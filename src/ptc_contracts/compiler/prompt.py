"""A stage's prompt. The part that all stages of one mode share comes first, so that the API can cache it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import jinja2
from msgspec.structs import replace

from ..expr.functions import FUNCTIONS, signature
from ..expr.typed import Typed
from ..plan.checked import CheckedPlan, CheckedStage, CheckedTool, CheckedUse
from ..plan.kinds import KINDS
from ..schema.types import Type
from ..util.grammars import cache_folder
from .notation import typescript

_SELF_EXPLANATORY = {"len", "sum", "min", "max", "abs", "all", "any", "sorted", "lower", "upper", "strip", "zip"}
_SELF_EXPLANATORY |= {"keys", "values", "items", "floor", "ceil", "startswith", "endswith", "split", "join", "mean"}


def _one_line(source: str) -> str:
    """An expression on one line. White space inside its strings stays as it is."""
    strings = r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|\s+"""
    return re.sub(strings, lambda found: (found[1] or " ").replace("\n", "\\n"), source.strip(), flags=re.DOTALL)


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _code(source: str) -> str:
    text = _one_line(source)
    return f"`{text}`" if "`" not in text else f"{_ticks(text, 1)} {text} {_ticks(text, 1)}"


def _fenced(text: str) -> str:
    return f"{_ticks(text, 3)}ts\n{text}\n{_ticks(text, 3)}"


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
        bytecode_cache=jinja2.FileSystemBytecodeCache(str(folder)) if (folder := cache_folder()) else None,
    )
    environment.filters["code"] = _code
    return environment


def add_prompts(contract: CheckedPlan) -> None:
    for stage in contract.stages.values():
        stage.spec = replace(stage.spec, prompt=render(stage))
    contract.plan = replace(contract.plan, stages={name: stage.spec for name, stage in contract.stages.items()})


def render(stage: CheckedStage) -> str:
    given, output = stage.given, stage.output
    lets, functions = _vocabulary(stage)
    return (
        _environment()
        .get_template("prompt.md.j2")
        .render(
            stage=stage,
            spec=stage.spec,
            data=_fenced(typescript(given.schema, "Data", absent_as_null=given.absent_as_null)),
            output=output and _fenced(typescript(output.schema, "Output")),
            tools={name: list(_terms(stage, use)) for name, use in stage.uses.items()},
            lets={name: source for name, source in stage.spec.let.items() if name in lets},
            functions={signature(n).replace("?", ""): FUNCTIONS[n].doc for n in sorted(functions - _SELF_EXPLANATORY)},
            deferred=any(use.tool.spec.defer for use in stage.uses.values()),
            has_context=any("context" in rule.typed.free for rule in stage.rules()),
            has_rules=any(stage.rules()),
        )
    )


def _outline(type: Type) -> str:
    if type.fields:
        return "{" + ", ".join(type.fields) + "}"
    return f"[{_outline(type.item)}]" if type.item else str(type)


def _identity(tool: CheckedTool) -> Iterator[str]:
    """Where the API does not know a tool by its name here, which one it is and how rules see it."""
    spec = tool.spec
    if tool.server:
        which = f"The tool {_code(spec.upstream)}" if spec.upstream else "Any tool"
        yield f"{which} of the MCP server `{tool.server}`."
    elif not KINDS[spec.kind].named:
        yield f"The {spec.kind.replace('_', ' ')} tool."
    if spec.description and (spec.upstream if tool.server else not KINDS[spec.kind].named):
        yield " ".join(spec.description.split())
    if spec.kind != "function":
        result = f" and `result` as {_code(_outline(tool.returns.type))}" if tool.returns else ""
        yield f"Rules see `args` as {_code(_outline(tool.offered.type))}{result}."


def _terms(stage: CheckedStage, use: CheckedUse) -> Iterator[str]:
    """What the model must know about one tool beyond its definition."""
    spec, tool = use.spec, use.tool
    kind = tool.spec.kind
    yield from _identity(tool)
    if stage.is_program and (kind != "function" or tool.spec.namespace or not tool.name.isidentifier()):
        yield "Call it by the name that the runtime lists for it."
    if stage.is_program and kind != "function":
        yield "It may throw, and its result may be text: parse that."
    elif stage.is_program and tool.returns and tool.returns.wrapped:
        yield "It resolves to `{result}`; rules mean that inner value."
    if tool.is_write:
        yield "A write: make each call once." + " Wait for it before any other call." * tool.is_hosted
    if tool.spec.repeatable:
        yield "Each call really runs again."
    if spec.allow:
        yield f"Allowed only if {_code(spec.allow)}."
    if spec.once_per:
        yield f"One call for each {_code(spec.once_per)}."
    if spec.max_calls is not None:
        yield f"At most {spec.max_calls} calls."
    if use.approval:
        when = "" if use.approval is True else f" when {_code(spec.approval)}"
        yield f"The host asks a person for approval{when}; just call it. A denial has the code `denied` and is final."
    if spec.tolerate or spec.tolerate_percent:
        yield f"Up to {spec.tolerate or f'{spec.tolerate_percent:g}%'} of its calls may fail."
    elif stage.is_program:
        yield "If a call fails, emit the failure form."


def _vocabulary(stage: CheckedStage) -> tuple[set[str], set[str]]:
    """The `let` names and the functions that the stage's rules use."""
    lets, functions, seen = set(), set(), set()
    waiting: list[Typed] = [rule.typed for rule in stage.rules()]
    for node in waiting:
        if id(node) not in seen:
            seen.add(id(node))
            waiting += node.children
            if node.kind == "let":
                lets.add(node.text)
            elif node.kind == "call":
                functions.add(node.value)
    return lets, functions
