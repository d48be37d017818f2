import os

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
        if name.startswith(("OPENAI_", "PTCC_")):
            monkeypatch.delenv(name)
