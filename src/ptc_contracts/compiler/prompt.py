"""A stage's prompt. The part that all stages of one mode share comes first, so that the API can cache it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import jinja2
from msgspec.structs import replace

from ..expr import javascript
from ..expr.functions import FUNCTIONS, signature
from ..expr.rule import Rule
from ..expr.typed import Typed
from ..plan.checked import CheckedPlan, CheckedStage, CheckedTool, CheckedUse
from ..plan.kinds import KINDS
from ..plan.model import DEFAULT_PROVIDER
from ..plan.outline import program_outline
from ..schema.types import TEXTS, Type
from ..util.grammars import cache_folder
from ..util.jsondata import dumps
from ..util.markdown import fenced, inline_code
from .notation import declared_tools, typescript

_ROUNDING = "Round as on paper: a half goes away from zero, so 0.145 gives 0.15 and -2.5 gives -3."
_EXACTNESS = "Rules compute exactly, as on paper: 45.30 - 20.10 - 25.20 is 0."
_ORDER = 'Strings sort by character code, so "B" comes before "a", and "a10" before "a9". Datetimes sort as instants.'


def _one_line(source: str) -> str:
    """An expression on one line. White space inside its strings stays as it is."""
    strings = r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|\s+"""
    return re.sub(strings, lambda found: (found[1] or " ").replace("\n", "\\n"), source.strip(), flags=re.DOTALL)


def _code(source: str) -> str:
    return inline_code(_one_line(source))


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
    environment.filters |= {"code": _code, "quoted": dumps}
    return environment


def add_prompts(contract: CheckedPlan) -> None:
    for stage in contract.stages.values():
        stage.spec = replace(stage.spec, prompt=render(stage))
    contract.plan = replace(contract.plan, stages={name: stage.spec for name, stage in contract.stages.items()})


def render(stage: CheckedStage) -> str:
    spec, given, asked = stage.spec, stage.given, stage.asked
    is_local, has_template = stage.runs_locally, stage.template is not None
    is_asked_for_answer = bool(stage.is_program and spec.answer and not has_template and (is_local or stage.computed))
    names_sources = stage.is_grounded and (is_asked_for_answer or not is_local)
    shows_template = has_template and bool(stage.mention or any("answer" in rule.typed.free for rule in stage.rules()))
    shown = [
        *stage.rules(),
        *(stage.holes if shows_template else ()),
        *((stage.sources or ()) if names_sources else ()),
    ]
    nodes = _nodes(shown)
    tools = [use.tool for use in stage.uses.values()]
    return (
        _environment()
        .get_template("prompt.md.j2")
        .render(
            stage=stage,
            spec=spec,
            is_local=is_local,
            is_chat=stage.contract.chat is not None,
            reads_chat=any(name.startswith("chat.") for rule in shown for name in rule.typed.free),
            data=fenced(typescript(given.schema, "Data", absent_as_null=given.absent_as_null), "ts"),
            has_context=any("context" in rule.typed.free for rule in shown),
            declarations=is_local and tools and fenced(declared_tools(tools), "ts"),
            tools={name: list(_terms(stage, use)) for name, use in stage.uses.items()},
            deferred=spec.provider == DEFAULT_PROVIDER and not is_local and any(tool.spec.defer for tool in tools),
            has_writes=any(tool.is_write for tool in tools),
            output=asked and fenced(typescript(asked.schema, "Output"), "ts"),
            # Outside a chat, the outline is in the first message, where a weak model follows it better.
            outline=is_local and stage.contract.chat is not None and program_outline(stage),
            has_rules=bool(shown),
            rules=[*stage.ensure.items(), *(stage.answer_ensure.items() if has_template else ())],
            definitions=list(_definitions(stage, nodes)),
            advice=list(_advice(stage, nodes)),
            is_asked_for_answer=is_asked_for_answer,
            has_template=has_template,
            shows_template=shows_template,
            sources=names_sources and _sources(stage),
        )
    )


