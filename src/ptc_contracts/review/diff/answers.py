"""What a change to an answer's template or sources means."""

from __future__ import annotations

from collections.abc import Iterator

from ...plan.checked import CheckedStage
from ...plan.template import Hole
from .change import Change
from .rules import Rules


def template(place: str, old: CheckedStage, new: CheckedStage, rules: Rules) -> Iterator[Change]:
    before, after = (stage.spec.answer.template if stage.spec.answer else None for stage in (old, new))
    if before is None or after is None:
        if after is not None:
            yield Change("narrows", place, "added: the guard writes the answer", None, after)
        elif before is not None:
            yield Change("widens", place, "removed: the answer is no longer exact", before)
        return
    old_holes, new_holes = ([part for part in stage.template or () if isinstance(part, Hole)] for stage in (old, new))
    pairs = zip(old_holes, new_holes, strict=False)
    if len(old_holes) != len(new_holes) or not all(
        a.format == b.format and rules.same(a.rule, b.rule) for a, b in pairs
    ):
        yield Change("widens", place, "its holes have changed, so the answer states other values", before, after)
    elif before != after:
        yield Change("wording", place, "changed", before, after)


def sources(place: str, old: CheckedStage, new: CheckedStage, rules: Rules) -> Iterator[Change]:
    shown = _sources(old), _sources(new)
    if old.takes_any_source != new.takes_any_source:
        if new.takes_any_source:
            yield Change("widens", place, "the answer's figures no longer need a source", *shown)
        else:
            yield Change("narrows", place, "the answer's figures now need a source", *shown)
    elif old.sources is not None and new.sources is not None:
        for change in rules.listed(place, old.sources, new.sources):
            # Unlike a rule, a source permits something by being there.
            yield Change("narrows" if change.new is None else "widens", place, change.message, change.old, change.new)
    elif (old.sources is None) != (new.sources is None):
        yield Change("widens", place, "the answer's figures have other sources", *shown)


def _sources(stage: CheckedStage) -> str:
    listed = stage.spec.answer_sources
    return "the default" if listed is None else listed if listed == "any" else f"[{', '.join(listed)}]"
