"""Choosing the programs of a run that can be pinned, and writing them out."""

from __future__ import annotations

from pathlib import Path

from msgspec import Struct

from .. import events
from ..errors import InputError, UsageError
from ..journal.base import Journal
from ..journal.history import decided, start_of
from ..runner.recorder import contract_of
from ..util.diagnostics import suggest
from ..util.jsondata import Json
from . import accepted, unchecked
from .typed_in import typed_in


class Candidate(Struct, frozen=True):
    stage: str
    code: str
    objection: str | None
    """Why it cannot be pinned."""
    folder: Path | None
    """Where the run's contract was."""


def candidates(journal: Journal, run_id: str, stage: str | None = None) -> list[Candidate]:
    _, header, steps = journal.read(run_id)
    if header.plan.chat:
        raise UsageError(
            f"`{run_id}` belongs to a chat, whose programs are written for one message and would ignore the next; "
            "if a stage does the same for every message, write its `program` yourself"
        )
    contract = contract_of(header)
    if stage is not None and stage not in contract.stages:
        raise UsageError(f"no stage is named `{stage}`; {suggest(stage, contract.stages, 'stages')}")
    found = {name: each for name, each in accepted.programs(contract, steps).items() if stage in (None, name)}
    if not found:
        where = f"the stage `{stage}`" if stage else "any stage"
        raise UsageError(f"in the run `{run_id}`, no program of the model's passed in {where}; pin another run")
    start = start_of(steps)
    outputs = {each.stage: each.result.output for each in decided(steps, events.EndStage) if each.result}
    folder = Path(start.source).parent if start.source else None
    return [Candidate(name, each.code, _objection(each, start.input, outputs), folder) for name, each in found.items()]


def _objection(program: accepted.Accepted, input: Json, outputs: Json) -> str | None:
    stage = program.stage
    if other := next((name for name, use in stage.uses.items() if use.tool.spec.kind != "function"), None):
        return f"a pinned program can call only functions, and `{other}` is none"
    if program.inherited:
        return f"it leaves out a write to `{program.inherited}`, which an earlier program of that run had made"
    if departs := accepted.departure(program):
        return f"replayed against the run's ledger, {departs}"
    data = {"input": input, "stages": {name: outputs[name] for name in stage.earlier}}
    return unchecked.typed_in(program) or typed_in(program, data)


def save(candidate: Candidate, file: Path, *, overwrite: bool) -> None:
    data = f"// Model-written. Review it like any other code.\n{candidate.code.rstrip()}\n".encode()
    try:
        if not overwrite and file.exists() and file.read_bytes() != data:
            raise UsageError(f"{file} holds another program; pass --force to replace it, or name a file with -o")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(data)
    except OSError as error:
        raise InputError(f"cannot write {file}: {error.strerror}; name a file with -o") from None
