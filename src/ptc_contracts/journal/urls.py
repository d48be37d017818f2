"""Telling a PostgreSQL URL from a file, and keeping its password out of what is printed."""

from __future__ import annotations

import os
import re

from ..errors import JournalError

FORM = "postgresql://USER:PASSWORD@HOST:PORT/DATABASE"
# Stricter than libpq, which ends a password at its first `@` or `/` and would report the rest as a host or a port.
_HOST = r"(?:\[[^]@/?]+\]|[^][:,@/?]*)(?::[0-9]{1,5})?"
_URL = re.compile(
    rf"(postgres(?:ql)?://)(?:([^:@/?]*)(?::[^@/]*)?(@))?({_HOST}(?:,{_HOST})*(?:/[^@?]*)?)(?:\?([^@]*))?"
)
_PUBLIC = re.compile(r"(?![a-z_]*(?:password|secret|_key))[a-z_]+=")
_NO_FILE = re.compile(r"://|^postgres(ql)?:|(^|\s)(host|dbname|password) ?=", re.IGNORECASE)


def is_url(location: str | os.PathLike[str]) -> bool:
    """A near miss counts too, since as the name of a file it would leave its password on the disk."""
    return bool(_NO_FILE.search(os.fspath(location)))


def without_password(location: str) -> str:
    if not is_url(location):
        return location
    if not (parts := _URL.fullmatch(location)):
        raise unreadable()
    *address, query = parts.groups("")
    kept = "&".join(each for each in query.split("&") if _PUBLIC.match(each))
    return "".join(address) + (kept and f"?{kept}")


def unreadable() -> JournalError:
    """Nothing is quoted, since any part of a malformed URL may be its password."""
    return JournalError(
        f"a journal is a file, or a URL of the form {FORM}; "
        "within its parts write `@` as %40, `/` as %2F, `&` as %26, `%` as %25 and a space as %20"
    )
