"""A response as the events that the API streams it in, with the placeholders that recordings show."""

from __future__ import annotations

from collections.abc import Iterator

from ...util.jsondata import Json

_PLACEHOLDERS: dict[str, Json] = {
    "program": {"code": ""},
    "program_output": {"result": ""},
    "function_call": {"arguments": "", "status": "in_progress"},
    "custom_tool_call": {"input": "", "status": "in_progress"},
    "mcp_call": {"arguments": "", "output": None, "error": None, "status": "in_progress"},
    "mcp_list_tools": {"tools": []},
    "message": {"content": [], "status": "in_progress"},
}
_DELTAS = {
    "function_call": ("function_call_arguments", "arguments"),
    "custom_tool_call": ("custom_tool_call_input", "input"),
    "mcp_call": ("mcp_call_arguments", "arguments"),
}
_PROGRESSING = ("mcp_list_tools", "mcp_call", "web_search_call", "file_search_call", "code_interpreter_call")


def events_of(response: Json) -> list[Json]:
    started: Json = response | {"status": "in_progress", "output": [], "usage": None}
    events: list[Json] = [{"type": f"response.{phase}", "response": started} for phase in ("created", "in_progress")]
    for index, item in enumerate(response["output"]):
        events += [event | {"output_index": index} for event in _of_item(item)]
    events.append({"type": f"response.{response['status']}", "response": response})
    return [event | {"sequence_number": number} for number, event in enumerate(events)]


def _of_item(item: Json) -> Iterator[Json]:
    yield {"type": "response.output_item.added", "item": item | _PLACEHOLDERS.get(item["type"], {})}
    kind = item["type"]
    if kind in _PROGRESSING:
        yield {"type": f"response.{kind}.in_progress", "item_id": item["id"]}
    if kind in _DELTAS:
        event, field = _DELTAS[kind]
        yield {"type": f"response.{event}.delta", "item_id": item["id"], "delta": item[field]}
        yield {"type": f"response.{event}.done", "item_id": item["id"], field: item[field]}
    if kind in _PROGRESSING:
        yield {"type": f"response.{kind}.{'failed' if item.get('error') else 'completed'}", "item_id": item["id"]}
    for index, part in enumerate(item["content"] if item["type"] == "message" else ()):
        place = {"item_id": item["id"], "content_index": index}
        if part["type"] == "output_text":
            yield {"type": "response.content_part.added", "part": part | {"text": ""}, **place}
            yield {"type": "response.output_text.delta", "delta": part["text"], "logprobs": [], **place}
            yield {"type": "response.output_text.done", "text": part["text"], "logprobs": [], **place}
            yield {"type": "response.content_part.done", "part": part, **place}
    yield {"type": "response.output_item.done", "item": item}
