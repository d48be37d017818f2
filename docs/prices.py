"""Write the built-in prices from the installed genai-prices, whose import takes longer than most runs.

    python docs/prices.py [DATE]

Prices are those that hold on DATE, which is today by default.
"""

import datetime
import json
import re
import sys
from pathlib import Path

import genai_prices
from genai_prices import types
from genai_prices.data import providers

FILE = Path(__file__).parent.parent / "src/ptc_contracts/providers/prices.json"
KEYS = {
    "input": "input_mtok",
    "output": "output_mtok",
    "cached": "cache_read_mtok",
    "write": "cache_write_mtok",
    "write_long": "cache_write_1h_mtok",
}
NOT_BY_TOKENS = ("requests_kcount", "output_reasoning_mtok", "output_citation_mtok")
TIER_KEYS = ("service_tier", "speed", "processing")


def pattern(clause):
    match clause:
        case types.ClauseOr():
            return "|".join(map(pattern, clause.or_))
        case types.ClauseAnd():
            return "^" + "".join(f"(?=.*?(?:{pattern(each)}))" for each in clause.and_)
        case types.ClauseEquals():
            return f"^{literal(clause.equals)}$"
        case types.ClauseStartsWith():
            return f"^{literal(clause.starts_with)}"
        case types.ClauseEndsWith():
            return f"{literal(clause.ends_with)}$"
        case types.ClauseContains():
            return literal(clause.contains)
    return clause.regex


def literal(text):
    return re.escape(text.lower()).replace(r"\-", "-")


def rate(value, tokens):
    if isinstance(value, types.TieredPrices):
        value = next((tier.price for tier in reversed(value.tiers) if tokens > tier.start), value.base)
    return int(value) if value == int(value) else float(value)


def rates(price):
    given = {key: value for key, value in vars(price).items() if value is not None}
    if not given:
        return {"input": 0, "output": 0}
    ours = {name: given[key] for name, key in KEYS.items() if key in given}
    if not {"input", "output"} <= ours.keys() or given.keys() & NOT_BY_TOKENS:
        return None
    ours.setdefault("write", ours["input"])

    def at(tokens):
        return {name: rate(value, tokens) for name, value in ours.items()}

    starts = sorted({tier.start for value in ours.values() for tier in getattr(value, "tiers", ())})
    return at(0) | ({"above": {str(start): at(start + 1) for start in starts}} if starts else {})


def dearest(model, date, context=None):
    """Where the price depends on the hour, the highest, so that a budget holds."""
    hours = (datetime.datetime.combine(date, datetime.time(hour), datetime.UTC) for hour in range(24))
    found = [rates(model.get_prices(hour, context)) for hour in hours]
    return None if None in found else max(found, key=lambda each: each["input"] + each["output"])


def price_of(model, date):
    standard, tiers = dearest(model, date), {}
    midnight = datetime.datetime.combine(date, datetime.time(), datetime.UTC)
    for variant in model.price_variants or ():
        [(key, tier), *others] = variant.when.items()
        applies = variant.constraint is None or variant.constraint.active(midnight)
        if applies and key in TIER_KEYS and tier != "default" and not others:
            tiers[tier] = dearest(model, date, variant.when)
    tiers = {tier: each for tier, each in tiers.items() if each}
    return standard and standard | ({"tiers": tiers} if tiers else {})


def seller(provider, date):
    rows = [
        [
            model.id.lower() if provider.find_model(model.id) is model else None,
            pattern(model.match),
            price_of(model, date),
        ]
        for model in provider.models
    ]
    head = {
        "address": provider.api_pattern,
        "own_models": provider.model_match and pattern(provider.model_match),
        "also_sells": provider.fallback_model_providers or [],
    }
    return f'{compact(provider.id)}:{compact(head)[:-1]},"models":[\n' + ",\n".join(map(compact, rows)) + "\n]}"


def compact(value):
    return json.dumps(value, separators=(",", ":"))


def text(date):
    """One model a line, so that a change can be reviewed."""
    source = f"genai-prices {genai_prices.__version__}, by Pydantic Services Inc., under the MIT licence"
    sellers = ",\n".join(seller(provider, date) for provider in providers)
    return f'{{"source":{compact(source)},"date":"{date}","sellers":{{\n{sellers}\n}}}}\n'


if __name__ == "__main__":
    day = datetime.date.fromisoformat(sys.argv[1]) if sys.argv[1:] else datetime.date.today()
    FILE.write_text(text(day), encoding="utf-8")
