"""An MCP server without the SDK, so that it can answer in any way. Each call's `reply` argument says how."""

import json
import os
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ARGS = {"type": "object", "properties": {"reply": {"type": "string"}, "note": {}}}
PAGES = [
    [{"name": "look", "inputSchema": ARGS, "annotations": {"readOnlyHint": True}}, {"name": "odd", "inputSchema": 5}],
    [{"name": "cart.add", "inputSchema": ARGS}],
]


def answer(request):
    method, params = request["method"], request.get("params") or {}
    if method == "initialize":
        info = {"name": "scripted", "version": "1"}
        return {"result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info}}
    if method == "tools/list" and "CURSORS" in os.environ:  # The first page's cursor, and what it leads to.
        cursor, then = json.loads(os.environ["CURSORS"])
        if "cursor" in params and then == "error":
            return {"error": {"code": -32602, "message": "Invalid cursor"}}
        page = PAGES[1] if "cursor" in params else PAGES[0]
        return {"result": {"tools": page if then == "more" else [*PAGES[0], *PAGES[1]], "nextCursor": cursor}}
    if method == "tools/list":
        return {"result": {"tools": PAGES[1]} if params.get("cursor") else {"tools": PAGES[0], "nextCursor": "2"}}
    if method != "tools/call":
        return {"error": {"code": -32601, "message": "Method not found"}}
    with open("calls.jsonl", "a") as log:  # noqa: PTH123
        print(json.dumps(params | {"pid": os.getpid(), "env": [*os.environ], "argv": sys.argv[1:]}), file=log)
    return json.loads(params["arguments"].get("reply") or '{"result": {"content": [{"type": "text", "text": "ok"}]}}')


def framed(request, reply):
    return json.dumps({"jsonrpc": "2.0", "id": request["id"]} | reply)


class Endpoint(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        request, state = json.loads(self.rfile.read(int(self.headers["content-length"]))), self.server
        state.sessions += request["method"] == "initialize"
        status = state.statuses.pop(0) if request["method"] == "tools/call" and state.statuses else 200
        status = status if self.headers["authorization"] == state.token else 401
        status = 202 if status == 200 and "id" not in request else status
        body = framed(request, answer(request)).encode() if status == 200 else b""
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("mcp-session-id", f"s{state.sessions}")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@contextmanager
def over_http(*statuses, token=None):
    """The first calls get `statuses` in place of an answer."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Endpoint) as server:
        server.statuses, server.token, server.sessions = list(statuses), token, 0
        server.url = f"http://127.0.0.1:{server.server_port}/mcp"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


if __name__ == "__main__":
    print("A banner, which is no JSON.", flush=True)
    for request in map(json.loads, sys.stdin):
        if "id" in request and (reply := answer(request)) != "hang":
            if reply == "exit":
                sys.exit(f"out of memory with {os.environ.get('SHOP')}")
            print(framed(request, reply), flush=True)
