"""Whatever a real and sloppy model writes, a run ends true or does not complete."""

import os

import pytest
from real_model import jobs

SHORT_REPLIES = {"max_output_tokens": 60}
# These would mean that an adapter and the server do not understand each other, which is never the model's fault.
WIRE_FAULTS = {"api-error", "protocol-error"}


@pytest.fixture
def url():
    if not os.environ.get("PTC_TEST_MODEL"):
        (pytest.fail if os.environ.get("CI_FULL") else pytest.skip)("PTC_TEST_MODEL is not set; see .ci/services")
    return os.environ["PTC_TEST_MODEL"]


@pytest.mark.parametrize("transport", jobs.TRANSPORTS)
@pytest.mark.parametrize("provider", jobs.PROVIDERS)
@pytest.mark.parametrize("name", ["sort-message", "total-stock", "cancel-one", "stock-chat"])
def test_a_run_ends_true_or_does_not_complete(url, name, provider, transport):
    job, shop = jobs.JOBS[name], jobs.Shop()

    result = jobs.run(job, shop, url, provider, transport, SHORT_REPLIES, most_requests=3)

    assert jobs.broken_promises(job, shop, result) == []
    assert [each for each in result.violations if each.code in WIRE_FAULTS] == []
    assert result.usage.input_tokens > 0
    assert result.usage.output_tokens > 0
