"""`wrap`: a copy of an SDK's client in which every request is guarded, known to be harmless, or refused.

The copy's `request` is replaced, since every HTTP call of the SDKs ends there.
"""

from __future__ import annotations

import copy
import inspect
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn, TypeVar

from ..contract import Contract
from ..errors import UsageError
from ..providers import PROVIDERS
from ..providers import prices as price_tables
from ..providers.base import HttpProvider
from ..providers.bodies import as_json
from ..result import Result, Violation
from ..runner.drive import Approve
from ..runner.keys import require_no_shared_keys
from ..util.keywords import checking_keywords
from .conversation import WatchedConversation
from .gate import Gate
from .streams import AsyncGatedStream, GatedStream

Client = TypeVar("Client")
_GATE, _ORIGINAL = "_ptc_gate", "_ptc_original"
_INSTEAD = "use `create`, `stream` or `parse`, or send it with the client that you wrapped"


@checking_keywords
def wrap(
    client: Client,
    contract: Contract,
    input: Any = None,
    *,
    context: Any = None,
    enforce: bool = True,
    approve: Approve | None = None,
    on_violation: Callable[[Violation], None] | None = None,
    prices: price_tables.PriceSource = None,
) -> Client:
    """A client for one run or chat. It raises `ContractViolation` before a forbidden call or answer is seen."""
    providers = [each for each in PROVIDERS.values() if isinstance(each, HttpProvider) and each.takes_client(client)]
    if not providers:
        raise UsageError(f"`wrap` takes a client of OpenAI's or Anthropic's SDK, not {type(client).__name__}")
    if enforce:
        require_no_shared_keys(contract.checked, "use `ptc.run` or `contract.guard()` with one")
    address = providers[0].address(client)
    conversation = WatchedConversation(contract.checked, input, context, price_tables.load(prices), address)
    if all(reasons := [conversation.watcher.why_unwatchable(each) for each in providers]):
        raise UsageError(reasons[0])
    original: Any = vars(client).get(_ORIGINAL, client)  # As in a loop that says `client = ptc.wrap(client, …)`.
    wrapped: Client = _gated(original.copy(), original, providers, Gate(conversation, enforce, on_violation), approve)
    return wrapped


def result_of(client: object) -> Result:
    """End a wrapped client's run and give the verdict, which also covers work that the conversation left undone."""
    gate: Gate | None = getattr(client, _GATE, None)
    if gate is None:
        raise UsageError("this client does not come from `ptc.wrap`")
    return gate.finish()


def _gated(client: Any, original: Any, providers: list[HttpProvider], gate: Gate, approve: Approve | None) -> Any:
    plain_class = type(client)

    def gated_copy(**options: Any) -> Any:
        plain = copy.copy(client)
        plain.__class__ = plain_class
        return _gated(plain_class.copy(plain, **options), original, providers, gate, approve)

    kind = _AsyncRequest if inspect.iscoroutinefunction(client.close) else _SyncRequest
    client.request = kind(client.request, providers, gate, approve)
    client.copy = client.with_options = gated_copy
    vars(client).update({_GATE: gate, _ORIGINAL: original})
    if gate.enforce:
        providers[0].endpoint.sdk.forbid_sockets(client, _refuse_socket)
    return client


def _refuse_socket(*_: object, **__: object) -> NoReturn:
    raise UsageError("`wrap` cannot guard a WebSocket; use `create`, `stream` or `parse`, or `ptc.run`")


def _route(path: str) -> str:
    return path.partition("?")[0].strip("/").removeprefix("v1/")


class _GatedRequest:
    def __init__(
        self, send: Callable[..., Any], providers: list[HttpProvider], gate: Gate, approve: Approve | None
    ) -> None:
        self._send, self._gate, self._approve = send, gate, approve
        self._providers = {_route(each.endpoint.path): each for each in providers}
        self._sdk = providers[0].endpoint.sdk

    def _guarded(self, cast_to: Any, options: Any) -> Any:
        """Judge a request, and give the options to send it with. None for one that is to pass unwatched."""
        gate, method, route = self._gate, options.method.upper(), _route(options.url)
        provider = self._providers.get(route) if method == "POST" else None
        if provider is None:
            if not self._sdk.is_harmless(method, route):
                gate.cannot_guard(f"`wrap` cannot guard {method} /{route}, which may reach a model; {_INSTEAD}")
            return None
        is_raw = any(name.lower() == "x-stainless-raw-response" for name in options.headers or ())
        if is_raw or not isinstance(options.json_data, dict) or not hasattr(cast_to, "model_dump"):
            gate.cannot_guard(f"`wrap` cannot guard a raw request or response; {_INSTEAD}")
            return None
        fields = options.json_data | dict(options.extra_json or {})
        body = gate.before(provider, {k: list(v) if isinstance(v, Iterator) else v for k, v in fields.items()})
        if body is None:
            return None
        options = copy.copy(options)
        # `parse` must not read a message, or quote it in an error, before the guard has.
        options.json_data, options.extra_json, options.post_parser = body, None, lambda response: response
        if gate.enforce and gate.watcher.has_hosted_writes:
            options.max_retries = 0
        return options

    def _deliver(self, response: Any, options: Any) -> Any:
        self._gate.withhold(response)
        return options.post_parser(response) if callable(options.post_parser) else response

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._gate.request_raised(error)
            raise


class _SyncRequest(_GatedRequest):
    def __call__(self, cast_to: Any, options: Any, **how: Any) -> Any:
        if (guarded := self._guarded(cast_to, options)) is None:
            return self._send(cast_to, options, **how)
        with self._noting_failure():
            response = self._send(cast_to, guarded, **how)
        if how.get("stream"):
            return GatedStream(response, self._events(response, self._gate.open_stream()))
        self._gate.after(as_json(response))
        self._ask_approvals()
        return self._deliver(response, options)

    def _ask_approvals(self) -> None:
        for call, approval in self._gate.approvals():
            self._gate.answer(call, approval, self._approve and self._approve(approval), self._approve)

    def _events(self, stream: Any, events: list[Any]) -> Iterator[Any]:
        with self._noting_failure():
            for event in stream:
                events.append(event)
                if not self._gate.enforce:
                    yield event
        body = self._gate.end_stream(events)
        self._ask_approvals()
        yield from self._gate.release(events, body)


class _AsyncRequest(_GatedRequest):
    async def __call__(self, cast_to: Any, options: Any, **how: Any) -> Any:
        if (guarded := self._guarded(cast_to, options)) is None:
            return await self._send(cast_to, options, **how)
        with self._noting_failure():
            response = await self._send(cast_to, guarded, **how)
        if how.get("stream"):
            return AsyncGatedStream(response, self._events(response, self._gate.open_stream()))
        self._gate.after(as_json(response))
        await self._ask_approvals()
        return self._deliver(response, options)

    async def _ask_approvals(self) -> None:
        for call, approval in self._gate.approvals():
            answer = self._approve and self._approve(approval)
            self._gate.answer(call, approval, await answer if inspect.isawaitable(answer) else answer, self._approve)

    async def _events(self, stream: Any, events: list[Any]) -> AsyncIterator[Any]:
        with self._noting_failure():
            async for event in stream:
                events.append(event)
                if not self._gate.enforce:
                    yield event
        body = self._gate.end_stream(events)
        await self._ask_approvals()
        for event in self._gate.release(events, body):
            yield event
