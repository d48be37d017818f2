"""The direct route of a plan: the same tools, rules and budgets, with no program.

A program stage gives an output and an answer. A direct stage has only its final message, so here the answer becomes
one more field of the output, and the rules are pointed at it. No request is added, which would be unfair.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from ..expr.parse import Node, member, parse
from ..plan.model import AnswerRules, Plan, Stage, Use
from ..schema import refs
from ..util.jsondata import Json, dumps

_INNER = "value"
_PLAIN = {"type", "properties", "required", "additionalProperties", "title", "description", "$defs"}
_ANSWER = {"type": "string", "minLength": 1, "description": "A short final message that says only what the rest shows."}


class Packing(Struct, frozen=True):
    """How one stage's output and answer share a message."""

    field: str
    nested: bool
    """The output lies under a field of its own, as it is no plain object or a rule uses it whole."""

    def unpack(self, message: Json) -> tuple[Any, str]:
        rest = {name: value for name, value in message.items() if name != self.field}
        return rest[_INNER] if self.nested else rest, message[self.field]


def packings(plan: Plan) -> dict[str, Packing]:
    whole: set[str] = set()
    for name, stage in plan.stages.items():

        def note(source: str, name: str = name) -> str:
            whole.update(owner for _, owner, has_field in _outputs(parse(source), name) if not has_field)
            return source

        _with_rules(stage, note)
    return {
        name: Packing(
            _unused("final_message", stage.output.get("properties", ())), name in whole or not _plain(stage.output)
        )
        for name, stage in plan.stages.items()
        if stage.mode == "program" and stage.output is not None
    }


def direct(plan: Plan) -> Plan:
    packed = packings(plan)
    return replace(plan, stages={name: _stage(plan, name, packed) for name in plan.stages})


def _stage(plan: Plan, name: str, packed: dict[str, Packing]) -> Stage:
    stage = _with_rules(plan.stages[name], lambda source: _redirected(source, name, packed))
    if name not in packed or stage.output is None:
        return stage
    packing, answer, ensure = packed[name], stage.answer or AnswerRules(), dict(stage.ensure)
    # A program's output is void if too many reads failed. A direct stage would be let off.
    more = [
        (f"few_failures_of_{t}", _tolerance(t, use)) for t, use in stage.tools.items() if plan.tools[t].effect == "read"
    ]
    more += [("mention", f"mentions(output.{packing.field}, ({each}))") for each in answer.mention]
    for rule, source in (*more, *answer.ensure.items()):
        ensure[_unused(rule, ensure)] = source
    tools = {tool: replace(use, in_program=False) for tool, use in stage.tools.items()}
    output = _schema(stage.output, packing)
    return replace(stage, mode="direct", program=None, tools=tools, output=output, ensure=ensure, answer=None)


def _tolerance(tool: str, use: Use) -> str:
    calls, errors = member("calls", tool), member("errors", tool)
    failed = f"len({errors})"
    if use.approval != "never":
        failed = f'len([e for e in {errors} if e.error.code != "denied"])'
    if use.tolerate_percent:
        return f"{failed} * 100 <= {use.tolerate_percent!r} * ({failed} + len({calls}))"
    return f"{failed} <= {use.tolerate}"


def _plain(schema: Json) -> bool:
    closed = schema.get("type") == "object" and schema.get("additionalProperties", False) is False
    return closed and "properties" in schema and schema.keys() <= _PLAIN and '"$ref":"#"' not in dumps(schema)


def _schema(output: Json, packing: Packing) -> Json:
    if packing.nested:
        output = refs.under(_INNER, output)
    properties = output["properties"] | {packing.field: _ANSWER}
    return output | {"properties": properties, "required": [*output.get("required", ()), packing.field]}


def _unused(name: str, taken: Any) -> str:
    while name in taken:
        name += "_"
    return name


def _with_rules(stage: Stage, change: Callable[[str], str]) -> Stage:
    def each(rules: dict[str, str]) -> dict[str, str]:
        return {name: change(source) for name, source in rules.items()}

    def use(rules: Use) -> Use:
        allow, once_per = rules.allow and change(rules.allow), rules.once_per and change(rules.once_per)
        return replace(rules, allow=allow, once_per=once_per, approval=change(rules.approval))

    return replace(
        stage,
        tools={name: use(rules) for name, rules in stage.tools.items()},
        let=each(stage.let),
        ensure=each(stage.ensure),
        answer=stage.answer
        and AnswerRules(mention=tuple(map(change, stage.answer.mention)), ensure=each(stage.answer.ensure)),
        handoff=tuple(replace(entry, when=entry.when and change(entry.when)) for entry in stage.handoff),
    )


def _nodes(node: Node, parent: Node | None = None) -> Iterator[tuple[Node, Node | None]]:
    yield node, parent
    for child in node.children:
        yield from _nodes(child, node)


def _outputs(root: Node, stage: str) -> Iterator[tuple[Node, str, bool]]:
    """Each place that stands for a stage's output, with that stage, and whether a field is taken from it."""
    for node, parent in _nodes(root):
        has_field = parent is not None and parent.kind == "field"
        if node.kind == "name" and node.value == "output":
            yield node, stage, has_field
        elif node.kind == "field" and (node.children[0].kind, node.children[0].value) == ("name", "stages"):
            yield node, node.children[1].value, has_field


def _redirected(source: str, stage: str, packed: dict[str, Packing]) -> str:
    root = parse(source)
    edits = {}
    for node, owner, _ in _outputs(root, stage):
        if owner in packed and packed[owner].nested:
            edits[node.start, node.end] = f"{source[node.start : node.end]}.{_INNER}"
    for node, _ in _nodes(root) if stage in packed else ():
        if (node.kind, node.value) == ("name", "answer"):
            edits[node.start, node.end] = source[node.start : node.end].replace(
                "answer", f"output.{packed[stage].field}"
            )
    for (start, end), text in sorted(edits.items(), reverse=True):
        source = source[:start] + text + source[end:]
    return source
