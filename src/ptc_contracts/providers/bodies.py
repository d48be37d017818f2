"""A response's body as JSON, from bytes, from a stream of server-sent events or from an SDK's object."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from ..errors import InputError
from ..util.jsondata import encode

DONE = "[DONE]"
"""The event with which some APIs end a stream. It is the only one that is no JSON."""
_DATA_LINE = re.compile(rb"^data: ?(.*)", re.MULTILINE)
_decode = msgspec.json.Decoder().decode


def decode(data: bytes) -> Any:
    """Raises `ValueError`. The text in the result may hold half of a surrogate pair, which `as_json` mends."""
    try:
        return _decode(data)
    except (ValueError, RecursionError):
        try:  # Only the slower parser takes half of a pair, whose other half may come in the next event.
            return json.loads(data.decode("utf-8-sig", "replace"), parse_constant=lambda _: None)
        except RecursionError:
            raise ValueError("it nests too deeply") from None


def events_in(stream: bytes, wanted: re.Pattern[bytes] | None = None) -> Iterator[Any]:
    """The data of each event whose text matches `wanted`. Keep-alives and an event that was cut off are left out."""
    if b"\r" in stream:
        stream = stream.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    blocks = stream.removeprefix(b"\xef\xbb\xbf").split(b"\n\n")
    for block in filter(wanted.search, blocks) if wanted else blocks:
        data = b"\n".join(_DATA_LINE.findall(block))
        if data.strip() == DONE.encode():
            yield DONE
        elif data:
            try:
                yield decode(data)
            except ValueError:
                # A lost event in the middle could be part of a call's arguments, so nothing after it is trusted.
                if data.lstrip().startswith(b"{"):
                    return


def as_json_throughout(value: Any) -> Any:
    """A request or a transcript, in which the SDK's objects may stand at any depth. Any other object becomes null."""

    def convert(each: object) -> Any:
        return as_json(each) if hasattr(each, "model_dump") else dict(each) if isinstance(each, Mapping) else None

    try:
        return as_json(msgspec.to_builtins(value, enc_hook=convert, str_keys=True))
    except (TypeError, RecursionError) as error:
        raise InputError(f"the conversation is not JSON: {error}") from None


def as_json(value: Any) -> Any:
    """A response, item or event as the JSON that it was read from, with U+FFFD for each half of a surrogate pair."""
    if hasattr(value, "model_dump"):
        value = value.model_dump(mode="json", by_alias=True, exclude_unset=True, warnings=False)
    try:
        encode(value)
    except UnicodeEncodeError:
        text = json.dumps(value, ensure_ascii=False, default=str)
        return json.loads(text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))
    except (TypeError, RecursionError):
        return None
    return value
