import itertools
import json
from datetime import datetime
from pathlib import Path

import msgspec
import pytest

import ptc_contracts as ptc
from ptc_contracts.events import Tokens
from ptc_contracts.providers import prices

from support import IDS, message, pay, response, shop


def cost(model="gpt-5.6-terra", prices=None, tier=None, input=10_000, **details):
    guard = shop(pay()).guard(IDS, model=model, prices=prices)
    usage = {"input_tokens": input, "output_tokens": 1000, "input_tokens_details": details}
    guard.observe(response(message("Done."), usage=usage, model=model, service_tier=tier))
    return guard.result.usage


def test_cached_and_written_tokens_are_part_of_the_input():
    usage = cost(cached_tokens=6000, cache_write_tokens=3000)
    assert usage.cost == pytest.approx((1000 * 2 + 6000 * 0.2 + 3000 * 2.5 + 1000 * 12) / 1e6)
    assert (usage.cached_tokens, usage.cache_write_tokens, usage.price_date) == (
        6000,
        3000,
        str(prices.find({}, "gpt-5.6").date),
    )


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


def test_a_tier_that_has_no_price_has_no_cost():
    assert cost(tier="glacial").cost is None
    assert cost(tier="default").cost == cost().cost
    guard = shop(pay(more="budget: {cost: $100}")).guard(IDS)
    guard.observe(response(message("Done."), service_tier="glacial"))
    assert guard.result.status == "rejected"


def own(**models):
    return {"date": "2027-02-01", "models": models}


def test_a_users_price_has_only_the_surcharge_and_the_tiers_that_it_names():
    flat = {"input": 1, "output": 10}
    assert cost("ours", own(ours=flat), input=300_000).cost == pytest.approx(0.31)
    assert cost("ours", own(ours=flat), tier="flex").cost is None
    stepped = flat | {"above": {100_000: {"input": 3, "output": 20}}, "tiers": {"flex": {"input": 0, "output": 1}}}
    assert cost("ours", own(ours=stepped), input=100_000).cost == pytest.approx(0.11)
    assert cost("ours", own(ours=stepped), input=300_000).cost == pytest.approx(0.92)
    assert cost("ours", own(ours=stepped), tier="flex").cost == pytest.approx(0.001)


def test_the_model_that_answered_counts_unless_the_user_priced_the_requested_one():
    used = Tokens("gpt-5.6-sol", input=100_000)
    assert prices.priced(used, {}, "my-deployment").cost == pytest.approx(0.5)
    assert prices.priced(used, {}, "gpt-5.6-luna").cost == pytest.approx(0.5)
    ours = prices.load(own(**{"gpt-5.6": {"input": 1, "output": 1}}))
    assert prices.priced(used, ours, "gpt-5.6").cost == pytest.approx(0.1)


def test_the_address_says_whose_price_it_is():
    assert prices.find({}, "openai/gpt-oss-120b", "https://api.groq.com/openai/v1").seller == "groq"
    assert prices.find({}, "openai/gpt-oss-120b", "https://openrouter.ai/api/v1").seller == "openrouter"
    assert prices.find({}, "openai/gpt-oss-120b", "http://127.0.0.1:8000/v1") is None


def test_a_run_keeps_only_the_prices_that_it_needs():
    ours = prices.load(own(other={"input": 1, "output": 1}))
    assert list(prices.needed(ours, [("gpt-5.6-terra", None), (None, None)])) == ["gpt-5.6-terra"]
    assert list(prices.needed(ours, [("my-deployment", None)])) == ["other"]


def test_a_price_that_the_first_release_stored_keeps_its_surcharge_and_tiers():
    stored = {
        "m": msgspec.json.decode(
            '{"input":2,"output":12,"cached":null,"write":null,"date":"2027-01-02"}', type=prices.Price
        )
    }
    assert prices.priced(Tokens(input=300_000, output=1000, tier="flex"), stored, "m").cost == pytest.approx(0.609)
    again = msgspec.json.decode(
        msgspec.json.encode(prices.load(own(m={"input": 2, "output": 12}))), type=dict[str, prices.Price]
    )
    assert prices.priced(Tokens(input=300_000), again, "m").cost == pytest.approx(0.6)


def test_the_built_in_prices_agree_with_genai_prices():
    library = pytest.importorskip("genai_prices")
    stored = json.loads(Path(prices.__file__).with_name("prices.json").read_text(encoding="utf-8"))
    if f" {library.__version__}," not in stored["source"]:
        pytest.skip("another release of genai-prices is installed; run `make prices`")
    noon = datetime.fromisoformat(f"{stored['date']}T12:00Z")
    names = [
        row[0] for seller in ("openai", "anthropic", "google") for row in stored["sellers"][seller]["models"] if row[0]
    ]
    compared = 0
    for name, size in itertools.product([*names, "claude-sonnet-4-5-20250929", "gpt-5-mini-2025-08-07"], (1, 100)):
        ours = prices.priced(Tokens(name, 3000 * size, cached=1000, written=500, output=700), {}, None).cost
        if ours is not None:
            usage = library.Usage(
                input_tokens=3000 * size, cache_read_tokens=1000, cache_write_tokens=500, output_tokens=700
            )
            assert ours == pytest.approx(
                float(library.calc_price(usage, name, genai_request_timestamp=noon).total_price)
            ), name
            compared += 1
    assert compared > 250


@pytest.mark.parametrize("model", ["deepseek-r1", "gpt-oss-20b", "mistral-nemo", "command-r", "glm-4.5", "kimi-k2"])
@pytest.mark.parametrize("address", ["http://127.0.0.1:8000/v1", "https://llm.example/v1", None])
def test_an_open_model_has_no_price_unless_a_known_seller_serves_it(model, address):
    kept = prices.needed({}, [(model, address)])
    assert prices.priced(Tokens(model, input=1000), kept, model).cost is None


def test_an_open_model_has_its_sellers_price_and_a_closed_one_keeps_its_own_behind_a_gateway():
    used, seller = Tokens("deepseek-chat", input=1000), "https://api.deepseek.com/v1"
    assert prices.priced(used, prices.needed({}, [("deepseek-chat", seller)]), "deepseek-chat").cost > 0
    assert prices.priced(used, {}, "deepseek-chat", seller).cost > 0
    assert prices.find({}, "gpt-5.6-terra", "http://127.0.0.1:4000").seller == "openai"


def test_a_server_that_answers_with_another_model_does_not_get_the_requested_ones_price():
    assert prices.priced(Tokens("Qwen3-4B-Q4_K_M.gguf", input=1000), {}, "gpt-5.6-terra").cost is None
    assert prices.priced(Tokens("openai/gpt-5.6-terra", input=1000), {}, "gpt-5.6-terra").cost > 0
