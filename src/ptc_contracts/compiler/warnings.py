"""Where a valid contract would accept a lie, or get less help from the API than its author may think."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ..checked import CheckedPlan, CheckedStage
from ..diagnostics import Finding, suggest
from ..expr.typed import POSITION, SIZE, overlap
from ..jsondata import KeyPath
from ..schema.shape import Shape
from ..schema.types import Origin, Type

_EVIDENCE = ("calls", "errors", "input", "stages", "context")


def _tests(stage: CheckedStage) -> list[frozenset[Origin]]:
    """What each test in the stage's `ensure` reads."""
    return [test.reads for rule in stage.ensure.values() for test in rule.typed.conjuncts()]


def _leaves(type: Type, origin: Origin) -> Iterator[Origin]:
    inner = [*(type.fields or {}).items(), *(("*", child) for child in (type.item, type.rest) if child)]
    if inner:
        for step, child in inner:
            yield from _leaves(child, (*origin, step))
    elif len(type.choices or "many") > 1 or len(type.kinds) > 1:
        yield origin


def _written(origin: Origin) -> str:
    return "".join("[*]" if step == "*" else f".{step}" for step in origin[1:]).removeprefix(".")


def _reads(reads: Iterable[Origin], leaf: Origin) -> bool:
    return any(overlap(read, leaf) for read in reads)


def _grounded(stage: CheckedStage, leaves: list[Origin]) -> set[Origin]:
    """A field is grounded by a test that also reads evidence, or another field that is grounded."""
    grounded: set[Origin] = set()
    tests = [(reads, {leaf for leaf in leaves if _reads(reads, leaf)}) for reads in _tests(stage)]
    while True:
        before = len(grounded)
        for reads, fields in tests:
            sizes = [read[:-1] for read in reads if read[-1] == SIZE]
            if (
                any(read[0] in _EVIDENCE for read in reads)
                or fields & grounded
                or any(_reads(sizes, g) for g in grounded)
            ):
                grounded |= fields
        if len(grounded) == before:
            return grounded


def ungrounded_output(stage: CheckedStage) -> Iterator[Finding]:
    leaves = list(_leaves(stage.output.type, ("output",))) if stage.output else []
    names = {_written(leaf[:length]): leaf[:length] for leaf in leaves for length in range(2, len(leaf) + 1)}
    accepted = []
    for index, written in enumerate(stage.spec.unchecked):
        if origin := ("output",) if written == "output" else names.get(written.removeprefix("output.")):
            accepted.append(origin)
        else:
            path = ("stages", stage.name, "unchecked", index)
            yield Finding(
                "unknown-field", f"the output has no field `{written}`", path, suggest(written, names, "fields")
            )
    grounded = _grounded(stage, leaves)
    loose = [leaf for leaf in leaves if leaf not in grounded and not _reads(accepted, leaf)]
    # A list or object with nothing grounded in it is reported as a whole.
    partly = {leaf[:2] for leaf in set(leaves).difference(loose)}
    for origin in dict.fromkeys(leaf if leaf[:2] in partly else leaf[:2] for leaf in loose):
        name = _written(origin) or "output"
        message = f"no rule ties `{name}` to what really happened, so the model can put anything there"
        help = (
            f"add an `ensure` rule that compares it with `calls` or `input`, or accept it with `unchecked: ['{name}']`"
        )
        yield Finding("ungrounded-output", message, ("stages", stage.name, "output", *origin[1:]), help, on_key=True)


def _evidence_tools(stage: CheckedStage) -> Iterator[tuple[str, KeyPath]]:
    """The reads that an output rests on. In a direct stage, a read that no rule uses is the model's own affair."""
    used = {read[1] for reads in _tests(stage) for read in reads if read[0] == "calls"}
    for name, use in stage.uses.items():
        if not use.tool.is_write and (stage.is_program or name in used):
            yield name, ("stages", stage.name, "tools", name)


def unchecked_coverage(stage: CheckedStage) -> Iterator[Finding]:
    def covers(reads: frozenset[Origin], tool: str) -> bool:
        own = {read for read in reads if read[0] in ("calls", "errors") and read[1] == tool}
        others = {read[0] for read in reads - own}
        if ("calls", tool, POSITION) in own:
            return True
        names_calls = _reads(own, ("calls", tool, "*", "args")) or "output" not in others
        only_results = all(read[-1] == SIZE or "result" in read for read in own) and any("result" in r for r in own)
        return bool(own) and names_calls and (bool(others - {"output"}) or (not others and not only_results))

    for tool, path in _evidence_tools(stage):
        if not any(covers(reads, tool) for reads in _tests(stage)):
            message = f"no rule says which calls to `{tool}` must be made, so skipped work would pass"
            help = f"add an `ensure` rule such as `same(calls.{tool}[*].args.<name>, unique(input.<list>))`"
            yield Finding("unchecked-coverage", message, path, help, on_key=True)


def unconstrained_argument(stage: CheckedStage) -> Iterator[Finding]:
    for name, path in _evidence_tools(stage):
        use = stage.uses[name]
        schema = use.tool.offered.schema
        in_allow = use.allow.typed.reads if use.allow else frozenset()
        for argument in schema.get("properties", ()):
            if argument in schema.get("required", ()) or _reads(in_allow, ("args", argument)):
                continue
            if not any(_reads(reads, ("calls", name, "*", "args", argument)) for reads in _tests(stage)):
                message = f"no rule reads the optional argument `{argument}`, so `{name}` could be narrowed unseen"
                help = f"constrain it in `allow`, as in `args.{argument} == null`"
                yield Finding("unconstrained-argument", message, path, help, on_key=True)


def unreported_errors(stage: CheckedStage) -> Iterator[Finding]:
    rules = [*stage.ensure.values(), *stage.answer_ensure.values(), *stage.mention]
    for name, use in stage.uses.items():
        tolerant = use.spec.tolerate or use.spec.tolerate_percent
        if tolerant and not any(f"errors.{name}" in rule.typed.free for rule in rules):
            message = f"calls to `{name}` may fail, and no rule makes the output say so"
            help = f"add an `ensure` rule such as `output.failed == len(errors.{name})`"
            yield Finding("unreported-errors", message, ("stages", stage.name, "tools", name, "tolerate"), help, True)


def not_strict(contract: CheckedPlan) -> Iterator[Finding]:
    def check(shape: Shape | None, what: str, path: KeyPath) -> Iterator[Finding]:
        if shape and shape.wire.not_strict:
            message = f"{what} is sent with `strict: false`, because {shape.wire.not_strict}"
            help = "the guard still enforces the schema; without `any`, `map` and open objects, the API does too"
            yield Finding("not-strict", message, path, help, on_key=True)

    for tool in () if contract.stages else contract.tools.values():
        yield from check(tool.offered, f"`{tool.name}`", ("tools", tool.name, "args"))
    for name, stage in contract.stages.items():
        for tool in (use.tool for use in stage.uses.values()):
            yield from check(tool.offered, f"`{tool.name}`", ("tools", tool.name, "args"))
            yield from check(
                tool.returns if stage.is_program else None, f"`{tool.name}`", ("tools", tool.name, "returns")
            )
        if stage.is_program:
            yield from check(stage.given, f"`stage_input` of `{name}`", ("stages", name))
        else:
            yield from check(stage.output, f"the output of `{name}`", ("stages", name, "output"))


STAGE_WARNINGS = (ungrounded_output, unchecked_coverage, unconstrained_argument, unreported_errors)
