"""OpenAI's SDK, which serves both the Responses API and Chat Completions."""

from __future__ import annotations

from typing import Any

from ...errors import UsageError
from ..base import Sdk


class OpenAiSdk(Sdk):
    module, client = "openai", "OpenAI"
    request_options = {"security": {"bearer_auth": True}}  # noqa: RUF012 - It is never changed.

    def new_client(self, http_client: Any) -> Any:
        openai = self.load()
        try:
            return openai.AsyncOpenAI(http_client=http_client)
        except openai.OpenAIError:
            raise UsageError(
                "no API key was found; set OPENAI_API_KEY (to any text, for a server that needs none), or pass a client"
            ) from None


SDK = OpenAiSdk()
