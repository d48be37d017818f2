"""What the contract language fixes for each kind of tool. A provider's profile says which kinds it has."""

from __future__ import annotations

from typing import Any

from msgspec import Struct


class ToolKind(Struct, frozen=True):
    args: Any = None
    returns: Any = None
    """Types in the shorthand, where the kind fixes them."""
    returns_list: bool = False
    """Whether a result is a list of what `returns` describes."""
    named: bool = False
    """Whether a call says which tool it is for, so that a stage can have several of the kind."""


KINDS: dict[str, ToolKind] = {
    "function": ToolKind(named=True),
    "custom": ToolKind(named=True),
    "mcp": ToolKind(named=True),
    "shell": ToolKind(
        args={"commands": "list<string>", "timeout_ms?": "integer", "max_output_length?": "integer"},
        returns={"stdout": "string", "stderr": "string", "exit_code": 'integer | null "null after a timeout"'},
        returns_list=True,
    ),
    "apply_patch": ToolKind(
        args={"type": "enum<create_file | update_file | delete_file>", "path": "string", "diff?": "string"},
        returns="string | null",
    ),
    "code_interpreter": ToolKind(args={"code": "string"}, returns={"logs": "string"}),
    "web_search": ToolKind(args={"queries": "list<string>", "url?": "string"}, returns={"sources": "list<string>"}),
    "file_search": ToolKind(
        args={"queries": "list<string>"},
        returns={"file_id": "string", "filename": "string", "text": "string"},
        returns_list=True,
    ),
}
