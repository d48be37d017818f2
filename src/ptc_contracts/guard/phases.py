"""The phases of a stage. Every change of phase goes through `after`, so this table is the whole of it."""

from __future__ import annotations

from enum import StrEnum

from ..errors import UsageError


class Phase(StrEnum):
    CHOOSING = "the guard is choosing what comes next"
    ASKING = "a request is due, or its response is awaited"
    CALLING = "calls or approvals are still open"
    COMPUTING = "a program is running in the sandbox"
    HELD = "a response waits for the outcome of a hosted write"
    PASSED = "the stage has passed"


class Trigger(StrEnum):
    ASK = "send a request"
    RESPONSE = "take a response"
    HOLD = "hold a response"
    RELEASE = "judge the held response"
    ADMIT = "take calls"
    CALLS_DONE = "close the batch"
    RUN = "run a program"
    PROGRAM_STOPPED = "take a program's calls or output"
    PASS = "pass the stage"


TRANSITIONS: dict[Phase, dict[Trigger, Phase]] = {
    Phase.CHOOSING: {
        Trigger.ASK: Phase.ASKING,
        Trigger.HOLD: Phase.HELD,
        Trigger.ADMIT: Phase.CALLING,
        Trigger.RUN: Phase.COMPUTING,
        Trigger.PASS: Phase.PASSED,
    },
    Phase.ASKING: {Trigger.ASK: Phase.ASKING, Trigger.RESPONSE: Phase.CHOOSING},
    Phase.CALLING: {Trigger.CALLS_DONE: Phase.CHOOSING},
    Phase.COMPUTING: {Trigger.RUN: Phase.COMPUTING, Trigger.PROGRAM_STOPPED: Phase.CHOOSING},
    Phase.HELD: {Trigger.RELEASE: Phase.CHOOSING},
    Phase.PASSED: {},
}


def after(phase: Phase, trigger: Trigger) -> Phase:
    try:
        return TRANSITIONS[phase][trigger]
    except KeyError:
        raise UsageError(f"cannot {trigger} now: {phase}") from None
