"""Keeping credentials out of the journal. They get there in the text of exceptions and of API errors."""

from __future__ import annotations

import os
import re

_NAMES = r"(?i)key|token|secret|passw|credential|auth"
_FORMS = (
    r"\b(?:sk|rk)[-_][\w*-]{8,}",
    r"(?i)(?<=bearer )[\w.~+/=-]{8,}",
    r"(?<=://)[^/\s@]{1,200}(?=@)",
)
_LABELLED = r"""(?i)((?:api[-_]?key|token|secret|password|passwd|signature)["']? ?[=:] ?["']?)[^\s"'&,;]+"""
_HIDDEN = "[redacted]"
SHORTEST = 8
"""A shorter text is hidden only if it is known to be a secret, and only as a whole word."""


def redacted(text: str, *known: object) -> str:
    """`known` are secrets beside those in the environment."""
    named = (value for name, value in os.environ.items() if re.search(_NAMES, name) and len(value) >= SHORTEST)
    for secret in sorted((each for each in (*known, *named) if isinstance(each, str) and each), key=len, reverse=True):
        whole = r"(?<!\w){}(?!\w)" if len(secret) < SHORTEST else "{}"
        text = re.sub(whole.format(re.escape(secret)), _HIDDEN, text)
    for form in _FORMS:
        text = re.sub(form, _HIDDEN, text)
    return re.sub(_LABELLED, rf"\1{_HIDDEN}", text)
