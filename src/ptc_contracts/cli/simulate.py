"""`ptcc simulate`."""

from __future__ import annotations

import sys
import time
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from functools import partial
from pathlib import Path

from ..testing.scenarios.fixtures import ScenarioFakes
from ..testing.scenarios.read import load_scenario
from ..testing.server import PATHS, Reply, Server
from ..util.display import entry
from ..util.jsondata import Json


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="SCENARIO", help="a scenario, whose `model` is served")
    parser.add_argument("--port", type=int, default=0, help="on 127.0.0.1 (default: any that is free)")


def main(options: Namespace) -> int:
    simulator = ScenarioFakes(load_scenario(options.file)).simulator()

    def respond(provider: str, request: Json, socket: Json | None) -> Reply:
        reply = simulator.respond(request, socket, provider)
        if reply.status != 200:
            print(entry(f"refused a request: {reply.body['error']['message']}"), file=sys.stderr, flush=True)
        return reply

    routes = {provider: partial(respond, provider) for provider in PATHS}
    with simulator, Server(routes, options.port) as server, suppress(KeyboardInterrupt):
        print("export", *(f"{name}={value}" for name, value in server.variables.items()), flush=True)
        paths = ", ".join(f"/v1{path}" for path in PATHS.values())
        print(f"serving a scripted model at {paths}; stop with Ctrl-C", file=sys.stderr)
        while True:  # Unlike a wait for an event, a sleep ends at Ctrl-C on Windows too.
            time.sleep(3600)
    return 0
