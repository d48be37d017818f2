"""Reads that the model could skip without failing a rule."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from ...expr.claims import holds_when_empty, holds_without_calls
from ...expr.parse import member
from ...expr.typed import POSITION, SIZE, Typed
from ...plan.checked import CheckedStage, CheckedUse
from ...schema.types import Origin
from ...util.diagnostics import Finding
from .reading import CALL_ROOTS, at_tool, ensured, is_read, tools_read, written_by_guard

_PAGE_ARGUMENTS = ("cursor", "after", "page_token", "next_token", "starting_after", "page", "offset")


def unchecked_coverage(stage: CheckedStage) -> Iterator[Finding]:
    tests = ensured(stage)
    about: dict[str, list[Typed]] = {}
    for test in tests:
        for tool in tools_read(test.reads):
            about.setdefault(tool, []).append(test)
    demanded = _demanded_of_output(tests)
    delivered = {read for value in written_by_guard(stage) for read in value.touches()}

    def is_covered(tool: str, skipped: Collection[str]) -> bool:
        return ("calls", tool, POSITION) in delivered or any(
            _covers(test, tool, skipped, demanded) for test in about.get(tool, ())
        )

    # A rule that only ties two tools to each other holds if both are skipped.
    skippable = set(stage.uses)
    while covered := {tool for tool in skippable if is_covered(tool, skippable)}:
        skippable -= covered
    found = [tool for tool in _reads_behind_output(stage, tests, delivered) if tool in skippable]
    for tool in found:
        # Where one read follows from the results of another, the warning is about the first.
        sources = {read[1] for test in about.get(tool, ()) for read in test.reads if _is_result(read)} - {tool}
        if sources.isdisjoint(found) or not is_covered(tool, [tool]) or not _ties_arguments(tool, about[tool]):
            message = f"no rule says which calls to `{tool}` must be made, so skipped work would pass"
            help = (
                f"add an `ensure` rule such as `{_example(stage.uses[tool])}`, "
                f"or leave the calls to the model with `unchecked: [calls.{tool}]`"
            )
            yield at_tool(stage, tool, "unchecked-coverage", message, help)


def _reads_behind_output(stage: CheckedStage, tests: list[Typed], delivered: set[Origin]) -> list[str]:
    """The reads that the output rests on.

    A program's output may rest on any read, except one that only serves to permit another call. In a direct stage, a
    read that no rule uses is the model's own affair.
    """
    used = {read[1] for reads in (delivered, *(test.reads for test in tests)) for read in reads if read[0] == "calls"}
    permitting = tools_read(read for use in stage.uses.values() if use.allow for read in use.allow.typed.touches())
    return [
        name
        for name, use in stage.uses.items()
        if not use.tool.is_write and name not in stage.unchecked_tools
        if name in used or (stage.is_program and name not in permitting)
    ]


def _demanded_of_output(tests: list[Typed]) -> set[Origin]:
    """What the output must report, whatever is called."""
    return {
        read
        for test in tests
        if "output" in test.free and len(test.free) > 1 and not tools_read(test.reads)
        if not holds_when_empty(test, "output")
        for read in test.reads
    }


def _covers(test: Typed, tool: str, skipped: Collection[str], demanded: set[Origin]) -> bool:
    """Whether a test fails if the calls to `tool` are skipped, along with those to the `skipped` tools."""
    if holds_without_calls(test, tool) or holds_without_calls(test, *tools_read(test.reads).intersection(skipped)):
        return False
    own = {read for read in test.reads if read[0] in CALL_ROOTS and read[1] == tool}
    others = test.reads - own
    only_counts = all(read[-1] == SIZE for read in own)
    if ("calls", tool, POSITION) in own:
        return True
    if not others:
        return only_counts or not all(read[-1] == SIZE or "result" in read for read in own)
    reported = {read for read in others if read[0] == "output"}
    if reported and not _ties_arguments(tool, [test]):
        return reported <= demanded and only_counts
    return others != reported or any(read[-1] != SIZE and read in demanded for read in reported)


def _is_result(read: Origin) -> bool:
    return read[0] == "calls" and read[3:4] == ("result",)


def _ties_arguments(tool: str, tests: list[Typed]) -> bool:
    return any(is_read(("calls", tool, "*", "args"), test.reads) for test in tests)


def paging_example(use: CheckedUse) -> tuple[str, str] | None:
    """The argument that seems to choose a page, and a rule that would check it."""
    calls, arguments = member("calls", use.tool.name), use.tool.offered.type.fields or {}
    cursor = next((name for name in _PAGE_ARGUMENTS if name in arguments), None)
    return (cursor, f"every_page({calls}[*].args.{cursor}, {calls}[*].result.<next>)") if cursor else None


def _example(use: CheckedUse) -> str:
    if paging := paging_example(use):
        return paging[1]
    calls = member("calls", use.tool.name)
    return (
        f"same({calls}[*].args.<name>, unique(input.<list>))" if use.tool.offered.type.fields else f"len({calls}) == 1"
    )
