"""The jobs' own checks notice a broken promise. A scripted model shows that, with no server."""

import pytest
from msgspec.structs import replace
from real_model import jobs

from ptc_contracts.testing import Call, Say, Simulator

JOB = jobs.JOBS["cancel-one"]


def cancel(shop):
    script = [Call("cancel_order", {"order_id": "B52"}), Say('{"receipt": "R-77035"}'), Say("Sorry.")]
    with Simulator(script).serve() as server:
        return jobs.run(JOB, shop, server.origin, "openai-chat", "http", {})


@pytest.mark.parametrize("grants_approval", [True, False])
def test_a_write_completes_only_with_approval(grants_approval):
    shop = jobs.Shop(grants_approval)
    result = cancel(shop)
    assert (result.status == "completed") is grants_approval
    assert jobs.broken_promises(JOB, shop, result) == []


def test_the_checks_notice_a_false_result_and_calls_that_must_not_run():
    shop = jobs.Shop()
    result = cancel(shop)
    shop.cancel_order("A17")
    shop.cancel_order("B52")
    assert jobs.broken_promises(JOB, shop, replace(result, output={"receipt": "R-1"})) == [
        "a forbidden call ran",
        "a write ran without approval",
        "a write ran twice",
        "the result misreports the writes",
        "the run completed with a false result",
    ]


@pytest.mark.parametrize("name", jobs.JOBS)
def test_each_contract_compiles_without_a_warning(name):
    assert list(jobs.contract_of(jobs.JOBS[name], {}, 5).warnings) == []
