"""Where a valid contract would accept a lie, or get less help from the API than its author may think."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import reduce

from ..expr.claims import claims, holds_when_empty
from ..expr.parse import member
from ..expr.typed import POSITION, SIZE, Typed, overlap
from ..plan.checked import CheckedStage, CheckedTool, CheckedUse
from ..schema.types import NUMBERS, Origin, Type
from ..util.diagnostics import Finding, suggest
from ..util.jsondata import KeyPath

_CEILINGS = {"maximum", "exclusiveMaximum"}
_LEDGER = ("calls", "errors")
_EVIDENCE = (*_LEDGER, "input", "stages", "context")


def _claims(stage: CheckedStage) -> list[Typed]:
    return [claim for rule in stage.ensure.values() for claim in claims(rule.typed)]


def _inside(type: Type) -> list[tuple[str, Type]]:
    return [*(type.fields or {}).items(), *(("*", child) for child in (type.item, type.rest) if child)]


def _leaves(type: Type, origin: Origin) -> Iterator[Origin]:
    if inner := _inside(type):
        for step, child in inner:
            yield from _leaves(child, (*origin, step))
    elif len(type.choices or "many") > 1 or len(type.kinds) > 1:
        yield origin


def _written(origin: Origin) -> str:
    return "".join("[*]" if step == "*" else f".{step}" for step in origin[1:]).removeprefix(".")


def _reads(reads: Iterable[Origin], leaf: Origin) -> bool:
    return any(overlap(read, leaf) for read in reads)


def _grounded(stage: CheckedStage, leaves: list[Origin]) -> set[Origin]:
    """A field is grounded by a test that also reads evidence, or that derives it from fields that are grounded."""
    below = _by_prefix(leaves)
    grounded: set[Origin] = set()
    waiting = []
    for claim in _claims(stage):
        fields = {leaf for read in claim.reads for leaf in _overlapping(read, below)}
        if any(read[0] in _EVIDENCE for read in claim.reads):
            grounded |= fields
        else:
            waiting.append((fields, [read[:-1] for read in claim.reads if read[-1] == SIZE]))
    while True:
        before = len(grounded)
        for fields, counted in waiting:
            loose = fields - grounded
            # The size of a list says nothing of its own items, and one test cannot settle two fields.
            sizes = (each for each in counted if not _reads(loose, each))
            if len({leaf[:2] for leaf in loose}) == 1 and (
                fields & grounded or any(not grounded.isdisjoint(below.get(each, ())) for each in sizes)
            ):
                grounded |= loose
        if len(grounded) == before:
            return grounded


def _by_prefix(leaves: list[Origin]) -> dict[Origin, list[Origin]]:
    below: dict[Origin, list[Origin]] = {}
    for leaf in leaves:
        for length in range(1, len(leaf) + 1):
            below.setdefault(leaf[:length], []).append(leaf)
    return below


def _overlapping(read: Origin, below: dict[Origin, list[Origin]]) -> list[Origin]:
    """The leaves inside what is read, or the one that it lies inside."""
    prefixes = (read[:length] for length in range(1, len(read)))
    return below.get(read) or [prefix for prefix in prefixes if below.get(prefix) == [prefix]]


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


def _evidence_tools(stage: CheckedStage, tests: list[Typed]) -> Iterator[tuple[str, KeyPath, list[Typed]]]:
    """The reads that an output rests on, each with the tests about its calls.

    In a direct stage, a read that no rule uses is the model's own affair.
    """
    about: dict[str, list[Typed]] = {}
    used = {read[1] for test in tests for read in test.reads if read[0] == "calls"}
    for test in tests:
        for name in {read[1] for read in test.reads if read[0] in _LEDGER}:
            about.setdefault(name, []).append(test)
    for name, use in stage.uses.items():
        if not use.tool.is_write and (stage.is_program or name in used):
            yield name, ("stages", stage.name, "tools", name), about.get(name, [])


def _covers(test: Typed, tool: str, demanded: set[Origin]) -> bool:
    """Whether a test fails if calls are skipped. `demanded` holds what the output must report whatever is called."""
    if holds_when_empty(test, f"calls.{tool}", f"errors.{tool}"):
        return False
    own = {read for read in test.reads if read[0] in _LEDGER and read[1] == tool}
    others = test.reads - own
    if ("calls", tool, POSITION) in own:
        return True
    if not others:
        return not all(read[-1] == SIZE or "result" in read for read in own) or all(read[-1] == SIZE for read in own)
    reported = {read for read in others if read[0] == "output"}
    if reported and not _reads(own, ("calls", tool, "*", "args")):
        return reported <= demanded and all(read[-1] == SIZE for read in own)
    return others != reported or any(read[-1] != SIZE and read in demanded for read in reported)


def unchecked_coverage(stage: CheckedStage) -> Iterator[Finding]:
    tests = _claims(stage)
    demanded = {
        read
        for test in tests
        if "output" in test.free and len(test.free) > 1 and not any(read[0] in _LEDGER for read in test.reads)
        if not holds_when_empty(test, "output")
        for read in test.reads
    }
    for tool, path, about in _evidence_tools(stage, tests):
        if not any(_covers(test, tool, demanded) for test in about):
            message = f"no rule says which calls to `{tool}` must be made, so skipped work would pass"
            help = f"add an `ensure` rule such as `same({member('calls', tool)}[*].args.<name>, unique(input.<list>))`"
            yield Finding("unchecked-coverage", message, path, help, on_key=True)


def _unread_options(type: Type, origin: Origin, reads: set[Origin]) -> Iterator[Origin]:
    """The arguments, at any depth, that may be absent or null and that no rule reads."""
    for step, child in _inside(type):
        inner = (*origin, step)
        if step != "*" and "null" in child.kinds and len(child.kinds) > 1:
            if not _reads(reads, inner):
                yield inner
                continue
            if (*inner, SIZE) in reads:  # Compared with null as a whole.
                continue
        yield from _unread_options(child, inner, reads)


def _argument_reads(use: CheckedUse, tests: Iterable[Typed]) -> set[Origin]:
    own = ("calls", use.tool.name, "*", "args")
    reads = {read[3:] for test in tests for read in test.reads if read[:4] == own}
    return reads | use.allow.typed.touches() if use.allow else reads


def unconstrained_argument(stage: CheckedStage) -> Iterator[Finding]:
    for name, path, about in _evidence_tools(stage, _claims(stage)):
        use = stage.uses[name]
        reads = _argument_reads(use, about)
        for origin in _unread_options(use.tool.offered.type, ("args",), reads) if _is_function(use.tool) else ():
            argument = _written(origin)
            message = f"no rule reads the optional argument `{argument}`, so `{name}` could be narrowed unseen"
            spelt = reduce(lambda base, step: f"{base}[*]" if step == "*" else member(base, step), origin)
            test = f"all(v == null for v in {spelt})" if "*" in origin else f"{spelt} == null"
            yield Finding("unconstrained-argument", message, path, f"constrain it in `allow`, as in `{test}`", True)


def unconstrained_subject(stage: CheckedStage) -> Iterator[Finding]:
    """A read's argument and the input's field of the same name, where no rule reads either."""
    unread = {name for name in stage.contract.input.type.fields or () if not stage.reads("input", name)}
    for name, path, about in _evidence_tools(stage, _claims(stage)) if unread else ():
        use = stage.uses[name]
        reads = _argument_reads(use, about)
        for argument in use.tool.offered.schema.get("required", ()) if _is_function(use.tool) else ():
            if argument in unread and not _reads(reads, ("args", argument)):
                message = f"no rule ties the argument `{argument}` to the input, so `{name}` could look up another"
                help = f"constrain it in `allow`, as in `{member('args', argument)} == {member('input', argument)}`"
                yield Finding("unconstrained-argument", message, path, help, on_key=True)


def unconstrained_amount(stage: CheckedStage) -> Iterator[Finding]:
    """A number in a write that neither a rule, nor a bound, nor a person checks."""
    for name, use in stage.uses.items():
        if not use.tool.is_write or use.approval is True or not _is_function(use.tool):
            continue
        reads = _argument_reads(use, [*_claims(stage), *(rule.typed for rule in stage.answer_ensure.values())])
        reads |= use.approval.typed.touches() if use.approval else set()
        parts = use.tool.offered.schema.get("properties", {})
        for argument, type in (use.tool.offered.type.fields or {}).items():
            bounded = type.choices or (isinstance(part := parts.get(argument), dict) and part.keys() & _CEILINGS)
            if type.kinds & NUMBERS and not bounded and not _reads(reads, ("args", argument)):
                message = f"no rule reads the argument `{argument}`, so `{name}` could write any number unasked"
                help = "tie it to verified data in `allow`, give its type an upper bound, or require `approval`"
                yield Finding("unconstrained-argument", message, ("stages", stage.name, "tools", name), help, True)


def _is_function(tool: CheckedTool) -> bool:
    """The schemas of the other kinds are the API's own, and are not sent."""
    return tool.spec.kind == "function"


def unreported_errors(stage: CheckedStage) -> Iterator[Finding]:
    rules = [*stage.ensure.values(), *stage.answer_ensure.values(), *stage.mention]
    for name, use in stage.uses.items():
        tolerant = use.spec.tolerate or use.spec.tolerate_percent
        if tolerant and not any(f"errors.{name}" in rule.typed.free for rule in rules):
            message = f"calls to `{name}` may fail, and no rule makes the output say so"
            help = f"add an `ensure` rule such as `output.failed == len({member('errors', name)})`"
            yield Finding("unreported-errors", message, ("stages", stage.name, "tools", name, "tolerate"), help, True)


STAGE_WARNINGS = (
    ungrounded_output,
    unchecked_coverage,
    unconstrained_argument,
    unconstrained_subject,
    unconstrained_amount,
    unreported_errors,
)
