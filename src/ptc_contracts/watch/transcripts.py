"""A finished conversation, read into exchanges. Its form says which API it was held with."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from msgspec import Struct

from ..errors import InputError
from ..plan.checked import CheckedPlan
from ..plan.model import DEFAULT_PROVIDER
from ..providers import PROVIDERS, bodies
from ..providers.base import HttpProvider
from ..providers.watching import Exchange
from ..util.diagnostics import listing
from ..util.jsondata import Json, show

_EXCHANGE_KEYS = {"request", "response", "events"}


class Transcript(Struct, frozen=True):
    provider: HttpProvider
    exchanges: list[Exchange]
    has_usage: bool
    """False for a bare list of messages, which shows neither where a response ended nor what it cost."""


def read(given: Sequence[Any] | Mapping[str, Any], contract: CheckedPlan) -> Transcript:
    """Raises `InputError`."""
    records = _records(given)
    are_exchanges = not _EXCHANGE_KEYS.isdisjoint(records[0])
    for number, record in enumerate(records, 1):
        if record.keys().isdisjoint({"response", "events"} if are_exchanges else {"type", "role"}):
            raise _unreadable(number, record)
    provider = _provider_of(records, contract)
    if are_exchanges:
        return Transcript(provider, [_exchange(record, provider) for record in records], True)
    return Transcript(provider, list(provider.exchange_reader(contract).exchanges_in(records)), False)


def _records(given: Sequence[Any] | Mapping[str, Any]) -> list[Json]:
    records = bodies.as_json_throughout([given] if isinstance(given, Mapping) else list(given))
    if not records:
        raise InputError("the transcript is empty")
    if all(isinstance(each, list) or (isinstance(each, dict) and "messages" in each) for each in records):
        if len(records) > 1:
            raise InputError(f"the transcript holds {len(records):,} conversations; verify one at a time")
        [only] = records
        if isinstance(only, list):
            return _records(only)
        if isinstance(only["messages"], list):
            system = [{"role": "system", "content": only["system"]}] if only.get("system") else []
            return _records(system + only["messages"])
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise _unreadable(number, record)
    return list(records)


def _unreadable(number: int, record: Any) -> InputError:
    return InputError(
        f'entry {number} of the transcript is {show(record, 80)}; the entries must all be messages with a "role", '
        'Responses items with a "type", or exchanges such as {"request": …, "response": …}'
    )


def _provider_of(records: list[Json], contract: CheckedPlan) -> HttpProvider:
    parts = [part for record in records for part in _parts(record) if isinstance(part, dict)]
    providers = {name: each for name, each in PROVIDERS.items() if isinstance(each, HttpProvider)}
    found = [name for name, each in providers.items() if any(map(each.exchange_reader(contract).recognises, parts))]
    if len(found) > 1:
        raise InputError(f"the transcript mixes the forms of {listing(found)}; it must keep to one API")
    return providers[found[0] if found else DEFAULT_PROVIDER]  # Plain text messages are the same on every API.


def _parts(record: Json) -> Iterator[Any]:
    yield from (record, record.get("response"))
    if isinstance(record.get("events"), list):
        yield from record["events"][:3]


def _exchange(record: Json, provider: HttpProvider) -> Exchange:
    request, response, events = record.get("request"), record.get("response"), record.get("events")
    if not response:
        stream = [*events, bodies.DONE] if isinstance(events, list) else []
        response = provider.endpoint.assemble(stream, "the stream ended early")
    if isinstance(response, dict) and response.get("error") and "http_status" in record:
        response = response | {"status": record["http_status"]}
    return Exchange(request if isinstance(request, dict) else None, response)
