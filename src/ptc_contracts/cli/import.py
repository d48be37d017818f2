"""`ptcc import`."""

from __future__ import annotations

import re
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from ..errors import InputError, UsageError
from ..importers import lock
from ..importers.choices import Choices
from ..importers.drift import FileChange
from ..importers.importing import Imported, imported
from ..importers.writing import escaped
from ..plan.model import DEFAULT_PROVIDER, Tool
from ..providers import provider_named
from ..schema.shape import Shape
from ..util import jsondata
from ..util.diagnostics import plural
from ..util.files import read_json
from ..util.jsondata import Json

_MARKS = {"+": "new", "-": "gone", "~": "changed"}
_OUTCOMES = {None: "conflict, left as it is", "mine": "kept yours", "upstream": "took upstream's"}


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    help = "a Python file or module, an OpenAPI file, a JSON file of tools, or an MCP server as for `ptcc run --mcp`"
    add("source", metavar="SOURCE", help=help)
    add("-o", "--output", type=Path, metavar="FILE", help="the YAML file to write or update (default: print it)")
    add("--check", action="store_true", help="write nothing; show how upstream has changed, and exit 1 if it has")
    add("--only", action="append", metavar="GLOB", help="import only these tools (repeatable, remembered)")
    add("--skip", action="append", metavar="GLOB", help="leave these tools out (repeatable, remembered)")
    add(
        "--prefix", type=_prefix, metavar="TEXT", help="put this before the name of each new tool and type (remembered)"
    )
    add("--prefer", choices=("mine", "upstream"), help="settle conflicts between your edits and upstream's changes")
    help = "infer `returns` from results saved as JSON or JSON Lines (repeatable)"
    add("--sample", action="append", default=[], type=_sample, metavar="TOOL=FILE", help=help)
    help = "call a read on the server, with arguments as JSON or in a file, and infer `returns` (repeatable)"
    add("--call", action="append", default=[], type=_call, metavar="TOOL[=ARGS]", help=help)


def _prefix(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_-]{0,32}", text):
        raise ArgumentTypeError("use up to 32 ASCII letters, digits, `_` and `-`, as in `github_`")
    return text


def _sample(text: str) -> tuple[str, Path]:
    tool, _, file = text.partition("=")
    if not file:
        raise ArgumentTypeError("write TOOL=FILE")
    return tool, Path(file)


def _call(text: str) -> tuple[str, Json]:
    tool, _, given = text.partition("=")
    try:
        args = read_json(Path(given)) if given and "{" not in given else jsondata.loads(given or "{}")
    except ValueError as error:
        raise ArgumentTypeError(
            f"the arguments of `{tool}` are not JSON ({error}); put them in single quotes"
        ) from None
    if not isinstance(args, dict):
        raise ArgumentTypeError(f"the arguments of `{tool}` must be a JSON object")
    return tool, args


def main(options: Namespace) -> int:
    output: Path | None = options.output
    if options.check and not (output and output.exists()):
        raise UsageError("--check compares the source with a file that was imported before; name it with -o")
    choices = Choices(options.prefix, options.only, options.skip, None if options.check else options.prefer)
    done = imported(options.source, output, choices, options.sample, options.call)
    merge = done.merge
    for id, reason in merge.refused.items():
        what = "error: cannot import" if merge.is_error(id) else "skipped"
        print(escaped(f"{what} `{id}`: {reason}"), file=sys.stderr)
    if done.is_first and done.text is None:
        raise InputError("no tool was imported")
    if merge.is_unrelated and not (options.check or options.prefer):
        fix = "give each source a file of its own, or replace them with --prefer upstream"
        raise UsageError(f"this source has none of the tools that were imported into {output}; {fix}")
    added = {change.name: done.tools[change.name] for change in merge.changes if change.added}
    loose = {name: why for name, tool in added.items() if (why := _not_strict(tool))}
    listed = [change for change in merge.changes if not (done.is_first and change.added)]
    lines = [*_changes(listed, choices.prefer), *_remarks(done, loose)]
    conflicts = 0 if choices.prefer else sum(bool(change.disputed) for change in merge.changes)
    if options.check:
        lines.append(
            f"{output}: {_counts(merge.changes)}; import again to update it"
            if merge.changes
            else f"{output} is up to date"
        )
    elif output:
        done.save(output)
        if done.is_first:
            lines.append(_first_summary(done, [*added.values()], len(loose), output))
        else:
            lines.append(f"wrote {output}: {_counts(merge.changes)}" if done.text else f"{output} is unchanged")
    else:
        print(done.text, end="")
    if conflicts and not options.check:
        lines.append(
            f"{plural(conflicts, 'conflict')}: edit the file, or import again with --prefer mine or --prefer upstream"
        )
    for line in lines:
        print(escaped(line), file=sys.stdout if output else sys.stderr)
    if options.check:
        return 1 if merge.changes or merge.newly_refused else 0
    return 1 if conflicts or any(map(merge.is_error, merge.refused)) else 0


def _changes(changes: list[FileChange], prefer: str | None) -> Iterator[str]:
    for change in changes:
        what = f"a new {change.added.effect}" if change.added else "no longer listed" if change.mark == "-" else ""
        yield f"{change.mark} {change.name}" + (f": {what}" if what else "")
        yield from (f"    {line}" for line in change.lines)
        yield from (f"    ! {_OUTCOMES[prefer]}: {why}" for why in change.disputed)


def _remarks(done: Imported, loose: dict[str, str]) -> Iterator[str]:
    merge = done.merge
    for change in merge.changes:
        if change.added and change.name != merge.selection.natural_name(change.added):
            yield f"note: `{change.added.name}` is named `{change.name}` here"
    yield from (f"note: `{name}` is sent with `strict: false`, because {why}" for name, why in loose.items())
    yield from (f"note: `{name}`: {note}" for name, notes in merge.notes.items() for note in notes)
    yield from (f"note: {remark}" for remark in merge.catalogue.remarks if done.is_first or merge.changes)


def _not_strict(tool: Tool) -> str | None:
    dialect = provider_named(DEFAULT_PROVIDER).profile.dialect
    return Shape(tool.parameters, from_model=True).wire(dialect).not_strict if tool.kind == "function" else None


def _counts(changes: list[FileChange]) -> str:
    counts = Counter[str](change.mark for change in changes)
    return ", ".join(f"{counts[mark]} {word}" for mark, word in _MARKS.items() if counts[mark]) or "its types"


def _first_summary(done: Imported, tools: list[Tool], loose: int, output: Path) -> str:
    writes = sum(tool.effect == "write" for tool in tools)
    parts = [plural(len(tools) - writes, "read"), plural(writes, "write")]
    parts.append(f"{len(tools) - loose:,} of {len(tools):,} strict")
    if types := done.merge.lock.types:
        parts.append(plural(len(types), "type"))
    if skipped := done.merge.refused:
        parts.append(f"{len(skipped):,} skipped")
    if untyped := sum(tool.returns is None and tool.kind == "function" for tool in tools):
        parts.append(f"{untyped:,} without the `returns` that programs need (see --sample and --call)")
    return f"wrote {output} and {lock.path_for(output).name}: {', '.join(parts)}"
