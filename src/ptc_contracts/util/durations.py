"""Durations such as `30s` or `1h30m`."""

from __future__ import annotations

import re

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_PART = r"([0-9]{1,9}(?:\.[0-9]{1,9})?) ?(ms|s|m|h|d) ?"


def seconds(text: str) -> float | None:
    if not re.fullmatch(f"(?:{_PART})+", text):
        return None
    return sum(float(count) * _UNITS[unit] for count, unit in re.findall(_PART, text))
