import pytest

import ptc_contracts as ptc

from support import IDS, message, pay, response, shop


def cost(model="gpt-5.6-terra", prices=None, tier=None, input=10_000, **details):
    guard = shop(pay()).guard(IDS, model=model, prices=prices)
    usage = {"input_tokens": input, "output_tokens": 1000, "input_tokens_details": details}
    guard.observe(response(message("Done."), usage=usage, model=model, service_tier=tier))
    return guard.result.usage


def test_cached_and_written_tokens_are_part_of_the_input():
    usage = cost(cached_tokens=6000, cache_write_tokens=3000)
    assert usage.cost == pytest.approx((1000 * 2 + 6000 * 0.2 + 3000 * 2.5 + 1000 * 12) / 1e6)
    assert (usage.cached_tokens, usage.cache_write_tokens, usage.price_date) == (6000, 3000, "2027-01-02")


def test_long_caching_long_context_and_tiers():
    long_write = cost(cache_write_tokens=10_000, cache_write_tokens_details={"ttl_12h_tokens": 10_000})
    assert long_write.cost == pytest.approx((10_000 * 5 + 12_000) / 1e6)
    assert cost(input=300_000).cost == pytest.approx((300_000 * 4 + 18_000) / 1e6)
    assert cost(tier="flex").cost == pytest.approx(cost().cost / 2)


def test_a_snapshot_has_its_models_price_and_an_unknown_model_has_none():
    assert cost("gpt-5.6-terra-2026-07-09").cost == cost().cost
    assert cost("gpt-5.6-terra-pro").cost is None


def test_users_can_add_prices():
    usage = cost("ours", {"date": "2027-02-01", "models": {"ours": {"input": 1, "output": 10}}})
    assert (usage.cost, usage.price_date) == (pytest.approx(0.02), "2027-02-01")
    with pytest.raises(ptc.InputError, match="the form is"):
        cost(prices={"ours": 1})


def test_a_cost_budget_needs_a_price_and_reported_usage():
    contract = shop(pay(more="budget: {cost: $1}"))
    with pytest.raises(ptc.UsageError, match="no price is known for `ours`"):
        contract.guard(IDS, model="ours")
    guard = contract.guard(IDS)
    guard.observe(response(message("Done."), usage=None))
    assert guard.result.status == "rejected"
