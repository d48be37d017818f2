"""Dated prices, in US dollars for a million tokens."""

from __future__ import annotations

import datetime
import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from ..errors import InputError
from ..events import Tokens
from ..util.files import read_json

Rate = Annotated[float, Meta(ge=0)]
_LONG_CONTEXT = 272_000
_TIERS = {"flex": 0.5, "batch": 0.5, "fast": 2.0, "priority": 2.0}


class Price(Struct, frozen=True, forbid_unknown_fields=True):
    input: Rate
    output: Rate
    cached: Rate | None = None
    write: Rate | None = None
    date: datetime.date | None = None


class _Table(Struct, forbid_unknown_fields=True):
    date: datetime.date
    models: dict[str, Price]


Prices = Mapping[str, Price]
PriceSource = str | Path | Mapping[str, Any] | None


def _read(source: str | Path | Mapping[str, Any]) -> Prices:
    name = "the prices" if isinstance(source, Mapping) else source
    try:
        table = msgspec.convert(source if isinstance(source, Mapping) else read_json(Path(source)), _Table)
    except msgspec.ValidationError as error:
        form = '{"date": "2027-01-31", "models": {"NAME": {"input": 2, "cached": 0.2, "write": 2.5, "output": 12}}}'
        raise InputError(f"{name}: {error}; the form is {form}") from None
    return {model: replace(price, date=price.date or table.date) for model, price in table.models.items()}


@cache
def _built_in() -> Prices:
    return _read(Path(__file__).with_name("prices.json"))


def load(overrides: PriceSource = None) -> Prices:
    return _built_in() if overrides is None else {**_built_in(), **_read(overrides)}


def find(prices: Prices, model: str | None) -> Price | None:
    """The price of a model, or of the model that a dated snapshot belongs to."""
    return prices.get(model or "") or prices.get(re.sub(r"-\d{4}-\d\d-\d\d$", "", model or ""))


def priced(used: Tokens, prices: Prices, requested_model: str | None) -> Tokens:
    """What a response used, with its cost."""
    if not used.reported:
        return used
    price = find(prices, used.model) or find(prices, requested_model)
    if price is None:
        return replace(used, cost=None if used.input or used.output else 0.0)
    reading = (
        max(used.input - used.cached - used.written, 0) * price.input
        + used.cached * (price.input if price.cached is None else price.cached)
        + (used.written + used.written_long) * (price.input * 1.25 if price.write is None else price.write)
    )
    writing = used.output * price.output
    dollars = 2 * reading + 1.5 * writing if used.input > _LONG_CONTEXT else reading + writing
    return replace(used, cost=dollars * _TIERS.get(used.tier or "", 1.0) / 1e6, price_date=str(price.date))
