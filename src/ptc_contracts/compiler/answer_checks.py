"""The errors and warnings that concern `computed`, `unchecked` calls and answers."""

from __future__ import annotations

from collections.abc import Iterator

from ..expr.ingredients import ingredients
from ..expr.typed import overlap
from ..plan.checked import CheckedPlan, CheckedStage
from ..util.diagnostics import Finding, suggest


def unknown_unchecked_tool(contract: CheckedPlan) -> Iterator[Finding]:
    for name, stage in contract.stages.items():
        is_field = stage.output and "calls" in (stage.output.type.fields or ())
        for index, written in enumerate(stage.spec.unchecked):
            root, _, tool = written.partition(".")
            if root == "calls" and tool not in stage.spec.tools and not is_field:
                help = suggest(tool, stage.spec.tools, "tools of this stage")
                message = f"this stage has no tool `{tool}`" if tool else "name a tool, as in `calls.<tool>`"
                yield Finding("unknown-tool", message, ("stages", name, "unchecked", index), help)


def computed_from_context(contract: CheckedPlan) -> Iterator[Finding]:
    """The model reads an output in a later stage, or when it writes the answer. It must never read the context."""
    for name, stage in contract.stages.items():
        if not stage.spec.handoff and not (stage.is_program and stage.spec.answer and stage.template is None):
            continue
        for field, rule in stage.computed.items():
            if any(overlap(origin, secret) for origin in ingredients(rule.typed) for secret in stage.secrets):
                message = f"`{field}` would show the model a value of `context`, or a bound argument"
                help = "pick the other fields; rules and templates can read `context` directly"
                yield Finding("context-shown", message, ("stages", name, "computed", field), help)


def grounding_off(stage: CheckedStage) -> Iterator[Finding]:
    if stage.spec.answer_sources is None and (stage.delivers_message or stage.worded_holes):
        for tool in stage.unseen_tools[:1]:
            message = f"the guard cannot see all that `{tool}` shows the model, so the answer's figures are not checked"
            help = "accept that with `answer: {sources: any}`, or list the expressions that they must come from"
            yield Finding("unchecked-answer", message, ("stages", stage.name, "tools", tool), help, on_key=True)


def no_answer(stage: CheckedStage) -> Iterator[Finding]:
    may_end_the_turn = all(handoff.when is not None for handoff in stage.spec.handoff)
    if stage.contract.chat and may_end_the_turn and not stage.spec.answers:
        message = f"a turn can end at the stage `{stage.name}`, which gives the user no answer"
        help = "give it an `answer.template`, or hand off to a stage with no `output`"
        yield Finding("no-answer", message, ("stages", stage.name), help, on_key=True)


WARNINGS = (grounding_off, no_answer)
CHECKS = (unknown_unchecked_tool, computed_from_context)
