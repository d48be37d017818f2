"""The scripted model, in a process of its own. A request's model names the work: `MODEL/batch/100`.

The answer is worked out from the results that the client sent, so an arm that drops or spoils one gives a wrong answer.
"""

import http.client
import json
import os
import subprocess
import sys
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

import work


def _call(number):
    return {
        "type": "function_call",
        "id": f"fc_{number}",
        "call_id": f"call_{number}",
        "name": "get_build_status",
        "arguments": json.dumps({"repo": f"acme/repo-{number}"}),
        "status": "in_progress",
        "caller": {"type": "program", "caller_id": "prog"},
    }


def _ending(results):
    output = work.summary([json.loads(each) for each in results])
    text = {"type": "output_text", "text": work.answer(output), "annotations": []}
    return [
        {
            "type": "program_output",
            "id": "cmo_1",
            "call_id": "prog",
            "result": json.dumps(output),
            "status": "completed",
        },
        {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": [text]},
    ]


def response_to(request, earlier=()):
    """The response, and all the results so far."""
    _, shape, count = request["model"].rsplit("/", 2)
    results = [*earlier, *(item["output"] for item in request["input"] if item.get("type") == "function_call_output")]
    done, count = len(results), int(count)
    opening = [
        {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "x" * 1200},
        {"type": "program", "id": "cm_1", "call_id": "prog", "code": "/* scripted */", "fingerprint": "f" * 460},
    ]
    calls = [_call(number) for number in range(done, count if shape == "batch" else min(done + 1, count))]
    usage = {
        "input_tokens": 900,
        "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
        "output_tokens": 90,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": 990,
    }
    head = {"id": f"resp_{done}", "object": "response", "created_at": 0, "model": work.MODEL, "status": "completed"}
    return head | {"output": ([] if done else opening) + (calls or _ending(results)), "usage": usage}, results


def completion_for(request):
    """Chat Completions. The model's name is the shape of the work, and the tool on offer says which language."""
    offered = {tool["function"]["name"] for tool in request["tools"]}
    name, programs = ("run_code", work.PYTHON) if "run_code" in offered else ("run_program", work.JAVASCRIPT)
    function = {"name": name, "arguments": json.dumps({"code": programs[request["model"]]})}
    message = {"role": "assistant", "tool_calls": [{"id": "call_1", "type": "function", "function": function}]}
    return {
        "id": "chat_1",
        "object": "chat.completion",
        "created": 1,
        "model": request["model"],
        "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls"}],
        "usage": {"prompt_tokens": 900, "completion_tokens": 90, "total_tokens": 990},
    }


def chat_requests(url):
    """How many Chat Completions requests the endpoint has served."""
    connection = http.client.HTTPConnection(urlsplit(url).netloc)
    with closing(connection):
        connection.request("POST", "/v1/chat/completions", '{"model": "count"}')
        return json.load(connection.getresponse())["count"]


@contextmanager
def started():
    """The endpoint's URL. The SDK's variables are set to it, for this process and for those that it starts."""
    with subprocess.Popen(
        [sys.executable, __file__], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as child:
        url = child.stdout.readline().strip()
        os.environ.update(OPENAI_BASE_URL=url, OPENAI_API_KEY="no-key-is-needed")
        yield url


def _serve():
    from ptc_contracts.testing.server import Reply, Server

    def respond(request, socket):
        memory = {} if socket is None else socket
        body, memory["results"] = response_to(request, memory["results"] if "previous_response_id" in request else ())
        return Reply(body)

    served = []

    def chat(request, socket):
        if request["model"] == "count":
            return Reply({"count": len(served)})
        served.append(request["model"])
        return Reply(completion_for(request))

    with Server({"openai": respond, "openai-chat": chat}) as server:
        print(server.url, flush=True)
        sys.stdin.read()


if __name__ == "__main__":
    _serve()
