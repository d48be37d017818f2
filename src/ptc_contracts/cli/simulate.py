"""`ptcc simulate`."""

from __future__ import annotations

import sys
import threading
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from pathlib import Path

from ..testing.scenarios.fixtures import ScenarioFakes
from ..testing.scenarios.read import load_scenario
from ..testing.server import Reply, Server
from ..testing.simulator.endpoint import KEY
from ..util.diagnostics import printable
from ..util.jsondata import Json


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="SCENARIO", help="a scenario, whose `model` is served")
    parser.add_argument("--port", type=int, default=0, help="on 127.0.0.1 (default: any that is free)")


def main(options: Namespace) -> int:
    simulator = ScenarioFakes(load_scenario(options.file)).simulator()

    def respond(request: Json, socket: Json | None) -> Reply:
        reply = simulator.respond(request, socket)
        if reply.status != 200:
            print(printable(f"refused a request: {reply.body['error']['message']}"), file=sys.stderr, flush=True)
        return reply

    with simulator, Server(respond, options.port) as server, suppress(KeyboardInterrupt):
        print(f"export OPENAI_BASE_URL={server.url} OPENAI_API_KEY={KEY}", flush=True)
        print("serving a scripted model over HTTP, streaming and WebSocket; stop with Ctrl-C", file=sys.stderr)
        threading.Event().wait()
    return 0
