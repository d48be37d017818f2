"""Compiling: read, build, check, and render the prompts. Every mistake that can be found is found in one pass."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ..errors import ContractError
from ..plan.checked import CheckedPlan
from ..plan.model import UNREADABLE, Runtime
from ..util import limits
from ..util.diagnostics import Diagnostic, Finding, Span, too_many
from ..util.jsondata import KeyPath
from . import answer_checks, includes, warnings
from .build import build
from .checks import CHECKS
from .retarget import moved
from .strictness import not_strict
from .structure import Document

_ABSENCES = {"unknown-tool", "unknown-type", "unknown-name", "unknown-stage", "unknown-namespace", "unknown-field"}
_ABSENCES |= {"missing-key", "missing-returns", "unreachable-stage", "stage-not-run", "write-in-program"}
_SECTIONS = {"tools", "types", "stages", "namespaces", "let", "handoff", "on_failure", "include", "mode", "in_program"}
_SPELLINGS = {"args": "parameters", "returns": "output_schema", "output": "output_schema"}
_APPROVAL_HELP = "write `always`, `never`, or a rule that says when, such as `args.amount > 100`"


class Compiled(Struct, frozen=True):
    contract: CheckedPlan | None
    """None if there are errors."""
    diagnostics: list[Diagnostic]


class Analysis(Struct):
    """All that checking found out, however far it came. An editor works from this while the file has errors."""

    diagnostics: list[Diagnostic] = []
    document: Document | None = None
    contract: CheckedPlan | None = None
    """The contract as far as it could be checked. One that has errors must not be run."""


def check(path: Path, text: str | None = None, provider: str | None = None, runtime: Runtime | None = None) -> Compiled:
    """`provider` and `runtime` replace those of every stage. Raises `InputError` if the file cannot be read."""
    found = analyse(path, includes.saved_text(path) if text is None else text, provider=provider, runtime=runtime)
    has_errors = any(each.severity == "error" for each in found.diagnostics)
    return Compiled(None if has_errors else found.contract, found.diagnostics)


def analyse(
    path: Path,
    text: str,
    read_file: includes.FileReader = includes.saved_text,
    provider: str | None = None,
    runtime: Runtime | None = None,
) -> Analysis:
    found = Analysis()
    try:
        found.document = includes.read(path, text, read_file)
        found.contract, found.diagnostics = _check(found.document, path, provider, runtime)
    except ContractError as error:
        found.diagnostics = list(error.diagnostics)
    except RecursionError:
        message = "the contract's types or references nest too deeply"
        found.diagnostics = [Diagnostic("too-large", message, Span(str(path), text, 0, 0), "flatten them")]
    return found


def compile_file(
    path: Path, text: str | None = None, provider: str | None = None, runtime: Runtime | None = None
) -> Compiled:
    compiled = check(path, text, provider, runtime)
    if compiled.contract:
        from .prompt import add_prompts  # Jinja is slow to import, and checking alone does not need it.

        add_prompts(compiled.contract)
    return compiled


def _check(
    document: Document, path: Path, provider: str | None, runtime: Runtime | None
) -> tuple[CheckedPlan, list[Diagnostic]]:
    if len(document.data.get("stages") or ()) > limits.STAGES:
        message = f"the contract has more than the limit of {limits.STAGES:,} stages"
        raise ContractError([document.locate(Finding("too-large", message, ("stages",), "split it"))])
    errors: dict[Finding, None] = {}

    def report(finding: Finding) -> None:
        errors[finding] = None
        if len(errors) > limits.ERRORS:
            found = _diagnostics(document, errors, path)[: limits.ERRORS]
            raise ContractError([*found, too_many(_locate(document, finding).span)])

    contract = CheckedPlan(moved(build(document, path, report), provider, runtime), report)
    for finding in (finding for each in CHECKS for finding in each(contract)):
        report(finding)
    findings = list(errors)
    # A rule with a mistake ties nothing, so warnings about its stage would only repeat the error.
    faulty = {finding.path[:2] for finding in findings}
    if not document.diagnostics and all(place[:1] == ("stages",) for place in faulty):
        for name, stage in contract.stages.items():
            if ("stages", name) not in faulty:
                findings += [
                    finding for each in (*warnings.STAGE_WARNINGS, *answer_checks.WARNINGS) for finding in each(stage)
                ]
        findings += () if faulty else not_strict(contract)
    return contract, _diagnostics(document, findings, path)


def _diagnostics(document: Document, findings: Iterable[Finding], path: Path) -> list[Diagnostic]:
    located = [_locate(document, finding) for finding in findings if not _follows_from_damage(finding, document)]
    return _in_order([*document.diagnostics, *located], str(path))


def _follows_from_damage(finding: Finding, document: Document) -> bool:
    if not document.diagnostics:
        return False
    if UNREADABLE in finding.message:
        return True
    hiding = (path for path in document.damaged if len(path) <= 2 or path[-1] in _SECTIONS or path[-2] in _SECTIONS)
    is_graph = finding.code in ("unreachable-stage", "stage-not-run")
    return finding.code in _ABSENCES and any(
        len(path) < 2 or path[:2] == finding.path[:2] or (is_graph and path[0] == "stages")
        for path in hiding
        if len(path) != 1 or path[0] in _SECTIONS
    )


def _locate(document: Document, finding: Finding) -> Diagnostic:
    """A plan does not record how a thing was spelt or whence it was inherited, so try each place that it may be."""
    path: KeyPath = finding.path
    if path[2:3] == ("request",) and path not in document.places:
        path = path[2:]
    elif (
        len(path) > 2
        and (*path[:2], _SPELLINGS.get(str(path[2]))) in document.places
        and path[:3] not in document.places
    ):
        path = (*path[:2], _SPELLINGS[str(path[2])], *(step for name in path[3:] for step in ("properties", name)))
    elif path and (optional := (*path[:-1], f"{path[-1]}?")) in document.places:
        path = optional
    elif path[-1:] == ("once_per",) and (*path, "key") in document.places and not finding.on_key:
        path = (*path, "key")
    found = document.locate(replace(finding, path=path))
    if path[-1:] == ("approval",) and path in document.places and document.places[path][1].text == found.span.text:
        return replace(found, help=_APPROVAL_HELP) if found.code in ("unknown-name", "type-mismatch") else found
    return found


def _in_order(diagnostics: Iterable[Diagnostic], main: str) -> list[Diagnostic]:
    """Each mistake once, even if an alias or a `let` brings it to several places."""
    once: dict[object, Diagnostic] = {}
    for each in diagnostics:
        several = each.severity == "warning" or each.code in ("missing-key", "unknown-field")
        once.setdefault((each.code, each.span.file, each.span.start, each.span.end, several and each.message), each)
    return sorted(
        once.values(), key=lambda each: (each.span.file != main, each.span.file, each.span.start, each.message)
    )
