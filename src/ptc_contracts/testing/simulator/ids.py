"""Ids that say where in a conversation their item stands, so that the simulator need not remember conversations.

A move has a tag, and its calls have the keys `<tag>_0`, `<tag>_1` and so on. An id is a prefix and a tag or a key.
"""

from __future__ import annotations

import hashlib
import os
import re

from ...util.jsondata import Json

_ID = re.compile(r"[a-z]+_(sim([0-9]{4})[0-9a-f]{20}(?:_[0-9]+)?)")


def new_tag(move: int) -> str:
    return f"sim{move:04}{os.urandom(10).hex()}"


def key_of(item: Json) -> str | None:
    found = _ID.fullmatch(str(item.get("call_id") or item.get("approval_request_id") or item.get("id")))
    return found[1] if found else None


def move_of(key: str) -> int:
    return int(key[3:7])


def fingerprint(code: str, started: int) -> str:
    return f"{started}.{hashlib.sha256(code.encode()).hexdigest()}"


def started_at(program: Json) -> int | None:
    """When a program began, or None if its code or its fingerprint has been changed."""
    started = str(program.get("fingerprint")).partition(".")[0][:12]
    intact = started.isdecimal() and fingerprint(str(program.get("code")), int(started)) == program["fingerprint"]
    return int(started) if intact else None
