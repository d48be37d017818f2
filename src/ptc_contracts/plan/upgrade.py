"""Reading the plans that earlier releases stored, in `guard.json` or in a journal."""

from __future__ import annotations

from typing import Any

from .model import FORMAT


def upgraded(plan: Any) -> Any:
    """A plan's JSON in today's format. What is malformed is left for the caller's validation to report."""
    if not isinstance(plan, dict) or plan.get("format") != 1:
        return plan
    return plan | {"format": FORMAT} | _each(plan, "tools", _tool) | _each(plan, "stages", _stage)


def _each(parent: dict[str, Any], key: str, change: Any) -> dict[str, Any]:
    members = parent.get(key)
    if not isinstance(members, dict):
        return {}
    return {key: {name: change(each) if isinstance(each, dict) else each for name, each in members.items()}}


def _tool(tool: dict[str, Any]) -> dict[str, Any]:
    """Format 1 said for each tool whether undeclared fields are dropped from its results. Now they always are."""
    return {key: value for key, value in tool.items() if key != "trims"}


def _stage(stage: dict[str, Any]) -> dict[str, Any]:
    return stage | _each(stage, "tools", _use)


def _use(use: dict[str, Any]) -> dict[str, Any]:
    return use | {"tolerate_is_explicit": bool(use.get("tolerate") or use.get("tolerate_percent"))}
