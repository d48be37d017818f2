"""Output fields that no rule ties to the facts."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ...expr.typed import SIZE, Typed
from ...plan.checked import CheckedStage
from ...schema.types import Origin
from ...util.diagnostics import Finding, suggest
from .reading import FACT_ROOTS, ensured, is_read, leaves, spelt


class OutputLeaves:
    """The innermost fields of a stage's output, found by any path that leads to them."""

    def __init__(self, stage: CheckedStage) -> None:
        self.all = list(leaves(stage.output.type, ("output",))) if stage.output else []
        self._below: dict[Origin, list[Origin]] = {}
        for leaf in self.all:
            for length in range(1, len(leaf) + 1):
                self._below.setdefault(leaf[:length], []).append(leaf)

    def below(self, origin: Origin) -> list[Origin]:
        return self._below.get(origin, [])

    def read_by(self, reads: Iterable[Origin]) -> set[Origin]:
        """The leaves inside what is read, and those that it lies inside."""
        found: set[Origin] = set()
        for read in reads:
            prefixes = (read[:length] for length in range(1, len(read)))
            found.update(self.below(read) or (prefix for prefix in prefixes if self.below(prefix) == [prefix]))
        return found


def grounded_leaves(stage: CheckedStage, output: OutputLeaves) -> set[Origin]:
    """A field is grounded by a test that also reads facts, or that derives it from fields that are grounded.

    A computed field is grounded once the fields that it reads are.
    """
    computed = {name: rule.typed for name, rule in stage.computed.items()}
    grounded = output.read_by(read for value in computed.values() for read in _looked_up(value))
    among_fields = []
    for claim in ensured(stage):
        fields = output.read_by(claim.reads)
        if _reads_facts(claim):
            grounded |= fields
        else:
            among_fields.append((fields, [read[:-1] for read in claim.reads if read[-1] == SIZE]))
    while True:
        before = len(grounded)
        for name, value in computed.items():
            if output.read_by(value.touches()) <= grounded:
                grounded.update(output.below(("output", name)))
        for fields, counted in among_fields:
            loose = fields - grounded
            # The size of a list says nothing of its own items, and one test cannot settle two fields.
            sizes = (each for each in counted if not is_read(each, loose))
            if len({leaf[:2] for leaf in loose}) == 1 and (
                fields & grounded or any(not grounded.isdisjoint(output.below(each)) for each in sizes)
            ):
                grounded |= loose
        if len(grounded) == before:
            return grounded


def _reads_facts(value: Typed) -> bool:
    return any(read[0] in FACT_ROOTS for read in value.touches())


def _looked_up(value: Typed) -> Iterator[Origin]:
    """The keys that an expression looks up among the facts, as in `lines[id]`. A made-up key is an error."""
    for node in value.nodes():
        if node.kind == "index" and _reads_facts(node.children[0]):
            yield from node.children[1].type.all_origins()


def ungrounded_output(stage: CheckedStage) -> Iterator[Finding]:
    output = OutputLeaves(stage)
    names = {spelt(leaf[:length]): leaf[:length] for leaf in output.all for length in range(2, len(leaf) + 1)}
    # A computed field is as true as the fields that it reads, and the warning is about those.
    accepted: list[Origin] = [("output", name) for name in stage.computed]
    for index, written in enumerate(stage.spec.unchecked):
        if origin := ("output",) if written == "output" else names.get(written.removeprefix("output.")):
            accepted.append(origin)
        elif not written.startswith("calls."):
            message, path = f"the output has no field `{written}`", ("stages", stage.name, "unchecked", index)
            yield Finding("unknown-field", message, path, suggest(written, names, "fields"))
    grounded = grounded_leaves(stage, output)
    loose = [leaf for leaf in output.all if leaf not in grounded and not is_read(leaf, accepted)]
    # A list or object with nothing grounded in it is reported as a whole.
    partly = {leaf[:2] for leaf in set(output.all).difference(loose)}
    for origin in dict.fromkeys(leaf if leaf[:2] in partly else leaf[:2] for leaf in loose):
        name = spelt(origin) or "output"
        message = f"no rule ties `{name}` to what really happened, so the model can put anything there"
        help = (
            f"add an `ensure` rule that compares it with `calls` or `input`, or accept it with `unchecked: ['{name}']`"
        )
        yield Finding("ungrounded-output", message, ("stages", stage.name, "output", *origin[1:]), help, on_key=True)
