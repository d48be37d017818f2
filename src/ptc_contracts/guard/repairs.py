"""What a stage tells the model after a rejection, or when it takes over from other work."""

from __future__ import annotations

from collections.abc import Iterable

from msgspec.structs import replace

from ..events import AskModel
from ..util.jsondata import dumps
from . import feedback, privacy
from .calls import Refused
from .entries import Entry
from .programs import Programs
from .records import StageRecords
from .state import StageOver


class Repairs:
    """Owns the count of a stage's repairs. `feedback.py` has the wording; this chooses what the model may be shown."""

    def __init__(self, records: StageRecords, programs: Programs) -> None:
        self._records, self._stage, self._programs = records, records.stage, programs
        self._left = records.stage.spec.repairs

    def use_one(self) -> None:
        if not self._left:
            raise StageOver("rejected", "fallback")
        self._left -= 1

    def request(self, objections: list[Refused], *, new_program: bool) -> AskModel:
        """Ask for a repair: a new program, or only a new final message. Raises `StageOver` if no repair is left."""
        self.use_one()
        ledger = self._records.ledger
        problems = [f"{each.code}: {self._reason(each) if new_program else each.public}" for each in objections]
        if new_program:  # The model has not seen what its program was told.
            refusals = list(dict.fromkeys(ledger.evidence.refusals))
            problems += map(self._without_results, refusals[: feedback.MOST_PROBLEMS])
        text = feedback.repair(problems, self._writes_note(ledger.writes), new_program=new_program)
        return AskModel(text, new_program, answer_only=self._programs.in_sandbox and not new_program)

    def takeover_note(self, *, begins_again: bool, follows_pin: bool) -> str | None:
        """What a stage's first request says of the work before it."""
        run = self._records.run
        if begins_again:
            return feedback.begun_again(self._writes_note(run.writes))
        if run.failed_stages:
            return feedback.fallback(run.failed_stages[-1], self._writes_note(run.writes))
        return self._writes_note(self._records.ledger.writes) if follows_pin else None

    def _reason(self, objection: Refused) -> str:
        """The sandbox has already taken results out of the error of a program that did not end."""
        return objection.public if objection.code == "program-incomplete" else self._without_results(objection.public)

    def _without_results(self, text: str) -> str:
        """On the local runtime, no text from a tool's result reaches the model."""
        if not self._records.is_local:
            return text
        scope = self._records.ledger.evidence.scope()
        results = [row["result"] for tool in self._stage.uses for row in scope[f"calls.{tool}"]]
        return privacy.without_results(text, results, self._known_to_model())

    def _writes_note(self, writes: Iterable[Entry]) -> str | None:
        if self._records.is_local:  # A program may have copied an argument from a result.
            known = self._known_to_model()
            writes = [replace(write, args=privacy.only_known(write.args, known)) for write in writes]
        return feedback.writes_note(writes, with_replies=not self._records.is_local)

    def _known_to_model(self) -> str:
        """The prompt, the stage's data, the model's own program, and the tools' errors, which are meant for it."""
        evidence, program = self._records.ledger.evidence, self._programs.current
        errors = [row["error"] for tool in self._stage.uses for row in evidence.failures(tool)]
        return "\n".join(
            [self._stage.spec.prompt, program.code if program else "", dumps([self._records.given, errors])]
        )
