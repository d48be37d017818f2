"""The direct route of a plan: the same tools, rules and budgets, with no program.

A program stage gives an output and an answer. A direct stage has only its final message, so here the answer becomes
one more field of the output, and the rules are pointed at it. No request is added, which would be unfair.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from ..expr.parse import Node, member, parse
from ..plan.checked import CheckedPlan, CheckedStage
from ..plan.model import AnswerRules, Plan, Stage, Use
from ..schema import refs
from ..schema.types import Origin, Type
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


def packings(contract: CheckedPlan) -> dict[str, Packing]:
    """A packing for each program stage whose model gives both an output and an answer."""
    whole: set[str] = set()
    for name, checked in contract.stages.items():

        def note(source: str, name: str = name) -> str:
            whole.update(owner for _, owner, has_field in _outputs(parse(source), name) if not has_field)
            return source

        _with_rules(checked, note)
    return {
        name: Packing(
            _unused("final_message", stage.output.get("properties", ())), name in whole or not _plain(stage.output)
        )
        for name, stage in contract.plan.stages.items()
        if stage.mode == "program" and stage.output is not None and not (stage.answer and stage.answer.template)
    }


def direct(contract: CheckedPlan) -> Plan:
    packed = packings(contract)
    return replace(contract.plan, stages={name: _stage(each, packed) for name, each in contract.stages.items()})


def _stage(checked: CheckedStage, packed: dict[str, Packing]) -> Stage:
    def redirected(source: str) -> str:
        return _redirected(source, checked.name, packed)

    stage = _with_rules(checked, redirected)
    if not checked.is_program or stage.output is None:
        return stage
    # Failed reads void a program's output. They count against a direct stage only under an explicit `tolerate`.
    tools = {name: replace(use, in_program=False, tolerate_is_explicit=True) for name, use in stage.tools.items()}
    as_direct = replace(stage, mode="direct", program=None, tools=tools)
    if checked.name not in packed:
        return as_direct
    packing, answer, ensure = packed[checked.name], stage.answer or AnswerRules(), dict(stage.ensure)
    message = f"output.{packing.field}"
    more = [("mention", f"mentions({message}, ({each}))") for each in answer.mention]
    if checked.is_grounded:
        more.append(("grounded", f"grounded({message}, ({', '.join(map(redirected, _sources(checked)))}))"))
    for rule, source in (*more, *answer.ensure.items()):
        ensure[_unused(rule, ensure)] = source
    unchecked = [_under_inner(each) if packing.nested else each for each in stage.unchecked]
    return replace(
        as_direct,
        output=_schema(stage.output, packing),
        ensure=ensure,
        unchecked=(*unchecked, packing.field),
        answer=None,
        answer_sources=None,
    )


def _under_inner(unchecked: str) -> str:
    if unchecked.startswith("calls."):
        return unchecked
    is_rooted = re.match(r"output($|[.\[])", unchecked)
    return f"output.{_INNER}{unchecked.removeprefix('output') if is_rooted else f'.{unchecked}'}"


def _sources(stage: CheckedStage) -> list[str]:
    """Expressions for what the figures of the stage's answer may come from, were it a direct stage."""
    if isinstance(stage.spec.answer_sources, tuple):
        return ["null", *stage.spec.answer_sources]
    own_figures = re.findall(r"\S*[0-9]\S*", " ".join(map(str, stage.own_text)))
    found = ["input", dumps(" ".join(dict.fromkeys(own_figures)))]
    found += [f"{member('calls', tool)}[*].result" for tool in stage.uses]
    outputs = {member("stages", name): stage.contract.stages[name] for name in stage.earlier} | {"output": stage}
    for root, owner in outputs.items():
        assert owner.output is not None
        fields = owner.output.type.fields or {}
        parts: dict[Origin, tuple[str, Type]] = {(name,): (member(root, name), type) for name, type in fields.items()}
        for path, (source, type) in (parts or {(): (root, owner.output.type)}).items():
            if path not in owner.unverified and () not in owner.unverified:
                found += [source, f"len({source})"] if type.kinds == {"list"} else [source]
    return found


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


def _with_rules(checked: CheckedStage, change: Callable[[str], str]) -> Stage:
    """The stage with `change` applied to the text of each of its expressions."""
    stage = checked.spec

    def each(rules: dict[str, str]) -> dict[str, str]:
        return {name: change(source) for name, source in rules.items()}

    def use(rules: Use) -> Use:
        allow, once_per = rules.allow and change(rules.allow), rules.once_per and change(rules.once_per)
        return replace(rules, allow=allow, once_per=once_per, approval=change(rules.approval))

    def in_hole(found: re.Match[str]) -> str:
        """An even number of braces is only text."""
        return found[1] + change(found[2]) if len(found[1]) % 2 else found[0]

    def answer(rules: AnswerRules) -> AnswerRules:
        text = rules.template
        if text and checked.holes:
            holes = "|".join(re.escape(hole.source) for hole in checked.holes)
            text = re.sub(rf"(\{{+)({holes})(?=[:}}])", in_hole, text)
        return AnswerRules(mention=tuple(map(change, rules.mention)), ensure=each(rules.ensure), template=text)

    return replace(
        stage,
        tools={name: use(rules) for name, rules in stage.tools.items()},
        let=each(stage.let),
        ensure=each(stage.ensure),
        computed=each(stage.computed),
        answer=stage.answer and answer(stage.answer),
        answer_sources=tuple(map(change, sources)) if isinstance(sources := stage.answer_sources, tuple) else sources,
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
