"""A fallback that would accept what the stage before it was rejected for."""

from __future__ import annotations

from collections.abc import Iterator

from ...expr.claims import claims
from ...expr.typed import POSITION, SIZE, Typed
from ...plan.checked import CheckedStage
from ...schema.types import Origin
from ...util.diagnostics import Finding
from .outputs import OutputLeaves, grounded_leaves
from .reading import CALL_ROOTS, ensured, is_read, spelt, written_by_guard

_BOUNDS = ("<", "<=", ">", ">=")


def weak_fallback(stage: CheckedStage) -> Iterator[Finding]:
    fallback = stage.contract.stages.get(stage.spec.on_failure or "")
    if fallback is None or _has_mistakes(fallback):
        return
    for gap, help in _gaps(stage, fallback):
        message = f"the fallback `{fallback.name}` can deliver what `{stage.name}` was rejected for: {gap}"
        yield Finding("weak-fallback", message, ("stages", stage.name, "on_failure"), help)
        return


def _has_mistakes(stage: CheckedStage) -> bool:
    return any("error" in node.type.kinds for rule in stage.rules() for node in rule.typed.nodes())


def _gaps(failed: CheckedStage, fallback: CheckedStage) -> Iterator[tuple[str, str]]:
    """Each check that the fallback lacks though it has the same field or tool, with the fix."""
    for name, use in failed.uses.items():
        other = fallback.uses.get(name)
        if other and use.tool.is_write and use.allow and not other.allow and other.approval is not True:
            yield f"it may call `{name}` with no `allow`", "give it the same `allow`, or `approval: always`"
    output = OutputLeaves(fallback)
    checked, still_checked = grounded_leaves(failed, OutputLeaves(failed)), grounded_leaves(fallback, output)
    for leaf in output.all:
        if leaf in checked and leaf not in still_checked:
            help = f"check it in `{fallback.name}` too, or give the unchecked field another name"
            yield f"no rule there checks `{spelt(leaf) or 'output'}`", help
    for name, rule in failed.ensure.items():
        for claim in claims(rule.typed):
            if _applies(claim, fallback, output) and not _has_counterpart(claim, fallback):
                yield f"it has no rule like `{name}`", f"add the rule to the `ensure` of `{fallback.name}`"


def _data(value: Typed) -> set[Origin]:
    """What an expression reads, where the size of a list stands for the list."""
    return {read[:-1] if read[-1] in (SIZE, POSITION) else read for read in value.touches()}


def _applies(claim: Typed, fallback: CheckedStage, output: OutputLeaves) -> bool:
    """Whether a test is about what the fallback delivers or calls, and the fallback has all that the test reads."""

    def exists(read: Origin) -> bool:
        if read[0] in CALL_ROOTS:
            return read[1] in fallback.uses and read[1] not in fallback.unchecked_tools
        if read[0] == "output":
            return bool(output.read_by([read]))
        return read[1] in fallback.earlier if read[0] == "stages" else read[0] != "answer"

    data = _data(claim)
    return any(read[0] in (*CALL_ROOTS, "output") for read in data) and all(map(exists, data))


def _has_counterpart(claim: Typed, fallback: CheckedStage) -> bool:
    """Whether the fallback's rules read the same data. A bound on the output is matched only by another bound."""
    if _is_bound(claim) and any(read[0] == "output" for read in claim.reads):
        reads = {read for other in ensured(fallback) if _is_bound(other) for read in _data(other)}
    else:
        reads = {read for other in (*ensured(fallback), *written_by_guard(fallback)) for read in _data(other)}
        reads |= {("output", name) for name in fallback.computed}
    return all(is_read(read, reads) for read in _data(claim) if read[0] != "errors")


def _is_bound(claim: Typed) -> bool:
    """Whether a test is `a < b` or the like, alone or for all the items of a list."""
    if (claim.kind, claim.value) == ("call", "all") and claim.children[0].kind == "comprehension":
        return _is_bound(claim.children[0].children[0])
    return claim.kind == "compare" and claim.value in _BOUNDS
