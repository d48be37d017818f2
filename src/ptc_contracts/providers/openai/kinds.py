"""What the API can do with each kind of tool, as data for the compiler."""

from __future__ import annotations

from typing import Any

from msgspec import Struct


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
