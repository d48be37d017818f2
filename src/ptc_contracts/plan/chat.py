"""What the rules of a chat can read under the name `chat`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping

from msgspec.structs import replace

from ..expr.check import Absent, Family
from ..expr.rule import Rule
from ..schema.types import STRING, Type, list_of
from ..util.diagnostics import Finding, suggest

NOT_HERE = Absent("unknown-name", "`chat` has no value here", "a key is computed from `args` alone")
_CALLS = "chat.calls."


def family(calls: Mapping[str, Type]) -> Family:
    """`calls` gives the type of each tool's list of calls."""

    def no_tool(name: str) -> Absent:
        return Absent("unknown-tool", f"no tool is named `{name}`", suggest(name, calls, "tools"))

    def no_member(name: str) -> Absent:
        return Absent("unknown-field", f"`chat` has no field `{name}`", suggest(name, members, "fields"))

    members: dict[str, Type | Family] = {
        "message": STRING,
        "messages": list_of(STRING),
        "calls": Family(calls, no_tool),
    }
    return Family(members, no_member)


def tools_read(rules: Iterable[Rule]) -> set[str]:
    """The tools that these rules name under `chat.calls`."""
    return {name.removeprefix(_CALLS) for rule in rules for name in rule.typed.free if name.startswith(_CALLS)}


def with_hint(report: Callable[[Finding], None]) -> Callable[[Finding], None]:
    """Adds help to the error for an unknown name `chat`, which is a free name in a contract that is no chat."""

    def hinted(finding: Finding) -> None:
        is_chat = finding.code == "unknown-name" and finding.message.endswith("named `chat`")
        report(replace(finding, help="set `chat: true` at the top level") if is_chat else finding)

    return hinted
