"""`wrap`: a copy of an SDK client whose requests to `/responses` pass through the guard.

The copy's `post` is replaced, since `create`, `parse` and `stream` all end there.
"""

from __future__ import annotations

import inspect
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn, TypeVar

import openai

from ..contract import Contract, start_event
from ..errors import UsageError
from ..providers import prices as price_tables
from ..providers import provider_named
from ..providers.openai import wire
from ..result import Result, Violation
from ..runner.drive import Approve
from ..runner.keys import require_no_shared_keys
from .gate import Gate
from .streams import AsyncGatedStream, Collector, GatedStream
from .watcher import Watcher

Client = TypeVar("Client", bound=openai.OpenAI | openai.AsyncOpenAI)
_GATE = "_ptc_gate"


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
    """A client for one run. It raises `ContractViolation` before the application sees a forbidden call or answer."""
    if not isinstance(client, openai.OpenAI | openai.AsyncOpenAI):
        raise UsageError(f"`wrap` takes an OpenAI or AsyncOpenAI client, not {type(client).__name__}")
    if enforce:
        require_no_shared_keys(contract.checked, "use `ptc.run` or `contract.guard()` with one")
    watcher = Watcher(contract.checked, start_event(input, context), price_tables.load(prices))
    original = vars(client).get("_ptc_original", client)  # As in a loop that says `client = ptc.wrap(client, …)`.
    wrapped: Client = _gated(original.copy(), original, Gate(watcher, enforce, on_violation), approve)
    return wrapped


def result_of(client: openai.OpenAI | openai.AsyncOpenAI) -> Result:
    """End a wrapped client's run and give the verdict, which also covers work that the conversation left undone."""
    gate: Gate | None = vars(client).get(_GATE)
    if gate is None:
        raise UsageError("this client does not come from `ptc.wrap`")
    return gate.watcher.finish()


def _gated(client: Any, original: Any, gate: Gate, approve: Approve | None) -> Any:
    copy = client.copy
    kind = _AsyncPost if isinstance(client, openai.AsyncOpenAI) else _SyncPost
    client.post = kind(client.post, gate, approve)
    client.copy = client.with_options = lambda **options: _gated(copy(**options), original, gate, approve)
    vars(client).update({_GATE: gate, "_ptc_original": original})
    if gate.enforce:
        client.responses.connect = _unguarded
    return client


def _unguarded(*_: object, **__: object) -> NoReturn:
    raise UsageError(
        "`wrap` cannot guard a WebSocket or a raw response; use `create`, `stream` or `parse`, or `ptc.run`"
    )


def _postponed_parser(arguments: dict[str, Any]) -> Callable[[Any], Any]:
    """`responses.parse` must not read a message, or quote it in an error, before the guard has."""
    parse: Callable[[Any], Any] = arguments.get("options", {}).pop("post_parser", lambda response: response)
    return parse


class _Post:
    def __init__(self, post: Callable[..., Any], gate: Gate, approve: Approve | None) -> None:
        self._post, self._gate, self._approve = post, gate, approve

    def _guards(self, path: str, arguments: dict[str, Any]) -> bool:
        """Judge a request to `/responses`. False for one that is to pass unwatched."""
        if path.partition("?")[0].strip("/") != "responses":
            return False
        options = arguments.get("options", {})
        raw = any(name.lower() == "x-stainless-raw-response" for name in options.get("headers", ()))
        if raw or not isinstance(arguments.get("body"), dict) or arguments["cast_to"] in (bytes, str):
            return _unguarded() if self._gate.enforce else False
        if self._gate.enforce and self._gate.watcher.has_hosted_writes:
            arguments["options"] = options | {"max_retries": 0}
        arguments["body"] = self._gate.before(arguments["body"] | options.get("extra_json", {}))
        return True

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except openai.APIError as error:
            self._gate.watcher.failed(provider_named("openai").read_exception(error))
            raise


class _SyncPost(_Post):
    def __call__(self, path: str, **arguments: Any) -> Any:
        if not self._guards(path, arguments):
            return self._post(path, **arguments)
        parse = _postponed_parser(arguments)
        with self._noting_failure():
            response = self._post(path, **arguments)
        if arguments.get("stream"):
            return GatedStream(response, self._events(response))
        self._judge(wire.as_json(response))
        self._gate.withhold(response)
        return parse(response)

    def _judge(self, body: Any) -> None:
        self._gate.after(body)
        for call, approval in self._gate.approvals():
            self._gate.answer(call, approval, self._approve and self._approve(approval), self._approve)

    def _events(self, stream: Any) -> Iterator[Any]:
        collector = Collector()
        for event in stream:
            if collector.add(event):
                self._judge(collector.body)
            if not self._gate.enforce:
                yield event
        yield from self._gate.release(collector)


class _AsyncPost(_Post):
    async def __call__(self, path: str, **arguments: Any) -> Any:
        if not self._guards(path, arguments):
            return await self._post(path, **arguments)
        parse = _postponed_parser(arguments)
        with self._noting_failure():
            response = await self._post(path, **arguments)
        if arguments.get("stream"):
            return AsyncGatedStream(response, self._events(response))
        await self._judge(wire.as_json(response))
        self._gate.withhold(response)
        return parse(response)

    async def _judge(self, body: Any) -> None:
        self._gate.after(body)
        for call, approval in self._gate.approvals():
            answer = self._approve and self._approve(approval)
            self._gate.answer(call, approval, await answer if inspect.isawaitable(answer) else answer, self._approve)

    async def _events(self, stream: Any) -> AsyncIterator[Any]:
        collector = Collector()
        async for event in stream:
            if collector.add(event):
                await self._judge(collector.body)
            if not self._gate.enforce:
                yield event
        for event in self._gate.release(collector):
            yield event
