"""The pytest plugin. Every pytest run imports this, so all else is imported when a test needs it."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from . import is_scenario

if TYPE_CHECKING:
    from ..contract import Contract
    from .simulator.endpoint import Simulator


def pytest_addoption(parser: pytest.Parser) -> None:
    help = "fail a scenario if its contract believes a mutant of it"
    parser.getgroup("ptc-contracts").addoption("--ptc-mutate", action="store_true", help=help)
    parser.getgroup("ptc-contracts").addoption("--ptc-provider", help="run the scenarios on this simulated provider")
    parser.getgroup("ptc-contracts").addoption("--ptc-runtime", help="run the scenarios' programs `hosted` or `local`")
    parser.addini("ptc_mutate", help, type="bool", default=False)


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    return ScenarioFile.from_parent(parent, path=file_path) if is_scenario(file_path) else None


class ScenarioFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        yield ScenarioItem.from_parent(self, name="scenario")


class ScenarioItem(pytest.Item):
    def runtest(self) -> None:
        from ..errors import PtcError
        from .scenarios.read import load_scenario
        from .scenarios.suite import check
        from .scenarios.variants import moved

        mutating = self.config.getoption("ptc_mutate") or self.config.getini("ptc_mutate")
        try:
            where = self.config.getoption("ptc_provider"), self.config.getoption("ptc_runtime")
            checked = check(moved(load_scenario(self.path), *where), mutating=mutating)
        except PtcError as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        if not checked.passed:
            pytest.fail(checked.report(), pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.path.name


@pytest.fixture
def ptc_simulator() -> Iterator[Callable[..., Simulator]]:
    """Makes a `Simulator` from a script, and closes it after the test."""
    from .simulator.endpoint import Simulator

    with ExitStack() as stack:
        yield lambda script, **options: stack.enter_context(Simulator(script, **options))


@pytest.fixture
def ptc_server(
    ptc_simulator: Callable[..., Simulator], monkeypatch: pytest.MonkeyPatch
) -> Iterator[Callable[..., Simulator]]:
    """Serves a script on a port, and points the clients that are made afterwards at it, in any process."""

    def serve(script: Any, **options: Any) -> Simulator:
        simulator = ptc_simulator(script, **options)
        for name, value in stack.enter_context(simulator.serve()).variables.items():
            monkeypatch.setenv(name, value)
        return simulator

    with ExitStack() as stack:
        yield serve


@pytest.fixture
def ptc_snapshot(request: pytest.FixtureRequest) -> Callable[[Contract | str | os.PathLike[str]], None]:
    """Holds each stage's prompt and tools against syrupy snapshots. A relative path starts from pytest's rootdir."""
    from ..contract import Contract, load
    from ..util.extras import needing

    with needing("testing"):
        from .snapshots import assert_snapshots

    snapshot = request.getfixturevalue("snapshot")

    def check(contract: Contract | str | os.PathLike[str]) -> None:
        __tracebackhide__ = True
        assert_snapshots(
            contract if isinstance(contract, Contract) else load(request.config.rootpath / contract), snapshot
        )

    return check
