"""The outline of a program, in a stage's own names. A weak model copies an example's names, so none is made up.

The outline fills in only what the rules dictate. It always has a gap, so that a mere copy of it cannot run.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..expr.parse import member
from ..expr.typed import Typed
from ..util.jsondata import dumps
from ..util.markdown import fenced
from .checked import CheckedStage, CheckedTool, CheckedUse

_GAP = "…"
_INTRODUCTION = "An outline of the program. Replace each `…`, and change the calls as the goal and the rules require:"
_MOST_CALLS = 3
_DATA_PATH = re.compile(r"(?:input|stages)(?:\.\w+)+")
"""A rule and a program spell such a path alike."""
_TAKEN_NAMES = {
    *("input", "stages", "tools", "arguments", "await", "break", "case", "catch", "class", "const", "continue"),
    *("debugger", "default", "delete", "do", "else", "enum", "eval", "export", "extends", "false", "finally", "for"),
    *("function", "if", "implements", "import", "in", "instanceof", "interface", "let", "new", "null", "package"),
    *("private", "protected", "public", "return", "static", "super", "switch", "this", "throw", "true", "try"),
    *("typeof", "var", "void", "while", "with", "yield"),
}
"""The outline's own names, and those that JavaScript reserves."""


def program_outline(stage: CheckedStage) -> str:
    """The outline as the model is shown it, in Markdown."""
    calls = [call for use in stage.uses.values() if (call := _call(stage, use))][:_MOST_CALLS]
    lines = ["const { input, stages } = await tools.stage_input({});"]
    lines += [f"const result{number} = await {call}" for number, call in enumerate(calls, 1)]
    if len(calls) < len(stage.uses):
        lines.append(f"{_GAP} // Any other calls that the goal needs.")
    fields = stage.asked.type.fields if stage.asked else None
    output = _object(dict.fromkeys(fields, _GAP)) if fields else _GAP
    code = "\n".join([*lines, f"const output = {output};", "text(JSON.stringify(output));"])
    return f"{_INTRODUCTION}\n\n{fenced(code, 'js')}"


def _call(stage: CheckedStage, use: CheckedUse) -> str | None:
    """A write is left out unless a rule demands it for each item of a list. To allow a write is not to ask for it."""
    tool = use.tool
    args = dict.fromkeys(tool.offered.schema.get("required", ()), _GAP)
    function, result = member("tools", tool.name), _result(tool)
    for name in args:
        for test in use.allow.typed.conjuncts() if use.allow else ():
            args[name] = next(_data_paired_with(f"args.{name}", test, "=="), args[name])
    tests = [test for rule in stage.ensure.values() for test in rule.typed.conjuncts()]
    for name in args:
        for test in tests:
            if items := next(_data_paired_with(f"calls.{tool.name}[*].args.{name}", test, "same"), None):
                each = name if name.isidentifier() and name not in _TAKEN_NAMES else "item"
                call = f"Promise.all({items}.map({each} => {function}({_object(args | {name: each})})));"
                return f"{call} // [{result}, ...]" if result else call
    if tool.is_write:
        return None
    call = f"{function}({_object(args)});"
    return f"{call} // {result}" if result else call


def _data_paired_with(expression: str, test: Typed, operation: str) -> Iterator[str]:
    """The path in the stage's data that `test` compares with `expression`, if it is such a test."""
    if test.kind in ("call", "compare") and test.value == operation:
        operands = [child.text for child in test.children]
        if expression in operands:
            yield from filter(_DATA_PATH.fullmatch, operands)


def _result(tool: CheckedTool) -> str | None:
    """The fields of a result. Without them, a weak model reads `.result` as the rules do."""
    if not tool.returns or tool.returns.wrapped or not tool.returns.type.fields:
        return None
    return "{ " + ", ".join(map(_key, tool.returns.type.fields)) + " }"


def _object(values: dict[str, str]) -> str:
    members = ", ".join(name if name == value else f"{_key(name)}: {value}" for name, value in values.items())
    return f"{{ {members} }}" if members else "{}"


def _key(name: str) -> str:
    return name if name.isidentifier() else dumps(name)
