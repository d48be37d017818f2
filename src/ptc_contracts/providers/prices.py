"""Dated prices, in US dollars for a million tokens: the user's own, and the built-in ones of `prices.json`."""

from __future__ import annotations

import datetime
import re
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from ..errors import InputError
from ..events import Tokens
from ..util.files import read_json

Rate = Annotated[float, Meta(ge=0)]
_STANDARD_TIERS = (None, "", "auto", "default", "standard", "on_demand")
_SNAPSHOT_DATE = re.compile(r"-\d{4}-?\d\d-?\d\d$")
_CLOSED_MAKERS = ("anthropic", "google", "openai", "x-ai")
"""Nobody else can run their models, so the name gives the price even behind a gateway. Other models need an address."""
_OPEN_WEIGHTS = re.compile(r"gpt-oss|grok-[12]|distill|gguf")
"""The exceptions: models that anyone can run, and whose names look like those makers' own."""
_FORM = '{"date": "2027-01-31", "models": {"NAME": {"input": 2, "cached": 0.2, "write": 2.5, "output": 12}}}'


class Rates(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    input: Rate
    output: Rate
    cached: Rate | None = None
    """For tokens read from the cache. The default is `input`."""
    write: Rate | None = None
    """For tokens written to the cache. The default is 1.25 times `input`."""
    write_long: Rate | None = None
    """For tokens written to a cache with a long life. The default is twice `write`."""
    above: dict[Annotated[int, Meta(ge=0)], Rates] | None = None
    """The rates of a whole request whose input has more than so many tokens."""

    def dollars(self, used: Tokens) -> float:
        if passed := [tokens for tokens in self.above or () if used.input > tokens]:
            return (self.above or {})[max(passed)].dollars(used)
        write = self.input * 1.25 if self.write is None else self.write
        return (
            max(used.input - used.cached - used.written, 0) * self.input
            + used.cached * (self.input if self.cached is None else self.cached)
            + max(used.written - used.written_long, 0) * write
            + used.written_long * (write * 2 if self.write_long is None else self.write_long)
            + used.output * self.output
        ) / 1e6


class Price(Rates, frozen=True):
    date: datetime.date | None = None
    tiers: dict[str, Rates] | None = None
    """The rates of each service tier but the standard one. None only in what the first release stored."""
    seller: str | None = None
    """Whose built-in price this is. None for the user's own."""


class _OwnPrices(Struct, forbid_unknown_fields=True):
    date: datetime.date
    models: dict[str, Price]


Prices = Mapping[str, Price]
PriceSource = str | Path | Mapping[str, Any] | None


def load(source: PriceSource = None) -> Prices:
    """The user's own prices. `find` falls back on the built-in ones."""
    if source is None:
        return {}
    name = "the prices" if isinstance(source, Mapping) else source
    try:
        given = source if isinstance(source, Mapping) else read_json(Path(source))
        table = msgspec.convert(msgspec.to_builtins(given, str_keys=True, enc_hook=dict), _OwnPrices, str_keys=True)
    except (msgspec.ValidationError, TypeError, ValueError) as error:
        raise InputError(f"{name}: {error}; the form is {_FORM}") from None
    return {
        model: replace(price, date=price.date or table.date, tiers=price.tiers or {})
        for model, price in table.models.items()
    }


def find(prices: Prices, model: str | None, address: str | None = None) -> Price | None:
    """The price of a model, or of the model that a dated snapshot belongs to. `address` is the URL that serves it."""
    return _listed(prices, model) or (_built_in(model.lower(), _seller_at(address)) if model else None)


def needed(prices: Prices, models: Iterable[tuple[str | None, str | None]]) -> dict[str, Price]:
    """What a run must keep, given each model that it asks for and that model's address."""
    kept: dict[str, Price] = {}
    for model, address in models:
        if model:
            price = find(prices, model, address)
            # A response may give the full name of an alias or, for a name of the user's own, any name at all.
            kept |= {name: each for name, each in prices.items() if not price or name.startswith(model)}
            kept |= {model: price} if price else {}
    return kept


def priced(used: Tokens, prices: Prices, requested_model: str | None, address: str | None = None) -> Tokens:
    """What a response used, with its cost. The model that answered counts, unless the user priced the requested one."""
    if not used.reported:
        return used
    price, requested = _listed(prices, used.model), find(prices, requested_model, address)
    if not price and used.model and (requested is None or requested.seller):
        price = _built_in(used.model.lower(), requested.seller if requested else _seller_at(address))
        if not _are_related(used.model, requested_model or ""):
            requested = None  # A server such as llama.cpp answers with its own model, whichever one was asked for.
    price = price or requested
    rates = price and _rates(price, used.tier)
    if price is None or rates is None:
        return replace(used, cost=None if used.input or used.output else 0.0)
    return replace(used, cost=rates.dollars(used), price_date=str(price.date))


def _are_related(one: str, other: str) -> bool:
    """Whether two names can mean one model, as an alias and its full name do."""
    stems = [name.lower().rpartition("/")[2].removesuffix("-latest") for name in (one, other)]
    return stems[0] in stems[1] or stems[1] in stems[0]


def _listed(prices: Prices, model: str | None) -> Price | None:
    return prices.get(model or "") or prices.get(_SNAPSHOT_DATE.sub("", model or ""))


def _rates(price: Price, tier: str | None) -> Rates | None:
    if price.tiers is None:
        price = _migrated(price)
    return (price.tiers or {}).get(tier or "") or (price if tier in _STANDARD_TIERS else None)


def _migrated(price: Price) -> Price:
    """A price from a journal of the first release, with the surcharge and the tiers that every price had then."""

    def scaled(reading: float, writing: float) -> Rates:
        cached, write = (rate and rate * reading for rate in (price.cached, price.write))
        return Rates(price.input * reading, price.output * writing, cached, write)

    def at(factor: float) -> Rates:
        return replace(scaled(factor, factor), above={272_000: scaled(factor * 2, factor * 1.5)})

    tiers = {"flex": at(0.5), "batch": at(0.5), "fast": at(2), "priority": at(2)}
    return replace(price, above=at(1).above, tiers=tiers)


# The built-in prices, which `docs/prices.py` writes from genai-prices


class _Model(Struct, array_like=True):
    name: str | None
    """The model's usual name, if no earlier model's pattern takes that. This spares compiling the patterns."""
    pattern: str
    price: msgspec.Raw
    """Null if tokens alone do not decide it."""


class _Seller(Struct):
    address: str
    """The pattern of its URLs."""
    own_models: str | None
    """The pattern of the names that mean this seller when the address does not say."""
    also_sells: list[str]
    models: msgspec.Raw


class _PriceList(Struct):
    date: datetime.date
    sellers: dict[str, _Seller]


@cache
def _catalogue() -> _PriceList:
    return msgspec.json.decode(Path(__file__).with_name("prices.json").read_bytes(), type=_PriceList)


@lru_cache(maxsize=64)
def _seller_at(address: str | None) -> str | None:
    if not address or not address.startswith("https://"):
        return None
    return next((name for name, seller in _catalogue().sellers.items() if re.match(seller.address, address)), None)


@lru_cache(maxsize=1024)
def _built_in(model: str, seller: str | None) -> Price | None:
    catalogue = _catalogue()
    sellers = catalogue.sellers
    if seller not in sellers:
        makers = () if _OPEN_WEIGHTS.search(model) else _CLOSED_MAKERS
        seller = next((name for name in makers if re.search(sellers[name].own_models or "", model)), None)
    for name in (seller, *sellers[seller].also_sells) if seller else ():
        models = msgspec.json.decode(sellers[name].models, type=list[_Model])
        found = next((each for each in models if each.name == model), None)
        if found := found or next((each for each in models if re.search(each.pattern, model)), None):
            price: Price | None = msgspec.json.decode(found.price, type=Price | None)
            return price and replace(price, date=catalogue.date, tiers=price.tiers or {}, seller=seller)
    return None
