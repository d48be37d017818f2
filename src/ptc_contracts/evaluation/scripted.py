"""A scripted model for an evaluation. Only `--simulate` imports this module, and with it the test kit."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..providers.base import TransportName
from ..runner.functions import loading
from ..testing.scenarios.fixtures import ScenarioFakes
from ..testing.scenarios.read import load_scenario
from ..testing.simulator.endpoint import Simulator
from .arms import Arm


def _simulator(source: str) -> Simulator:
    if source.endswith((".yaml", ".yml")):
        return ScenarioFakes(load_scenario(Path(source))).simulator()
    module = loading.load(source)
    if not hasattr(module, "model"):
        raise InputError(f"{source} defines no `model`; it is a function from a conversation to the next move")
    return Simulator(module.model, hosted=getattr(module, "hosted", None))


@contextmanager
def scripted_clients(source: str, transport: TransportName, arms: Sequence[Arm]) -> Iterator[list[Any]]:
    """A client for each provider. `source` is a scenario, or a Python file or module that defines `model`."""
    providers = dict.fromkeys(provider.name for arm in arms for provider in arm.providers)
    with _simulator(source) as simulator:
        clients = [simulator.async_client(name) for name in providers]
        if transport != "websocket" or providers.keys() != {"openai"}:  # The others refuse that transport themselves.
            yield clients
            return
        with simulator.serve() as server:
            yield [clients[0].with_options(base_url=server.url, websocket_base_url=server.url.replace("http", "ws", 1))]
