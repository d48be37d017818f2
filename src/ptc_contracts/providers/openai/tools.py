"""The `tools` list of a request."""

from __future__ import annotations

from collections.abc import Iterable

from ...checked import CheckedPlan, CheckedStage, CheckedTool
from ...jsondata import Json
from ...plan import STAGE_INPUT
from ...schema import refs
from ...schema.shape import Shape

PROGRAMS = {"type": "programmatic_tool_calling"}
TOOL_NAME = r"[a-zA-Z0-9_-]{1,64}"
KINDS = ("function",)
"""The kinds of tool that this provider can guard."""
RESERVED_REQUEST_FIELDS = {
    "model": "use the `model` key beside `request`",
    "input": "the guard builds it from the run's input",
    "instructions": "put them in the stage's `goal`",
    "prompt": "put it in the stage's `goal`",
    "tools": "declare them under `tools`",
    "tool_choice": "the stage's `mode` decides it",
    "stream": "choose streaming when you run the contract",
    "background": "the guard needs each response before it can go on",
    "previous_response_id": "set `store: true`, and the guard chains the responses",
    "conversation": "each stage is its own conversation",
}

# A strict schema cannot say "either these fields or those", so the error form is described in words.
_OR_ERROR = 'If the call fails, the value is {"tool_error": {"code", "message"}} instead.'


def for_stage(contract: CheckedPlan, stage: CheckedStage) -> list[Json]:
    definitions = _grouped(contract, (use.tool for use in stage.uses.values()), in_program=stage.is_program)
    if not stage.is_program:
        return definitions
    # Models tend to serialise their calls to the last tool in the list, so a tool that is called once goes there.
    description = "Return this stage's data: the run's input and the verified outputs of earlier stages."
    given = _function(STAGE_INPUT, description, Shape(refs.record({}), from_model=True), stage.given)
    return [PROGRAMS, *definitions, given]


def for_catalogue(contract: CheckedPlan) -> list[Json]:
    """Every tool of a file with no stages, for direct calls."""
    return _grouped(contract, contract.tools.values(), in_program=False)


def output_format(stage: CheckedStage) -> Json | None:
    if stage.is_program or stage.output is None:
        return None
    wire = stage.output.wire
    return {"type": "json_schema", "name": "output", "schema": wire.schema, "strict": wire.not_strict is None}


def _grouped(contract: CheckedPlan, tools: Iterable[CheckedTool], *, in_program: bool) -> list[Json]:
    definitions: list[Json] = []
    members: dict[str, list[Json]] = {}
    deferred = False
    for tool in tools:
        definition = _function(tool.name, tool.spec.description, tool.offered, tool.returns if in_program else None)
        if tool.spec.defer:
            definition["defer_loading"] = deferred = True
        if (space := tool.spec.namespace) and space not in members:
            description, members[space] = contract.plan.namespaces[space], []
            definitions.append(
                {"type": "namespace", "name": space, "description": description, "tools": members[space]}
            )
        (members[space] if space else definitions).append(definition)
    return [*definitions, {"type": "tool_search"}] if deferred else definitions


def _function(name: str, description: str, args: Shape, returns: Shape | None) -> Json:
    """A function with `returns` is for programs, and one without for direct calls."""
    definition: Json = {"type": "function", "name": name} | ({"description": description} if description else {})
    definition["parameters"] = args.wire.schema
    definition["strict"] = not (args.wire.not_strict or (returns and returns.wire.not_strict))
    if returns:
        schema = returns.wire.schema
        note = schema.get("description", "") + ("" if name == STAGE_INPUT else f" {_OR_ERROR}")
        definition["output_schema"] = schema | ({"description": note.strip()} if note else {})
    definition["allowed_callers"] = ["programmatic" if returns else "direct"]
    return definition
