"""Each kind of call item, read into the guard's events. A malformed one raises `msgspec.ValidationError`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from msgspec import Struct, convert, field

from ...events import HostedCall, Item, ToolCall, ToolSearch
from ...util.exceptions import text_of
from ...util.jsondata import Json, dumps, leaves, show
from ..functions import arguments_text


class _Caller(Struct):
    type: str
    caller_id: str | None = None


def _program(caller: _Caller | None) -> str | None:
    return None if caller is None or caller.type == "direct" else caller.caller_id or ""


class _FunctionCallItem(Struct):
    call_id: str
    name: str
    arguments: str | None = None
    caller: _Caller | None = None
    namespace: str | None = None


class _Custom(Struct):
    call_id: str
    name: str
    input: str
    caller: _Caller | None = None
    namespace: str | None = None


class _Action(Struct):
    """A shell's call or a patch."""

    call_id: str
    action: Json | None = None
    operation: Json | None = None
    caller: _Caller | None = None


class _Mcp(Struct):
    id: str
    server_label: str
    name: str
    arguments: str
    caller: _Caller | None = None
    approval_request_id: str | None = None
    output: str | None = None
    error: Any = None


class _Outcome(Struct):
    exit_code: int | None = None


class _Printed(Struct):
    outcome: _Outcome
    stdout: str = ""
    stderr: str = ""


class _Interpreted(Struct):
    code: str | None = None
    outputs: list[Json] | None = None


class _Browsed(Struct):
    query: str | None = None
    queries: list[str] | None = None
    url: str | None = None
    sources: list[Json] | None = None


class _Searched(Struct):
    queries: list[str] = field(default_factory=list)
    results: list[Json] | None = None


def _function(raw: Json) -> Item:
    call = convert(raw, _FunctionCallItem)
    return ToolCall(call.call_id, call.name, arguments_text(call.arguments), _program(call.caller), call.namespace)


def _custom(raw: Json) -> Item:
    call = convert(raw, _Custom)
    return ToolCall(call.call_id, call.name, call.input, _program(call.caller), call.namespace, "custom")


def _action(raw: Json) -> ToolCall:
    call, kind = convert(raw, _Action), raw["type"].removesuffix("_call")
    return ToolCall(call.call_id, kind, dumps(call.action or call.operation), _program(call.caller), kind=kind)


def _approval_request(raw: Json) -> Item:
    call = convert(raw, _Mcp)
    return ToolCall(call.id, call.name, call.arguments or "{}", _program(call.caller), call.server_label, "mcp")


def mcp_call(raw: Json) -> HostedCall:
    call = convert(raw, _Mcp)
    asked = ToolCall(call.id, call.name, call.arguments or "{}", _program(call.caller), call.server_label, "mcp")
    if call.error is None and call.output is not None:
        return HostedCall(asked, call.output, request=call.approval_request_id)
    # Any error but the tool's own may quote the server's address.
    own = isinstance(call.error, dict) and call.error.get("type") == "mcp_tool_execution_error"
    error = text_of(dumps(call.error.get("content")), 1000) if own else "the server gave no result"
    return HostedCall(asked, error=error, request=call.approval_request_id)


def _ran(raw: Json, args: Json, result: Any) -> Item:
    kind = raw["type"].removesuffix("_call")
    call = ToolCall(str(raw.get("id")), kind, dumps(args), kind=kind)
    status = raw.get("status") or "completed"
    return (
        HostedCall(call, result) if status == "completed" else HostedCall(call, error=f"its status is {show(status)}")
    )


def _code_interpreter(raw: Json) -> Item:
    call = convert(raw, _Interpreted)
    return _ran(raw, {"code": call.code or ""}, {"logs": "".join(str(e.get("logs", "")) for e in call.outputs or ())})


def _web_search(raw: Json) -> Item:
    action = convert(raw.get("action") or {}, _Browsed)
    args = {"queries": action.queries or ([action.query] if action.query else []), "url": action.url}
    urls = (action.url, *(source.get("url") for source in action.sources or ()))
    return _ran(raw, args, {"sources": [url for url in urls if isinstance(url, str)]})


def _file_search(raw: Json) -> Item:
    call = convert(raw, _Searched)
    found = [{key: str(each.get(key) or "") for key in ("file_id", "filename", "text")} for each in call.results or ()]
    return _ran(raw, {"queries": call.queries}, found)


def _tool_search(raw: Json) -> Item:
    query = " ".join(value for _, value in leaves(raw.get("arguments")) if isinstance(value, str))
    return ToolSearch(convert(raw.get("call_id"), str) if raw.get("execution") == "client" else None, query)


READERS: dict[str, Callable[[Json], Item]] = {
    "function_call": _function,
    "custom_tool_call": _custom,
    "shell_call": _action,
    "apply_patch_call": _action,
    "mcp_approval_request": _approval_request,
    "mcp_call": mcp_call,
    "code_interpreter_call": _code_interpreter,
    "web_search_call": _web_search,
    "file_search_call": _file_search,
    "tool_search_call": _tool_search,
}


def in_container(raw: Json) -> bool:
    """Whether a shell call says that the provider ran it."""
    environment = raw.get("environment")
    return isinstance(environment, dict) and environment.get("type") != "local"


def hosted_shell(raw: Json, output: Json | None) -> Item:
    call = _action(raw)
    return HostedCall(call, printed(output.get("output"))) if output else HostedCall(call, error="it has no output")


def printed(output: Any) -> list[Json]:
    """A shell's output as rules and handlers know it."""
    parts = convert(output, list[_Printed])
    return [{"stdout": each.stdout, "stderr": each.stderr, "exit_code": each.outcome.exit_code} for each in parts]
