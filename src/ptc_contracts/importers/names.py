"""Names for imported tools and types that a contract and every provider accept."""

from __future__ import annotations

import hashlib
import re
import unicodedata
from collections.abc import Container

from ..plan.model import STAGE_INPUT, TOOL_NAME
from ..providers import PROVIDERS

_LONGEST, _DIGITS = 64, 6
_RESERVED = {STAGE_INPUT, *(name for provider in PROVIDERS.values() for name in provider.profile.reserved_functions)}


def tool_name(wanted: str, id: str, taken: Container[str]) -> str:
    """A new name ends in a hash of the old one. So it does not depend on which other tools there are, now or later."""
    if re.fullmatch(TOOL_NAME, wanted) and wanted not in _RESERVED and wanted not in taken:
        return wanted
    letters = unicodedata.normalize("NFKD", wanted)
    stem = "_".join(re.findall(r"[A-Za-z0-9]+", re.sub("[\u0300-\u036f]", "", letters)))
    stem = stem if stem[:1].isalpha() else f"tool_{stem}"
    digest = hashlib.sha256(id.encode()).hexdigest()
    names = (
        f"{stem[: _LONGEST - length - 1].rstrip('_')}_{digest[:length]}" for length in range(_DIGITS, _LONGEST - 1)
    )
    return next(name for name in names if name not in taken)


def type_name(words: str, taken: Container[str]) -> str:
    stem = "".join(word[0].upper() + word[1:] for word in re.findall(r"[^\W_]+", _identifier_letters(words)))
    stem = stem if stem[:1].isalpha() else f"Type{stem}"
    name, number = stem, 1
    while name in taken:
        number += 1
        name = f"{stem}{number}"
    return name


def _identifier_letters(text: str) -> str:
    return "".join(each if f"a{each}".isidentifier() else " " for each in unicodedata.normalize("NFKC", text))
