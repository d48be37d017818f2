"""A stage's tools as ordinary functions, which every provider has."""

from __future__ import annotations

from msgspec import Struct

from ..plan.checked import CheckedPlan, CheckedStage
from ..plan.model import RUN_PROGRAM
from ..schema import refs
from ..schema.shape import Shape


class OfferedFunction(Struct, frozen=True):
    name: str
    description: str
    args: Shape


RUN_PROGRAM_FUNCTION = OfferedFunction(
    RUN_PROGRAM,
    "Run one JavaScript program, which calls the stage's tools and computes its output.",
    Shape(refs.record({"code": {"type": "string", "description": "The whole program."}}), from_model=True),
)


def offered(contract: CheckedPlan, stage: CheckedStage | None) -> list[OfferedFunction]:
    """With no stage, every tool of the file. Deferred tools are among them, since the list must not change."""
    if stage and stage.runs_locally:
        return [RUN_PROGRAM_FUNCTION]
    tools = [use.tool for use in stage.uses.values()] if stage else contract.tools.values()
    return [
        OfferedFunction(tool.name, tool.spec.description, tool.offered)
        for tool in tools
        if tool.spec.kind == "function"
    ]


def arguments_text(text: str | None) -> str:
    """Servers have several ways to say that a call has no arguments."""
    return "{}" if text is None or text.strip() in ("", "null") else text
