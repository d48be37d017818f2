"""The step, which is what a journal stores, and the parts of a step that a resume must reproduce."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec import Struct, field

from .. import events
from ..events import Decision, Event, error_in
from ..providers.base import RawResponse


class Step(Struct, frozen=True, gc=False):
    """An event with the decisions that it led to."""

    at: float
    event: Event
    decisions: list[Decision]
    response: RawResponse | None = field(default=None, name="heard")


def unsettled(history: Sequence[Step]) -> list[events.SettleKey]:
    """The settlements that the journal may have missed, if a process stopped just after a commit. Twice is harmless."""
    decisions = (decision for step in history for decision in step.decisions)
    latest = {each.holder: each for each in decisions if isinstance(each, events.ClaimKey | events.SettleKey)}
    return [each for each in latest.values() if isinstance(each, events.SettleKey)]


def same_effects(one: Sequence[Decision], other: Sequence[Decision]) -> bool:
    """Whether two lists of decisions do the same. Wording, diagnostics and delays may differ."""
    return one == other or _effects(one) == _effects(other)


def _effects(decisions: Sequence[Decision]) -> tuple[dict[str, bool], list[object]]:
    """Which calls are answered with an error and which with a result, and the other effects in order."""
    answers = {each.id: error_in(each.text) is None for each in decisions if type(each) is events.AnswerCall}
    return answers, [effect for effect in map(_effect, decisions) if effect is not None]


def _effect(decision: Decision) -> object:
    match decision:
        case events.Execute():
            return decision.id, decision.tool, decision.args, decision.idempotency_key
        case events.AskModel():
            return events.AskModel, decision.feedback is None, decision.force_program, decision.answer_only
        case events.EndStage(result=passed):
            return decision.stage, decision.next, passed and (passed.output, passed.answer)
        case events.Finish(result=result):
            return result.status, result.writes
        case events.OfferTools() | events.RunProgram():
            return type(decision), decision.id
        case events.Grant() | events.AskApproval() | events.ClaimKey() | events.SettleKey() | events.Pause():
            return decision
    return None
