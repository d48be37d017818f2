"""Mutants that give a false answer after the true calls and the true output."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from ...expr.mentions import Text
from ...util.jsondata import leaves, show
from .mutant import Mutant
from .replay import StageReplay
from .values import spread

INVENTED = "The total is 48,213.57, as ticket ZX-90417 shows."
_FAR_OFF = "48213"
"""No sum or rounding of a scenario's figures is likely to give this."""


def mutants(replay: StageReplay, *, has_last_word: bool) -> Iterator[Mutant]:
    """Prose that no rule covers counts only if it is the run's last word."""
    stage, answer = replay.stage, replay.passed.answer
    is_prose = stage.delivers_message and (stage.is_program or not stage.output)
    if not answer or not is_prose or not (stage.spec.answer or has_last_word):
        return
    facts = [leaf for _, leaf in leaves(replay.passed.output) if not isinstance(leaf, bool | dict | None)]
    false_answers = [*_cut(answer, facts, has_output=stage.output is not None)] if _must_report(replay) else []
    false_answers += _changed(answer, facts)
    if stage.is_grounded:
        false_answers.append(("invent", f"{answer} {INVENTED}", f'the answer adds "{INVENTED}"'))
    for kind, text, lie in false_answers:
        if played := replay.play(replay.moves(answer=text)):
            yield Mutant(stage.name, kind, "answer", lie, played.passed is not None and played.passed.answer == text)


def _must_report(replay: StageReplay) -> bool:
    """A chat's reply may be a greeting or a question, so it must report only a write or an output.

    With `answer.sources: any`, the author has said that replies go unchecked.
    """
    if replay.stage.contract.plan.chat is None:
        return True
    has_written = any(write.outcome == "done" for write in replay.original.outcome.result.writes)
    return not replay.stage.takes_any_source and (replay.stage.output is not None or has_written)


def _cut(answer: str, facts: list[Any], *, has_output: bool) -> Iterator[tuple[str, str, str]]:
    def gives_a_fact(text: str) -> bool:
        return len(Text(text).missing(facts)) < len(facts)

    if has_output and not gives_a_fact(answer):
        return
    # Half a figure would be caught as an invented one, and so hide that the answer may say nothing.
    kept = re.split(r"\S*[0-9@/]", answer[: min(len(answer) // 2, 20)])[0]
    while kept.strip() and gives_a_fact(kept):
        kept = kept[: len(kept) // 2]
    kept = f"{kept.rstrip()}…"
    yield "cut", kept, f"the answer is cut to {show(kept)}"


def _changed(answer: str, facts: list[Any]) -> Iterator[tuple[str, str, str]]:
    """One number or id of the output is wrong wherever the answer gives it."""
    figures = dict.fromkeys(str(fact) for fact in facts if re.search("[0-9]", str(fact)))
    patterns = {figure: re.compile(rf"(?<![\w.,-]){re.escape(figure)}(?![\w-]|[.,][0-9])") for figure in figures}
    for figure in spread([figure for figure, pattern in patterns.items() if pattern.search(answer)]):
        false = re.sub("[0-9]+", _FAR_OFF, figure, count=1)
        text = false.join(patterns[figure].split(answer))
        yield "change", text, f"the answer says {false} in place of {figure}"
