"""Diagnostics and results for a terminal."""

from __future__ import annotations

import os
import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TextIO

from ..result import Failure, Result, Usage
from ..util import jsondata
from ..util.diagnostics import Diagnostic, plural
from ..util.display import entries, entry, printable

EXITS = {"completed": 0, "failed": 1, "rejected": 1, "awaiting_approval": 3}
_COLOURS = {"error": 31, "warning": 33, "completed": 32, "failed": 31, "rejected": 31, "awaiting_approval": 33}
MOST_VIOLATIONS = 20


def painted(text: str, meaning: str, stream: TextIO) -> str:
    return f"\x1b[1;{_COLOURS[meaning]}m{text}\x1b[0m" if stream.isatty() and not os.environ.get("NO_COLOR") else text


def print_diagnostics(diagnostics: Sequence[Diagnostic], stream: TextIO) -> None:
    for each in diagnostics:
        parts = re.split(r"(\A[^:]+|(?<= )\^+$)", each.render(), flags=re.MULTILINE)
        print(
            *(painted(p, each.severity, stream) if i % 2 else p for i, p in enumerate(parts)), "\n", sep="", file=stream
        )
    if diagnostics:
        counts = Counter(each.severity for each in diagnostics)
        print(", ".join(plural(counts[severity], severity) for severity in sorted(counts)), file=stream)


def print_result(result: Result, *, as_json: bool) -> int:
    if as_json:
        print(jsondata.pretty(result), end="")
    else:
        print(painted(result.status, result.status, sys.stdout))
        print(*filter(None, _sections(result)), sep="\n")
    return EXITS[result.status]


def own_failure(result: Result) -> Failure | None:
    """The failure, unless a violation says the same."""
    failure = result.failure
    return failure if failure and all(failure.reason != each.message for each in result.violations) else None


def _sections(result: Result) -> Iterator[str]:
    yield entries(_what_happened(result))
    yield from delivered(result)
    yield entry(usage_line(result.usage))


def delivered(result: Result) -> Iterator[str]:
    """The output and the answer, ready to print."""
    if result.output is not None:
        yield output_block(result.output)
    if result.answer is not None:
        yield entry(f"answer: {result.answer}")
        for note in (note for stage in result.stages.values() for note in stage.citations):
            yield entry(f"cites: {note.get('url') or note.get('filename') or jsondata.show(note)}")


def written(result: Result) -> Iterator[str]:
    return (f"write {write.outcome}: {write.tool} {jsondata.dumps(write.args)}" for write in result.writes)


def output_block(output: object) -> str:
    """JSON escapes the line breaks of its strings, so its lines need no mark."""
    return printable(f"output: {jsondata.pretty(output).rstrip()}")


def _what_happened(result: Result) -> Iterator[str]:
    for violation in result.violations[:MOST_VIOLATIONS]:
        head, *facts = violation.message.split("; `") if violation.rule else [violation.message]
        yield f"  {violation.code} in `{violation.stage}`: {head}"
        yield from (f"      `{fact}" for fact in facts)
    if (more := len(result.violations) - MOST_VIOLATIONS) > 0:
        yield f"  … and {more} more; --json lists them all"
    if failure := own_failure(result):
        yield f"  the program could not finish: {failure.reason}"
        yield f"      missing: {jsondata.show(failure.missing)}"
    if result.stages:
        yield f"stages passed: {', '.join(result.stages)}"
    for name, stage in result.stages.items():
        if stage.fallback:
            yield f"the pinned program of `{name}` was not used, and the model took over: {stage.fallback}"
    yield from written(result)
    for approval in result.approvals:
        yield f"approval {approval.id}: {approval.tool} {jsondata.dumps(approval.args)}"


def usage_line(usage: Usage) -> str:
    parts = [plural(usage.requests, "request"), plural(usage.calls, "call")]
    if usage.input_tokens or usage.output_tokens:
        parts.append(f"{usage.input_tokens:,} tokens in ({usage.cached_tokens:,} cached), {usage.output_tokens:,} out")
        parts.append("cost unknown" if usage.cost is None else f"${usage.cost:.4f} at the prices of {usage.price_date}")
    if usage.latency:
        parts.append(f"{usage.latency:.1f}s")
    return ", ".join(parts) + (" (simulated)" if usage.simulated else "")
