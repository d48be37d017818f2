"""A journaled run as a scenario: its data, every result, the model's moves, and how it ended."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import yaml

from ... import events
from ...compiler import scalars
from ...errors import InputError, UsageError
from ...harness.steps import by_stage
from ...journal.base import Journal
from ...journal.history import start_of
from ...loop.steps import Step
from ...plan.checked import CheckedPlan
from ...runner.recorder import contract_of
from ...util.files import private
from ...util.jsondata import Json, parsed
from .. import is_scenario
from ..simulator.script import Move, Program, Refuse, Say, Search
from . import recording


def save(journal: Journal, run_id: str, contract: Path | None, target: Path | None) -> Path:
    """By default, the scenario names the file that the run began from, and is written beside it."""
    _, header, steps = journal.read(run_id)
    if header.plan.chat:
        raise UsageError("a chat cannot be exported; `ptcc show` draws it, and a scenario's `chat` can script it")
    contract = contract or Path(start_of(steps).source or "")
    if not contract.is_file():
        raise UsageError(f"cannot find the run's contract; name it: ptcc test FILE --export {run_id}")
    target = target or contract.parent / f"{run_id.replace(os.sep, '_')}.scenario.yaml"
    if not is_scenario(target):
        raise UsageError(f"the name of a scenario must end in `.scenario.yaml`, and {target} does not")
    text = scenario_text(contract_of(header), steps, Path(os.path.relpath(contract, target.parent)).as_posix())
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with open(target, "x", encoding="utf-8", opener=private) as file:
            file.write(text)
    except OSError as error:
        raise InputError(f"cannot write {target}: {error.strerror}; choose another file with -o") from None
    return target


def scenario_text(contract: CheckedPlan, steps: Sequence[Step], file: str) -> str:
    start = start_of(steps)
    model = {name: recording.moves(contract.stages[name], own) for name, own in by_stage(steps).items()}
    data = {
        "description": f"The run {start.run_id}, as it was journaled.",
        "contract": file,
        **_where(contract),
        "input": start.input,
        "context": start.context,
        "tools": msgspec.to_builtins(recording.fixtures(contract, steps)),
        "approvals": recording.approvals(steps),
        "model": {name: [_move(move) for move in moves] for name, moves in model.items() if moves},
        "expect": _expect(start.run_id, steps),
    }
    kept = {key: value for key, value in data.items() if value not in ({}, [])}
    return yaml.dump(kept, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120, default_flow_style=None)


def _where(contract: CheckedPlan) -> Json:
    """The provider and the runtime that all the stages shared, which may have been options of the run."""
    stages = contract.plan.stages.values()
    providers, runtimes = (
        {each.provider for each in stages},
        {each.runtime for each in stages if each.mode == "program"},
    )
    return {key: min(used) for key, used in (("provider", providers), ("runtime", runtimes)) if len(used) == 1}


def _move(move: Move) -> Json:
    match move:
        case Program():
            return {"program": move.code}
        case Search():
            return {"search": list(move.names)}
        case Refuse():
            return {"refuse": move.text}
        case Say():
            value = parsed(move.text)
            notes = {"citations": list(move.citations), "cut_off": move.cut_off}
            said = {"output": value} if isinstance(value, dict) else {"say": move.text}
            return said | {key: note for key, note in notes.items() if note}
    return {"call": [{call.tool: call.args} for call in (move if isinstance(move, Sequence) else [move])]}


def _expect(run_id: str, steps: Sequence[Step]) -> Json:
    decisions = [each for step in steps for each in step.decisions]
    if decisions and isinstance(decisions[-1], events.Pause):
        return {"status": "awaiting_approval"}
    if not decisions or not isinstance(decisions[-1], events.Finish):
        raise UsageError(f"the run `{run_id}` has not ended; resume it first")
    result = decisions[-1].result
    if result.status != "completed" and result.violations and result.violations[-1].code == "api-error":
        raise UsageError(f"the run `{run_id}` stopped on an API error, which a scenario cannot script; resume it first")
    expect: Json = {"status": result.status} | ({} if result.output is None else {"output": result.output})
    met = (each.rule or each.code for each in result.violations if each.code != "api-error")
    expect["violations"] = list(dict.fromkeys(met))
    expect["writes"] = [{"tool": each.tool, "args": each.args, "outcome": each.outcome} for each in result.writes]
    return expect


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _text(dumper: yaml.SafeDumper, text: str) -> yaml.ScalarNode:
    """PyYAML quotes by the rules of YAML 1.1, to which `1e3` and `09` are text."""
    needs_escapes = any(mark in text for mark in "\x85\u2028\u2029")
    style = '"' if needs_escapes or scalars.number(text) is not None else "|" if "\n" in text else None
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _text)
