"""A call of each kind as wire items, and its result as a program sees it. A hosted call runs on its stand-in."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from msgspec import Struct

from ...errors import ToolError
from ...util import jsondata
from ...util.jsondata import Json, as_text, parsed
from .conversation import text_of
from .offers import Hosted, OfferedTool
from .refusals import script_error

_CONTAINER = "cntr_simulated"


class Invocation(Struct, frozen=True):
    key: str
    offer: OfferedTool
    arguments: str
    hosted: Hosted
    program: str | None = None

    def fields(self, main: str | None = None) -> Json:
        """The arguments as an object. A lone value stands for the `main` one."""
        args = parsed(self.arguments)
        if not isinstance(args, dict) and main is None:
            raise script_error(f"the arguments of `{self.offer.name}` are not an object")
        return args if isinstance(args, dict) else {str(main): args}

    def item(self, kind: str, prefix: str, **fields: Any) -> Json:
        return {"id": f"{prefix}_{self.key}", "type": kind, "status": "completed", **fields}

    def call(self, kind: str, prefix: str, **fields: Any) -> Json:
        item = self.item(kind, prefix, call_id=f"call_{self.key}", **fields)
        if self.offer.namespace:
            item["namespace"] = self.offer.namespace
        if self.program:
            item["caller"] = {"type": "program", "caller_id": self.program}
        return item

    def run(self, name: str, args: Json) -> Any:
        if name not in self.hosted:
            raise script_error(f"the hosted tool `{name}` has no stand-in")
        return jsondata.plain(self.hosted[name](**args))


def items_of(call: Invocation) -> list[Json]:
    return _KINDS[call.offer.definition["type"]](call)


def _function(call: Invocation) -> list[Json]:
    status = "in_progress" if call.program else "completed"
    return [call.call("function_call", "fc", status=status, name=call.offer.name, arguments=call.arguments)]


def _custom(call: Invocation) -> list[Json]:
    return [
        call.call("custom_tool_call", "ctc", name=call.offer.name, input=as_text(call.fields("input").get("input")))
    ]


def _patch(call: Invocation) -> list[Json]:
    return [call.call("apply_patch_call", "apc", operation=call.fields())]


def _shell(call: Invocation) -> list[Json]:
    args, environment = call.fields("commands"), call.offer.definition.get("environment") or {"type": "local"}
    action = {"max_output_length": None, "timeout_ms": None} | args
    if environment.get("type") == "local":
        return [call.call("shell_call", "sh", action=action)]
    container = {"type": "container_reference", "container_id": environment.get("container_id", _CONTAINER)}
    results = call.run("shell", args)
    output = [_shell_output(each) for each in (results if isinstance(results, list) else [results])]
    return [
        call.call("shell_call", "sh", action=action, environment=container),
        call.call("shell_call_output", "sho", output=output, max_output_length=action["max_output_length"]),
    ]


def _shell_output(result: Any) -> Json:
    fields = result if isinstance(result, dict) else {"stdout": as_text(result)}
    code = fields.get("exit_code", 0)
    outcome = {"type": "timeout"} if code is None else {"type": "exit", "exit_code": code}
    return {"stdout": fields.get("stdout", ""), "stderr": fields.get("stderr", ""), "outcome": outcome}


def _mcp(call: Invocation) -> list[Json]:
    server, name = call.offer.definition, call.offer.name
    policy = server.get("require_approval") or "always"
    if policy == "never" or (
        isinstance(policy, dict) and name in ((policy.get("never") or {}).get("tool_names") or ())
    ):
        return [mcp_call(call, None)]
    fields = {"server_label": server["server_label"], "name": name, "arguments": call.arguments}
    return [{"id": f"mcpr_{call.key}", "type": "mcp_approval_request", **fields}]


def mcp_call(call: Invocation, approval: str | None) -> Json:
    label, name = call.offer.definition["server_label"], call.offer.name
    item = call.item("mcp_call", "mcp", server_label=label, name=name, arguments=call.arguments)
    item |= {"approval_request_id": approval, "output": None, "error": None}
    try:
        return item | {"output": as_text(call.run(f"{label}.{name}", call.fields()))}
    except ToolError as error:
        content = [{"type": "text", "text": str(error)}]
        return item | {"status": "failed", "error": {"type": "mcp_tool_execution_error", "content": content}}


def _code(call: Invocation) -> list[Json]:
    args = call.fields("code")
    outputs = [{"type": "logs", "logs": as_text(call.run("code_interpreter", args))}]
    return [call.item("code_interpreter_call", "ci", code=args.get("code"), container_id=_CONTAINER, outputs=outputs)]


def _web_search(call: Invocation) -> list[Json]:
    args = call.fields("query")
    found = call.run("web_search", args) if "web_search" in call.hosted else None
    sources = [{"type": "url", "url": each["url"] if isinstance(each, dict) else each} for each in found or ()]
    return [call.item("web_search_call", "ws", action={"type": "search", "sources": sources} | args)]


def _file_search(call: Invocation) -> list[Json]:
    args = call.fields("query")
    found = call.run("file_search", args) if "file_search" in call.hosted else None
    return [call.item("file_search_call", "fs", queries=args.get("queries") or [args.get("query", "")], results=found)]


_KINDS: dict[str, Callable[[Invocation], list[Json]]] = {
    "function": _function,
    "custom": _custom,
    "apply_patch": _patch,
    "shell": _shell,
    "mcp": _mcp,
    "code_interpreter": _code,
    "web_search": _web_search,
    "file_search": _file_search,
}


def reply_to_program(offer: OfferedTool, result: Json) -> str:
    """What a call resolves to, as JSON text. Only the case of a function with `output_schema` has been recorded."""
    if offer.definition.get("output_schema"):
        return jsondata.canonical(parsed(text_of(result["output"]))).decode()  # Keys came back alphabetised.
    return jsondata.dumps(result_of(result))


def result_of(result: Json) -> Any:
    match result["type"]:
        case "shell_call_output":
            return [
                {"stdout": row["stdout"], "stderr": row["stderr"], "exit_code": row["outcome"].get("exit_code")}
                for row in result["output"]
            ]
        case "mcp_approval_response":
            return {"error": result.get("reason") or "the call was not approved"}
        case "mcp_call":
            return {"error": result["error"]} if result.get("error") else parsed(result["output"])
        case "code_interpreter_call":
            return "".join(each.get("logs", "") for each in result.get("outputs") or ())
    return text_of(result.get("output"))
