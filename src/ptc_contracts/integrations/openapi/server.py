"""How to reach one HTTP API."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager, aclosing
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import SplitResult, parse_qsl, unquote, urlsplit

from ...errors import InputError, UsageError
from ...runner.servers import ToolServer
from ...util import jsondata, secrets
from ...util.display import printable
from ...util.keywords import checking_keywords
from . import document, operations
from .parameters import is_header_text, is_hosts_own
from .requests import RequestWriter

if TYPE_CHECKING:
    from .session import ApiSession


class OpenApi(ToolServer):
    """An HTTP API, to be given among a run's `handlers`. Each run opens and closes connections of its own.

    `spec` is its OpenAPI description, as a file or as a mapping. Every request goes to `base_url` and carries
    `headers`; the addresses in the description are never used. A response may have up to `max_bytes`.
    """

    @checking_keywords
    def __init__(
        self,
        spec: str | os.PathLike[str] | Mapping[str, Any],
        *,
        base_url: str,
        headers: Mapping[str, str] | None = None,
        name: str | None = None,
        max_bytes: int = 10 * 2**20,
    ) -> None:
        self.name = name or ("api" if isinstance(spec, Mapping) else Path(spec).stem)
        self.max_bytes = max_bytes
        self._address, self._headers = _address(base_url), _headers(headers or {})
        self.operations = operations.read(_document(spec))
        self.writer = RequestWriter(self._address, self._headers, self.operations.routes)

    def __repr__(self) -> str:
        return f"OpenApi(name={self.name!r})"

    def connect(self) -> AbstractAsyncContextManager[ApiSession]:
        from .session import ApiSession  # The HTTP client is slow to import.

        return aclosing(ApiSession(self))

    def censored(self, text: str) -> str:
        """Text from the API or about it, without anything that the host gave and that may be a credential."""
        address = self._address
        known = [unquote(address.password or ""), *(value for _, value in parse_qsl(address.query))]
        known += (value.split()[-1] for name, value in self._headers.items() if value and is_hosts_own(name))
        parts = (part for each in (*self._headers.values(), address.path) for part in re.split(r"[\s/;=]", each))
        return printable(secrets.redacted(text, *known, *(part for part in parts if len(part) >= secrets.SHORTEST)))


def _document(spec: str | os.PathLike[str] | Mapping[str, Any]) -> jsondata.Json:
    if isinstance(spec, Mapping):
        try:
            return document.checked(jsondata.plain(spec), "the description")
        except ValueError as error:
            raise InputError(f"the description is not JSON: {error}") from None
    if re.match(r"(?i)https?://", str(spec)):
        raise UsageError(document.NOT_FETCHED)
    return document.read(Path(spec))


def _address(base_url: str) -> SplitResult:
    try:
        parts = urlsplit(str(base_url).strip())
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and not parts.fragment:
            return parts
    except ValueError:
        pass
    raise UsageError("the base URL of an API is not valid; write it like https://example.com/v1")


def _headers(given: Mapping[str, str]) -> dict[str, str]:
    for name, value in given.items():
        if not re.fullmatch(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+", name):
            raise UsageError("the name of a header may hold no space or colon; write it like `X-Api-Key`")
        if not isinstance(value, str) or not is_header_text(value.strip()):
            raise UsageError(f"the value of the header `{name}` must be one line of ASCII text")
    return {name.lower(): value.strip() for name, value in given.items()}
