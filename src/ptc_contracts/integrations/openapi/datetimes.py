"""Many APIs declare `date-time` and send a spelling that RFC 3339 lacks, such as `2027-01-31 09:30:00+0000`."""

from __future__ import annotations

import re
from typing import Any

from ...schema.types import Type

OTHER_SPELLING = re.compile(r"-\d\d \d\d:\d\d|\d\d:\d\d(\.\d+)?( ?[-+]\d\d(?!:)| [-+U])|T\d\d:\d\d[-+Z]")
"""Finds every text that `respelled` could change, so that other responses need not be walked."""
_PARTS = re.compile(r"(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d)(:\d\d(?:\.\d+)?)? ?(?:Z|UTC|([-+]\d\d):?(\d\d)?)")


def respelled(value: Any, expected: Type | None) -> Any:
    """The value with each `datetime` in RFC 3339's spelling. One with no offset stays, since its zone is unknown."""
    if expected is None:
        return value
    if isinstance(value, list):
        return [respelled(item, expected.item) for item in value]
    if isinstance(value, dict):
        return {key: respelled(each, (expected.fields or {}).get(key, expected.rest)) for key, each in value.items()}
    if isinstance(value, str) and expected.kinds - {"null"} == {"datetime"} and (found := _PARTS.fullmatch(value)):
        day, minute, seconds, offset_hours, offset_minutes = found.groups()
        offset = f"{offset_hours}:{offset_minutes or '00'}" if offset_hours else "Z"
        return f"{day}T{minute}{seconds or ':00'}{offset}"
    return value
