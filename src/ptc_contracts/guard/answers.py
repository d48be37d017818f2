"""Judging an answer, and writing one from a template. An objection may name a figure, but never quotes the answer."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from ..expr.explain import Fact
from ..expr.grounding import Sources
from ..expr.indexes import Scope
from ..expr.mentions import Text
from ..expr.rule import Reason, Rule
from ..expr.values import EvaluationError
from ..plan.checked import CheckedStage
from ..plan.sources import has_unseen_results, sources
from ..plan.template import Hole, Template
from ..util.jsondata import as_text, leaves, loads, show
from .calls import Refused
from .entries import Entry
from .evidence import Evidence

_CALL_AS_TEXT = re.compile(
    r"^[ \t]{0,8}(<tool_call>|<function=|<function_calls>|\[TOOL_CALLS\]|<\|python_tag\|>|<\|tool_call)", re.MULTILINE
)
"""How the chat templates of open models mark a call, which the server should have taken out of the text."""
_HOW_TO_GROUND = "give only figures from the data, and show the terms of any sum or product"


def judge_answer(stage: CheckedStage, text: str, evidence: Evidence) -> list[Refused]:
    """The stage's own rules for an answer: `mention` and `answer.ensure`."""
    if not text.strip():
        return [Refused("answer-incomplete", "the answer is empty")]
    if _CALL_AS_TEXT.search(text):
        why = "the answer holds a tool call as text, which did not run; the server may lack a tool-call parser"
        return [Refused("answer-incomplete", why)]
    return broken_answer_rules(stage, text, evidence.scope())


def broken_answer_rules(stage: CheckedStage, text: str, scope: Scope) -> list[Refused]:
    scope["answer"] = text
    objections, indexed = [], Text(text) if stage.mention else None
    for rule in stage.mention:
        message = f"the answer must mention `{_one_line(rule)}`"
        try:
            if indexed and (missing := indexed.missing(rule.value(scope))):
                reason = rule.reason([Fact(f"it leaves out {show(missing, 2000)}", (rule.typed,))])
                objections.append(Refused("answer-incomplete", message, reason, "mention"))
        except EvaluationError as error:
            objections.append(Refused("answer-incomplete", message, rule.unevaluable(error), "mention"))
    return [*objections, *broken_rules(stage.answer_ensure, scope)]


def broken_rules(rules: Mapping[str, Rule], scope: Scope) -> Iterator[Refused]:
    for name, rule in rules.items():
        if reason := rule.objection(scope):
            yield Refused("rule-failed", f"the rule `{name}` failed", reason, name)


def judge_grounding(
    text: str,
    stages: Sequence[tuple[CheckedStage, Evidence]],
    inherited: Iterable[Entry] = (),
    told: Iterable[Any] = (),
    *,
    is_watched: bool = False,
) -> list[Refused]:
    """Whether every figure of an answer has a source in one of the stages that it answers for.

    The last of `stages` is the one in which it was written. `inherited` are the writes of the stages that it took over
    from, and `told` is whatever else the host showed the model. Both add to the default sources.
    """
    scopes = [(stage, evidence.scope()) for stage, evidence in stages]
    last = stages[-1][0]
    if not last.is_grounded or any(stage.takes_any_source for stage, _ in scopes):
        return []
    if is_watched and any(has_unseen_results(stage, scope) for stage, scope in scopes):
        return []
    values = [value for stage, scope in scopes for value in sources(stage, scope)]
    history = [*told, *(write.reply for write in inherited)] if last.sources is None else []
    # A chat's history is long, and most answers rest on its end. So it is read backwards, in growing parts.
    length = 0
    while True:
        recent = map(_parsed, history[max(0, len(history) - length) :])
        objections = _ungrounded("the answer", text, Sources((*values, *recent)))
        if not objections or length >= len(history):
            return objections
        length = 8 + 4 * length


def _parsed(told: Any) -> Any:
    """A tool's result is known as text, in which `[5,120]` would read as one number."""
    if isinstance(told, str) and told.startswith(("{", "[")):
        with suppress(ValueError):
            return loads(told)
    return told


def _ungrounded(subject: str, text: str, known: Sources) -> list[Refused]:
    figures = known.ungrounded(text)
    if not figures:
        return []
    named = ", ".join(map(show, figures))
    return [
        Refused(
            "answer-ungrounded", f"{subject} has figures with no source", Reason(named, f"{named}; {_HOW_TO_GROUND}")
        )
    ]


def write_answer(template: Template, scope: Scope) -> str:
    """Raises `Refused` if a hole has no value for this output."""
    return "".join(part if isinstance(part, str) else _filled(part, scope) for part in template)


def _filled(hole: Hole, scope: Scope) -> str:
    try:
        return hole.text(hole.rule.value(scope))
    except EvaluationError as error:
        message = f"the answer's template needs `{_one_line(hole.rule)}`"
        raise Refused("answer-incomplete", message, hole.rule.unevaluable(error), "template") from None


def ungrounded_holes(stage: CheckedStage, scope: Scope) -> list[Refused]:
    """A hole may pass on the model's own words or numbers, from an `unchecked` field. These still need a source."""
    if not stage.worded_holes or stage.takes_any_source:
        return []
    values = [leaf for rule in stage.worded_holes for _, leaf in leaves(rule.value(scope))]
    subject = " or ".join(f"`{_one_line(rule)}`" for rule in stage.worded_holes)
    earlier_messages = scope.get("chat.messages", ()) if stage.sources is None else ()
    known = Sources((*sources(stage, scope), *earlier_messages))
    words = [value for value in values if isinstance(value, str)]
    for number in (as_text(value) for value in values if type(value) in (int, float)):
        if known.ungrounded(f"${number}") and known.ungrounded(f"{number}%"):  # Cents and shares may be scaled.
            words.append(number)
    return _ungrounded(subject, "\n\n".join(words), known)


def _one_line(rule: Rule) -> str:
    return " ".join(rule.source.split())