def _sources(stage: CheckedStage) -> str:
    if stage.sources is not None:
        return ", ".join(_code(rule.source) for rule in stage.sources) or "nowhere, so give none"
    data = "the chat, the data" if stage.contract.chat else "the data"
    if not stage.is_program:
        return f"{data} or a tool's result" if stage.uses else data
    if () in stage.unverified:
        return data
    unverified = ", ".join(f"`{'.'.join(path).replace('.*', '[*]')}`" for path in stage.unverified)
    return f"{data} or the output (but not from {unverified})" if unverified else f"{data} or the output"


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


def _conventions(stage: CheckedStage, tool: CheckedTool) -> Iterator[str]:
    """How to call a tool, where that is not as for any function."""
    kind = tool.spec.kind
    is_hosted_program = stage.is_program and not stage.runs_locally
    if is_hosted_program and (kind != "function" or tool.spec.namespace or not tool.name.isidentifier()):
        yield "Call it by the name that the runtime lists for it."
    if stage.is_program and kind != "function":
        yield "It is no function, so catch what it throws. If its result is text, parse that."
    elif stage.is_program and tool.returns and tool.returns.wrapped:
        yield "Its value comes inside an object, as `{ result: value }`. Rules see the value without that wrapper."


def _terms(stage: CheckedStage, use: CheckedUse) -> Iterator[str]:
    """What the model must know about one tool beyond its definition."""
    spec, tool = use.spec, use.tool
    yield from _identity(tool)
    yield from _conventions(stage, tool)
    if tool.is_write:
        yield "A write." if tool.spec.repeatable else "A write: make each call once, since an identical one is refused."
    if tool.is_write and tool.is_hosted:
        yield "Wait for it before any other call."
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
    elif spec.tolerate_is_explicit and not tool.is_write:
        yield "None of its calls may stay failed."


def _nodes(rules: list[Rule]) -> list[Typed]:
    """Every part of these rules and of the `let`s that they use, once."""
    nodes = [rule.typed for rule in rules]
    seen = set(nodes)
    for node in nodes:
        nodes += (new := [child for child in node.children if child not in seen])
        seen.update(new)
    return nodes


def _definitions(stage: CheckedStage, nodes: list[Typed]) -> Iterator[str]:
    """The `let` names and the functions that the rules spell out. `{k: v for …}` calls `dict` without naming it."""
    lets = {node.text for node in nodes if node.kind == "let"}
    yield from (f"`{name}` = {_code(source)}" for name, source in stage.spec.let.items() if name in lets)
    called = {node.value for node in nodes if node.kind == "call" and not node.text.lstrip("( ").startswith("{")}
    yield from (f"`{signature(name).replace('?', '')}`: {FUNCTIONS[name].doc}" for name in sorted(called))


def _advice(stage: CheckedStage, nodes: list[Typed]) -> Iterator[str]:
    """Where the rules compute otherwise than the model, or its JavaScript, would by itself."""
    operations = [node for node in nodes if node.kind in ("call", "binary")]
    on_fractions = {
        node.value
        for node in operations
        if any("number" in type.kinds for type in (node.type, *(child.type for child in node.children)))
    }
    if any(node.value == "round" for node in operations):
        in_code = f" `Math.round` and `toFixed` get some halves wrong; use `{javascript.ROUND}`"
        yield _ROUNDING + (in_code if stage.is_program else "")
    if stage.is_program and on_fractions & {"sum", "mean", "+", "-", "*", "/"}:
        yield f"{_EXACTNESS} Float noise in a number that you report is tolerated, but remove it before you compare."
    if stage.is_program and on_fractions & {"floor", "ceil", "//", "%"}:
        yield f"In the rules, `floor(1.15 * 100)` is 115. Use `{javascript.FLOOR}`; `ceil(x)` is `-floor(-x)`."
    if any(node.value in ("sorted", "min", "max") and _holds_text(node.type) for node in operations):
        in_code = f" Compare with `{javascript.COMPARE}`, never `localeCompare`."
        yield _ORDER + (in_code if stage.is_program else "")


def _holds_text(type: Type) -> bool:
    return type.may_be(*TEXTS) or any(map(_holds_text, type.children()))
