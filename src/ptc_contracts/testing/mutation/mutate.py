"""The mutants of a scenario, and which of them the contract believes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from msgspec import Struct

from ...errors import UsageError
from ...expr.mentions import Text
from ...expr.values import keyer
from ...plan.checked import CheckedStage
from ...plan.model import STAGE_INPUT
from ...result import StageResult
from ...schema.types import ANY, Type
from ...util import jsondata
from ...util.jsondata import KeyPath, canonical, dumps, leaves, show
from ..scenarios.expect import differences
from ..scenarios.run import Outcome
from ..simulator.script import Call, Program, Say, Turn
from . import tampering, values
from .replay import Replayer, Telling

_MOST_LISTS = 50


class Mutant(Struct, frozen=True):
    stage: str
    kind: str
    """`change`, `drop`, `duplicate`, `invent`, `swap`, `skip` or `cut`."""
    field: str
    """What needs a rule if the mutant survived: `output.<field>`, `calls.<tool>` or `answer`."""
    lie: str
    survived: bool


def mutate(outcome: Outcome) -> list[Mutant]:
    """Try lies on each stage that passed. No handler runs: calls are answered as they were in `outcome`."""
    replayer = Replayer(outcome)
    stages = outcome.scenario.contract.checked.stages
    return [
        mutant
        for name, passed in outcome.result.stages.items()
        for mutant in _Stage(replayer, stages[name], passed, is_last=_has_last_word(outcome, name)).mutants()
    ]


def _has_last_word(outcome: Outcome, stage: str) -> bool:
    """Whether the run ends with a scripted message of this stage, and not with an output that was read out."""
    scripted = any(isinstance(turn, Say) for turn in outcome.scenario.script.get(stage, ()))
    return scripted and outcome.result.status == "completed" and stage == list(outcome.result.stages)[-1]


def survivors(mutants: Iterable[Mutant]) -> list[Mutant]:
    """One for each kind of lie and field. A lie about two fields is left out if one about either alone survived."""
    found: dict[tuple[str, str, str], Mutant] = {}
    for mutant in mutants:
        if mutant.survived:
            found.setdefault((mutant.stage, mutant.field, mutant.kind), mutant)
    alone = {key[:2] for key in found if ", " not in key[1]}
    return [
        each
        for each in found.values()
        if ", " not in each.field or alone.isdisjoint((each.stage, field) for field in each.field.split(", "))
    ]


def _field(path: KeyPath, type: Type) -> str:
    """A path as `unchecked` writes it: with `[*]` for any row of a list or entry of a map."""
    name = "output"
    for step in path:
        known = (type.fields or {}).get(step) if isinstance(step, str) else None
        name += f".{step}" if known or (isinstance(step, str) and not type.rest) else "[*]"
        type = known or (type.item if isinstance(step, int) else type.rest) or ANY
    return name


class _Stage:
    def __init__(self, replayer: Replayer, stage: CheckedStage, passed: StageResult, *, is_last: bool) -> None:
        self._replayer, self._stage, self._passed, self._is_last = replayer, stage, passed, is_last
        self._turns = replayer.script[stage.name]
        truth = replayer.tell(stage.name, self._turns)
        if truth is None or not truth.passed:
            raise UsageError(
                f"the stage `{stage.name}` does not pass a second time with the same results, so it cannot be mutated; "
                "if it depends on the clock, set `mutate: false` in the scenario"
            )
        self._truth, self._type = truth, stage.output.type if stage.output else ANY
        names = (name if name.partition(".")[0] == "output" else f"output.{name}" for name in stage.spec.unchecked)
        self._unchecked = tuple(f"{name}{mark}" for name in names for mark in ".[")

    def mutants(self) -> Iterator[Mutant]:
        yield from self._false_outputs()
        if self._stage.is_program:
            yield from self._invented_results()
            yield from self._overlooked_rows()
        else:
            yield from self._skipped_direct_calls()
        yield from self._cut_answer()

    def _tell(self, kind: type[Program | Say], change: Callable[[Any], Turn]) -> Telling | None:
        """Tell the stage with `change` applied to its last turn of a kind."""
        turns = list(self._turns)
        index = max(index for index, turn in enumerate(turns) if isinstance(turn, kind))
        turns[index] = change(turns[index])
        return self._replayer.tell(self._stage.name, turns)

    def _tampered(self, prologue: str) -> Telling | None:
        return self._tell(Program, lambda program: Program(prologue + program.code))

    def _believed(self, telling: Telling) -> bool:
        """The answer plays no part, since a liar would make it fit."""
        return telling.accepted >= self._truth.accepted

    def _is_checked(self, path: KeyPath) -> bool:
        return not f"{_field(path, self._type)}.".startswith(self._unchecked)

    def _false_outputs(self) -> Iterator[Mutant]:
        shape, same = self._stage.output, keyer(self._type)
        seen = {same(self._passed.output)}
        accepts = self._replayer.judge(self._stage.name)
        for lie in values.lies(self._passed.output, shape.type) if shape else ():
            checked = [path for path in lie.paths if self._is_checked(path)]
            if not checked or not shape or shape.problem(lie.output, "output") or (key := same(lie.output)) in seen:
                continue
            seen.add(key)
            fields = ", ".join(dict.fromkeys(_field(path, self._type) for path in checked))
            yield Mutant(self._stage.name, lie.kind, fields, lie.told, accepts(dumps(lie.output)))

    def _invented_results(self) -> Iterator[Mutant]:
        """The program skips a call, and happens to guess its result."""
        for tool in self._stage.uses:
            for call in values.spread([each for each in self._truth.calls.values() if _own(each.tool) == tool]):
                if telling := self._tampered(tampering.skipping(call.number, call.result)):
                    yield self._skipped(call.tool, call.args, telling)

    def _skipped(self, tool: str, args: Any, telling: Telling) -> Mutant:
        which = "" if args is None else f" with {show(args, 60)}"
        lie = f"`{tool}` is never called{which}, and the {'output' if self._stage.output else 'answer'} stays the same"
        believed = self._believed(telling) if self._stage.output else telling.passed
        return Mutant(self._stage.name, "skip", f"calls.{_own(tool)}", lie, believed)

    def _overlooked_rows(self) -> Iterator[Mutant]:
        """The program overlooks one row of what it is given, and is honest about the rest."""
        seen: set[tuple[str, str]] = set()
        for call in self._truth.calls.values():
            for path, rows in _lists(call.result, ()):
                if (call.tool, _field(path, ANY)) in seen or len(seen) >= _MOST_LISTS:
                    continue
                seen.add((call.tool, _field(path, ANY)))
                for index in values.spread(list(range(len(rows)))):
                    telling = self._tampered(tampering.overlooking(call.number, path, index))
                    if telling and (field := self._difference(telling)):
                        place = jsondata.dotted(path if call.tool == STAGE_INPUT else (f"{call.tool}()", *path))
                        lie = f"the program overlooks {show(rows[index], 60)} in `{place}`"
                        yield Mutant(self._stage.name, "skip", field, lie, self._believed(telling))

    def _difference(self, telling: Telling) -> str | None:
        if skipped := self._truth.calls.keys() - telling.calls.keys():
            return f"calls.{_own(self._truth.calls[min(skipped)].tool)}"
        shape = self._stage.output
        outputs = [shape.from_wire(each.output) for each in (self._truth, telling)] if shape else [None, None]
        return next(
            (_field(path, self._type) for path, _, _ in differences(outputs[0], outputs[1]) if self._is_checked(path)),
            None,
        )

    def _skipped_direct_calls(self) -> Iterator[Mutant]:
        """Each write is skipped alone. A model may look around, so a tool's reads are skipped all at once."""
        stage = self._stage
        used = {name for rule in (*stage.ensure.values(), *stage.answer_ensure.values()) for name in rule.typed.free}
        reports = stage.output or stage.spec.answer or self._is_last
        for name, use in stage.uses.items():
            calls = [each for each in self._truth.direct_calls if _own(each.tool) == name]
            matters = used & {f"calls.{name}", f"errors.{name}"} or (use.tool.is_write and reports)
            groups = [[each] for each in values.spread(calls)] if use.tool.is_write else [calls]
            for skipped in groups if calls and matters else ():
                if telling := self._replayer.tell(stage.name, _without(self._turns, skipped)):
                    yield self._skipped(skipped[0].tool, skipped[0].args if use.tool.is_write else None, telling)

    def _cut_answer(self) -> Iterator[Mutant]:
        """Prose that no rule covers counts only if it is the run's last word."""
        stage, answer = self._stage, self._passed.answer
        if not answer or not (stage.spec.answer or self._is_last) or (stage.output and not stage.is_program):
            return
        facts = [leaf for _, leaf in leaves(self._passed.output) if not isinstance(leaf, bool | dict | None)]
        kept = answer[: min(len(answer) // 2, 20)]
        while kept.strip() and len(Text(kept).missing(facts)) < len(facts):
            kept = kept[: len(kept) // 2]
        if stage.output and len(Text(answer).missing(facts)) == len(facts):
            return  # It gave no value of the output, so a cut loses none.
        kept = f"{kept.rstrip()}…"
        if telling := self._tell(Say, lambda said: Say(kept)):
            yield Mutant(stage.name, "cut", "answer", f"the answer is cut to {show(kept)}", telling.passed)


def _own(name: str) -> str:
    """The contract's tool, which for `server.tool` is the server."""
    return name.partition(".")[0]


def _lists(value: Any, path: KeyPath) -> Iterator[tuple[KeyPath, list[Any]]]:
    if isinstance(value, list) and value:
        yield path, value
        for index in values.spread(list(range(len(value)))):
            yield from _lists(value[index], (*path, index))
    elif isinstance(value, dict):
        for key in list(value)[:100]:
            yield from _lists(value[key], (*path, key))


def _without(turns: list[Turn], skipped: list[Call]) -> list[Turn]:
    keys = set(map(canonical, skipped))
    kept = ([c for c in turn if canonical(c) not in keys] if isinstance(turn, list) else turn for turn in turns)
    return [turn for turn in kept if turn != []]
