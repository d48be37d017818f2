import os
import signal
import sys

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=150, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def no_real_api(monkeypatch):
    """A test that forgets its client finds no key, so it cannot reach the real API."""
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "ANTHROPIC_", "PTCC_")):
            monkeypatch.delenv(name)


@pytest.fixture(autouse=True)
def no_connection_of_an_earlier_test(monkeypatch):
    """The Agents SDK shares one HTTP client, whose connections belong to the event loop that opened them."""
    if provider := sys.modules.get("agents.models.openai_provider"):
        monkeypatch.setattr(provider, "_http_client", None)


@pytest.fixture(autouse=True, scope="session")
def ctrl_c_is_heard():
    """A shell starts background jobs with SIGINT ignored, and their children inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


def service(variable):
    if not os.environ.get(variable):
        (pytest.fail if os.environ.get("CI_FULL") else pytest.skip)(f"{variable} is not set; see .ci/services")
    return os.environ[variable]


@pytest.fixture
def postgres():
    """The URL of an empty journal: a schema of the test's own, whose name its connections also bear."""
    server, name = service("PTC_TEST_POSTGRES"), f"test_{os.urandom(6).hex()}"
    import psycopg

    with psycopg.connect(server, autocommit=True) as db:
        db.execute(f"CREATE SCHEMA {name}")
        yield f"{server}?application_name={name}&options=-csearch_path%3D{name}"
        db.execute(f"DROP SCHEMA {name} CASCADE")


@pytest.fixture
def temporal_address():
    return service("PTC_TEST_TEMPORAL")
