"""Calling an API for one run, and saying what each response means.

`ToolError` tells the guard that nothing happened. A write gets it only if no request left this process, or if the
status is a 4xx other than 499. Any other exception leaves a write's outcome unknown.
"""

from __future__ import annotations

import ssl
from contextlib import aclosing, suppress
from functools import cache
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import httpx2

from ...errors import ToolError, TransientError, UsageError
from ...loop.loop import Call
from ...plan.checked import CheckedTool
from ...runner.servers import ServedTools
from ...util import jsondata
from ...util.diagnostics import listing
from ...util.exceptions import describe
from ...util.logs import cover_library, redacting
from ...util.secrets import redacted
from . import datetimes
from .bodies import JSON
from .flatten import NULL
from .requests import ApiRequest

if TYPE_CHECKING:
    from .server import OpenApi

_MOST_REDIRECTS = 5
_ERROR_BYTES = 16 * 2**10
_CONNECT_SECONDS = 10.0
_IDLE_SECONDS = 1.5
"""Less than servers keep an idle connection. A write sent just as one closes would have an unknown outcome."""
_TRY_LATER = (408, 425, 429)
"""The statuses that say that nothing was done, and that another attempt may succeed."""
_PROXY_GAVE_UP = 499
"""The only 4xx that comes after the request was passed on, and so perhaps carried out."""
_NOT_CONNECTED = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError)


class ApiFailure(Exception):
    """A failure whose text is for the journal, and that may have come after a change."""


class _TurnedAway(TransientError):
    """The API has done nothing yet. The first argument is for the model, and the last for the journal."""


@cache
def _trusted() -> ssl.SSLContext:
    """Loading the certificates takes longer than many calls do."""
    return httpx2.create_ssl_context()


