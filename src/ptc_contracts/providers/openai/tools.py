"""The `tools` list of a request."""

from __future__ import annotations

from collections.abc import Iterable

from ...plan.checked import CheckedPlan, CheckedStage, CheckedTool
from ...plan.model import STAGE_INPUT
from ...schema import refs
from ...schema.shape import Shape
from ...util.jsondata import Json
from ..functions import RUN_PROGRAM_FUNCTION
from .profile import DIALECT, SUPPORT

PROGRAMS = {"type": "programmatic_tool_calling"}
_CLIENT_SEARCH = {
    "type": "tool_search",
    "execution": "client",
    "description": "Load this stage's deferred tools, by name or by what they do.",
    "parameters": refs.record({"query": {"type": "string"}}),
}

# A strict schema cannot say "either these fields or those", so the error form is described in words.
_OR_ERROR = 'If the call fails, the value is {"tool_error": {"code", "message"}} instead.'


def for_stage(contract: CheckedPlan, stage: CheckedStage) -> list[Json]:
    if stage.runs_locally:
        runner = RUN_PROGRAM_FUNCTION
        definition = _function(runner.name, runner.description, runner.args, None)
        del definition["allowed_callers"]  # A server with no hosted runtime may not know the field.
        return [definition]
    tools = [use.tool for use in stage.uses.values()]
    if stage.spec.tool_search == "client":
        definitions = _grouped(contract, (t for t in tools if not t.spec.defer), in_program=stage.is_program)
        definitions.append(_CLIENT_SEARCH)
    else:
        definitions = _searchable(contract, tools, in_program=stage.is_program)
    if not stage.is_program:
        return definitions
    # Models tend to serialise their calls to the last tool in the list, so a tool that is called once goes there.
    description = "Return this stage's data: the run's input and the verified outputs of earlier stages."
    given = _function(STAGE_INPUT, description, Shape(refs.record({}), from_model=True), stage.given_in_definition)
    return [PROGRAMS, *definitions, given]


def for_catalogue(contract: CheckedPlan) -> list[Json]:
    """Every tool of a file with no stages, for direct calls."""
    return _searchable(contract, list(contract.tools.values()), in_program=False)


def offered(stage: CheckedStage, names: Iterable[str]) -> list[Json]:
    """What a search that the client executes has found."""
    return _grouped(stage.contract, (stage.uses[name].tool for name in names), in_program=stage.is_program)


def output_format(stage: CheckedStage) -> Json | None:
    if stage.is_program or stage.asked is None:
        return None
    wire = stage.asked.wire(DIALECT)
    return {"type": "json_schema", "name": "output", "schema": wire.schema, "strict": wire.not_strict is None}


def _searchable(contract: CheckedPlan, tools: list[CheckedTool], *, in_program: bool) -> list[Json]:
    definitions = _grouped(contract, tools, in_program=in_program)
    return [*definitions, {"type": "tool_search"}] if any(tool.spec.defer for tool in tools) else definitions


def _grouped(contract: CheckedPlan, tools: Iterable[CheckedTool], *, in_program: bool) -> list[Json]:
    definitions: list[Json] = []
    members: dict[str, list[Json]] = {}
    servers: dict[str, Json] = {}
    for tool in tools:
        definition = _definition(tool, in_program=in_program)
        if tool.server and (server := servers.setdefault(tool.server, definition)) is not definition:
            server["allowed_tools"] = [*server.get("allowed_tools", ()), *definition.get("allowed_tools", ())]
            continue
        if (space := tool.spec.namespace) and space not in members:
            description, members[space] = contract.plan.namespaces[space], []
            definitions.append(
                {"type": "namespace", "name": space, "description": description, "tools": members[space]}
            )
        (members[space] if space else definitions).append(definition)
    return definitions


def _definition(tool: CheckedTool, *, in_program: bool) -> Json:
    spec = tool.spec
    if spec.kind == "function":
        definition = _function(tool.name, spec.description, tool.offered, tool.returns if in_program else None)
    else:
        definition = {"type": spec.kind, **_defaults(tool), **spec.options}
        if SUPPORT[spec.kind].in_program:
            definition["allowed_callers"] = ["programmatic" if in_program else "direct"]
    return definition | {"defer_loading": True} if spec.defer else definition


def _defaults(tool: CheckedTool) -> Json:
    spec = tool.spec
    match spec.kind:
        case "custom":
            return {"name": tool.name} | ({"description": spec.description} if spec.description else {})
        case "mcp":
            # Every call is put to the client first, and that is where the guard applies the rules.
            server = {"server_label": tool.server, "require_approval": "always"}
            if spec.upstream:
                return server | {"allowed_tools": [spec.upstream]}
            return server | ({"server_description": spec.description} if spec.description else {})
        case "shell":
            return {"environment": {"type": "local"}}
        case "code_interpreter":
            return {"container": {"type": "auto"}}
    return {}


def _function(name: str, description: str, args: Shape, returns: Shape | None) -> Json:
    """A function with `returns` is for programs, and one without for direct calls."""
    definition: Json = {"type": "function", "name": name} | ({"description": description} if description else {})
    definition["parameters"] = args.wire(DIALECT).schema
    definition["strict"] = not (args.wire(DIALECT).not_strict or (returns and returns.wire(DIALECT).not_strict))
    if returns:
        schema = returns.wire(DIALECT).schema
        note = schema.get("description", "") + ("" if name == STAGE_INPUT else f" {_OR_ERROR}")
        definition["output_schema"] = schema | ({"description": note.strip()} if note else {})
    definition["allowed_callers"] = ["programmatic" if returns else "direct"]
    return definition
