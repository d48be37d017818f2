"""What the API can do with each kind of tool, as data for the compiler."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from ...errors import UsageError
from ...jsondata import Json, leaves
from ...plan import Plan


class Capabilities(Struct, frozen=True):
    options: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()
    """Exactly one of these options must be given."""
    args: Any = None
    returns: Any = None
    """In the shorthand, where the API fixes them."""
    named: bool = False
    """A call says which tool it is for, so a stage can have several."""
    in_namespace: bool = False
    deferrable: bool = False
    in_program: bool = True
    include: str | None = None
    """What a request must ask for, to be shown a call's result."""


KINDS: dict[str, Capabilities] = {
    "function": Capabilities(named=True, in_namespace=True, deferrable=True),
    "custom": Capabilities(("format",), named=True, in_namespace=True, deferrable=True),
    "mcp": Capabilities(
        (
            *("server_label", "server_url", "connector_id", "tunnel_id", "server_description"),
            *("allowed_tools", "authorization", "headers", "require_approval"),
        ),
        needs=("server_url", "connector_id", "tunnel_id"),
        named=True,
        deferrable=True,
    ),
    "shell": Capabilities(
        ("environment",),
        args={"commands": "list<string>", "timeout_ms?": "integer", "max_output_length?": "integer"},
        returns={"stdout": "string", "stderr": "string", "exit_code": 'integer | null "null after a timeout"'},
    ),
    "apply_patch": Capabilities(
        args={"type": "enum<create_file | update_file | delete_file>", "path": "string", "diff?": "string"},
        returns="string | null",
    ),
    "code_interpreter": Capabilities(
        ("container",), args={"code": "string"}, returns={"logs": "string"}, include="code_interpreter_call.outputs"
    ),
    "web_search": Capabilities(
        (
            *("external_web_access", "filters", "image_settings", "search_content_types"),
            *("search_context_size", "user_location"),
        ),
        args={"queries": "list<string>", "url?": "string"},
        returns={"sources": "list<string>"},
        in_program=False,
        include="web_search_call.action.sources",
    ),
    "file_search": Capabilities(
        ("vector_store_ids", "filters", "max_num_results", "ranking_options"),
        needs=("vector_store_ids",),
        args={"queries": "list<string>"},
        returns={"file_id": "string", "filename": "string", "text": "string"},
        in_program=False,
        include="file_search_call.results",
    ),
}
LISTED_RESULTS = ("shell", "file_search")
"""The result of these is a list of what `returns` describes."""
ENVIRONMENTS = ("local", "container_auto", "container_reference")

VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")
_TEXT_OPTIONS = ("description", "server_description", "format")
"""These are prose or grammar, where `${NAME}` means only itself."""


def variables(plan: Plan) -> Iterator[tuple[str, str]]:
    """Each environment variable that the plan's requests need, with the tool that names it."""
    for tool in dict.fromkeys(name for stage in plan.stages.values() for name in stage.tools):
        for path, value in leaves(plan.tools[tool].options):
            if isinstance(value, str) and not any(step in _TEXT_OPTIONS for step in path):
                yield from ((name, tool) for name in VARIABLE.findall(value))


def secrets(plan: Plan) -> list[str]:
    """The values of those variables. Raises `UsageError` if one is not set."""
    return [_value(name, f"the tool `{tool}`") for name, tool in variables(plan)]


def _value(name: str, user: str) -> str:
    if not os.environ.get(name):
        raise UsageError(f"{user} needs the environment variable {name}, which is not set")
    return os.environ[name]


def with_secrets(definitions: list[Json]) -> list[Json]:
    """A `tools` list as it is sent. It must not be kept."""
    return [each if each["type"] in ("function", "custom", "namespace") else _filled(each) for each in definitions]


def _filled(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: each if key in _TEXT_OPTIONS else _filled(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_filled, value))
    return VARIABLE.sub(lambda found: _value(found[1], "a tool"), value) if isinstance(value, str) else value