class ApiSession:
    def __init__(self, api: OpenApi) -> None:
        self._api = api
        cover_library("httpx2")
        no_cookies = CookieJar(DefaultCookiePolicy(allowed_domains=[]))  # Only the host gives credentials.
        limits = httpx2.Limits(max_connections=None, max_keepalive_connections=None, keepalive_expiry=_IDLE_SECONDS)
        try:
            self._client = httpx2.AsyncClient(verify=_trusted(), cookies=no_cookies, limits=limits)
        except (OSError, ValueError, ImportError, httpx2.InvalidURL) as error:
            fix = "check the proxy and certificate variables in the environment"
            raise UsageError(api.censored(f"cannot reach the API `{api.name}`: {describe(error)}; {fix}")) from None

    async def aclose(self) -> None:
        await self._client.aclose()

    async def offer(self) -> ServedTools:
        api = self._api
        problems = {name: f"cannot be a tool: {why}" for name, why in api.operations.skipped.items()}
        schemas: jsondata.Json = dict.fromkeys(problems)
        for name, operation in api.operations.usable.items():
            arguments = operation.arguments
            hosts = {
                n
                for n, p in operation.parameters.items()
                if p.place == "header" and p.name.lower() in api.writer.headers
            }
            required = [each for each in arguments["required"] if each not in hosts]
            schemas[name] = {"properties": dict.fromkeys(arguments["properties"], True), "required": required}
            if missing := [each for each in operation.host_headers if each.lower() not in api.writer.headers]:
                problems[name] = f"needs the header {listing(missing)}; give it in `headers`, or with --header"
        return ServedTools(api.name, schemas, self._handle, problems)

    async def _handle(self, tool: CheckedTool, call: Call) -> Any:
        operation = self._api.operations.usable[tool.spec.upstream or tool.name]
        key = call.idempotency_key if tool.spec.idempotent or operation.key_header else None
        try:
            with redacting(self._api.censored):  # The client logs each URL, whose query may hold a key.
                return await self._exchange(self._api.writer.request(operation, call.args, key), tool, call)
        except _TurnedAway as error:
            if tool.is_write and not tool.spec.idempotent:  # The guard does not retry it, and must know the outcome.
                raise ToolError(self._censored(error.args[0], tool, call), code="unavailable") from None
            detail = self._censored(error.args[-1], tool, call)
            raise TransientError(detail, retry_after=error.retry_after, nothing_done=True) from None
        except ToolError as error:
            raise ToolError(self._censored(str(error), tool, call), code=error.code) from None
        except TransientError as error:
            raise TransientError(self._censored(str(error), tool, call), retry_after=error.retry_after) from None

    def _censored(self, text: str, tool: CheckedTool, call: Call) -> str:
        """The model may read this text, and must not learn a bound argument from it."""
        bound = [jsondata.as_text(v) for name in tool.bind for _, v in jsondata.leaves(call.args.get(name)) if v]
        escaped = [form for each in bound for form in (quote(each, safe=""), jsondata.dumps(each)[1:-1])]
        return self._api.censored(redacted(text, *bound, *escaped))

    async def _exchange(self, written: ApiRequest, tool: CheckedTool, call: Call) -> Any:
        try:
            request = self._client.build_request(
                written.method,
                written.url,
                headers=written.headers,
                content=written.content,
                files=written.parts,
                timeout=httpx2.Timeout(None, connect=min(_CONNECT_SECONDS, call.timeout / 2)),
            )
        except httpx2.InvalidURL as error:
            raise ToolError(f"the request cannot be sent: {error}", code="invalid-arguments") from None
        may_be_done = False  # A write that is sent on to its result has been done, whatever the next response says.
        for _ in range(_MOST_REDIRECTS + 1):
            try:
                async with aclosing(await self._client.send(request, stream=True)) as response:
                    if response.is_success:
                        return await self._value(response, tool)
                    if not response.next_request:
                        raise await self._failure(response, may_be_done)
                    await self._read(response, _ERROR_BYTES)  # Reading the body lets the connection be used again.
                    request = _redirected(response, response.next_request, tool.is_write)
                    may_be_done = may_be_done or (tool.is_write and response.status_code == httpx2.codes.SEE_OTHER)
            except httpx2.RequestError as error:
                if isinstance(error, _NOT_CONNECTED) and not may_be_done:
                    raise _TurnedAway("the tool could not be reached", describe(error)) from None
                raise TransientError(describe(error)) from None
        raise ApiFailure(f"the API redirected more than {_MOST_REDIRECTS} times")

    async def _failure(self, response: httpx2.Response, may_be_done: bool) -> Exception:
        status, content = response.status_code, b""
        with suppress(httpx2.RequestError):  # The status is enough to tell what happened.
            content = await self._read(response, _ERROR_BYTES)
        text = " ".join(content.decode(response.encoding or "utf-8", "replace").split())
        message = f"HTTP {status} {httpx2.codes.get_reason_phrase(status)}".strip() + (f": {text}" if text else "")
        wait = response.headers.get("retry-after")
        if may_be_done or response.is_server_error or status == _PROXY_GAVE_UP:
            return TransientError(message, retry_after=wait)
        if status in _TRY_LATER:
            return _TurnedAway(message, retry_after=wait)
        if response.is_client_error or (status == httpx2.codes.NOT_MODIFIED and response.request.method == "GET"):
            return ToolError(message)
        return ApiFailure(f"HTTP {status}, which is neither a result nor an error")

    async def _value(self, response: httpx2.Response, tool: CheckedTool) -> Any:
        limit = self._api.max_bytes
        content = await self._read(response, limit)
        if tool.returns and tool.returns.schema == NULL:  # Whatever came, the contract has no use for it.
            return None
        if len(content) > limit:
            message = f"the response is larger than the limit of {limit:,} bytes"
            raise ApiFailure(message) if tool.is_write else ToolError(f"{message}; ask for less", code="too-large")
        text = content.decode(response.encoding or "utf-8", "replace").removeprefix("\ufeff")
        takes_text = tool.returns is None or tool.returns.validator.accepts(text)
        if not text:
            return None if tool.returns is None or tool.returns.validator.accepts(None) else text
        if takes_text and not JSON.match(response.headers.get("content-type", "")):
            return text
        # Text that is no JSON stays text, which the guard holds against `returns`.
        value = jsondata.parsed_result(text)
        if tool.result_type and datetimes.OTHER_SPELLING.search(text):
            value = datetimes.respelled(value, tool.result_type)
        return (
            text if takes_text and tool.returns and not tool.returns.validator.accepts(tool.trimmed(value)) else value
        )

    async def _read(self, response: httpx2.Response, limit: int) -> bytes:
        """Reading stops once there are more than `limit` bytes, which are counted after decompression."""
        content = bytearray()
        async for chunk in response.aiter_bytes():
            content += chunk
            if len(content) > limit:
                break
        return bytes(content)


def _redirected(response: httpx2.Response, following: httpx2.Request, is_write: bool) -> httpx2.Request:
    status, (old, new) = response.status_code, (response.request.url, following.url)
    if (old.scheme, old.host, old.port) != (new.scheme, new.host, new.port):
        message = f"the API redirects to another origin (HTTP {status}), and that is not followed"
        raise ApiFailure(message) if is_write else ToolError(message)
    if response.request.method not in ("GET", "HEAD") and status in (301, 302):
        raise ApiFailure(f"HTTP {status} does not say whether the request was carried out")
    return following
