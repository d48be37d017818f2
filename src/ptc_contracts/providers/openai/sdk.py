"""OpenAI's SDK, which serves both the Responses API and Chat Completions."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any, NoReturn

from ...errors import UsageError
from ..base import Sdk


class OpenAiSdk(Sdk):
    module, client, host = "openai", "OpenAI", "api.openai.com"
    request_options = {"security": {"bearer_auth": True}}  # noqa: RUF012 - It is never changed.
    harmless_routes = (
        r"(embeddings|moderations|content_provenance_checks|audio|images|videos|files|uploads|vector_stores|containers"
        r"|skills|vaults|models|fine_tuning|safety|organization|projects|webhook_\w+)(/.*)?"
        r"|responses/input_tokens|conversations(/[^/]+)?"
    )

    def new_client(self, http_client: Any) -> Any:
        openai = self.load()
        try:
            return openai.AsyncOpenAI(http_client=http_client)
        except openai.OpenAIError:
            raise UsageError(
                "no API key was found; set OPENAI_API_KEY (to any text, for a server that needs none), or pass a client"
            ) from None

    def forbid_sockets(self, client: Any, refuse: Callable[..., NoReturn]) -> None:
        client.responses.connect = refuse
        client.__class__ = _without_sockets(type(client), refuse)  # type: ignore[arg-type]


@cache
def _without_sockets(client_class: type, refuse: Callable[..., NoReturn]) -> type:
    """Each of the SDK's many `connect` methods asks the client for this address first."""
    return type(client_class.__name__, (client_class,), {"websocket_base_url": property(refuse)})


SDK = OpenAiSdk()
