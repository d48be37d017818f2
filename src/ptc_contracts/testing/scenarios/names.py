"""A scenario calls tools by their names in the contract. The wire knows some only by their kind or their server."""

from __future__ import annotations

from collections.abc import Iterable

from ...plan.model import Plan


def wire_name(plan: Plan, name: str) -> str:
    own, _, member = name.partition(".")
    tool = plan.tools.get(own)
    if tool is None or tool.kind in ("function", "custom"):
        return name
    if tool.kind == "mcp":
        return f"{tool.options.get('server_label', own)}.{member or tool.upstream or own}"
    return tool.kind


def aliases(plan: Plan, names: Iterable[str]) -> dict[str, str]:
    return {name: wire for name in (*plan.tools, *names) if (wire := wire_name(plan, name)) != name}
