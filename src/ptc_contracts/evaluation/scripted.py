"""A scripted model for an evaluation."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from openai import AsyncOpenAI

from ..errors import InputError
from ..runner import handlers
from ..runner.drive import TransportName
from ..testing.scenarios.fixtures import ScenarioFakes
from ..testing.scenarios.read import load_scenario
from ..testing.simulator.endpoint import Simulator


def _simulator(source: str) -> Simulator:
    if source.endswith((".yaml", ".yml")):
        return ScenarioFakes(load_scenario(Path(source))).simulator()
    module = handlers.load(source)
    if not hasattr(module, "model"):
        raise InputError(f"{source} defines no `model`; it is a function from a conversation to the next turn")
    return Simulator(module.model, hosted=getattr(module, "hosted", None))


@contextmanager
def scripted_client(source: str, transport: TransportName) -> Iterator[AsyncOpenAI]:
    """`source` is a scenario, or a Python file or module that defines `model`."""
    with _simulator(source) as simulator:
        if transport != "websocket":
            yield simulator.async_client()
            return
        with simulator.serve() as server:
            yield simulator.async_client().with_options(
                base_url=server.url, websocket_base_url=server.url.replace("http", "ws", 1)
            )
