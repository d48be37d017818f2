"""How to reach one MCP server."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager, aclosing
from pathlib import PurePath
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from ...errors import UsageError
from ...runner.servers import ToolServer
from ...util import secrets
from ...util.display import printable
from ...util.extras import needing
from ...util.keywords import checking_keywords

if TYPE_CHECKING:
    from .session import McpSession

_LAUNCHERS = ("uvx", "npx", "bunx", "-m", "-y")
_OPTION = r"-[a-zA-Z]|--[a-z][a-z-]*"
_REFERENCE = r"([\w-]+=)?\$\{[\w:]+\}"


class McpServer(ToolServer):
    """An MCP server, to be given among a run's `handlers`. Each run opens and closes a connection of its own.

    `target` is the URL of a streamable HTTP endpoint, or a command as text or as a list of words. A command inherits
    only a few harmless variables beside `env`. A failed write has an unknown outcome unless its message holds one of
    the texts in `declines`.
    """

    @checking_keywords
    def __init__(
        self,
        target: str | Sequence[str | os.PathLike[str]],
        *,
        name: str | None = None,
        env: Mapping[str, str] | None = None,
        cwd: str | os.PathLike[str] | None = None,
        headers: Mapping[str, str] | None = None,
        declines: Sequence[str] = (),
        start_timeout: float = 60.0,
    ) -> None:
        self.url = target.strip() if isinstance(target, str) and is_url(target) else None
        self.command = [] if self.url else split(target) if isinstance(target, str) else [*map(str, target)]
        self.env, self.cwd, self.headers = dict(env or {}), str(cwd) if cwd else None, dict(headers or {})
        self.declines, self.start_timeout = [declines] if isinstance(declines, str) else list(declines), start_timeout
        if not self.url and not any(self.command):
            raise UsageError("an MCP server needs a command or a URL")
        self.name = name or (_host(self.url) if self.url else _program(self.command))
        if (self.env or self.cwd) if self.url else self.headers:
            raise UsageError(f"the MCP server `{self.name}`: `headers` go with a URL, `env` and `cwd` with a command")
        if not all(text.strip() for text in self.declines):
            raise UsageError(f"the MCP server `{self.name}`: an empty text in `declines` would match every failure")

    @staticmethod
    def from_config(path: str | os.PathLike[str], *names: str) -> list[McpServer]:
        """The servers of an `mcpServers` file: those named, or all that are not disabled."""
        from .config import read

        return read(path, names)

    def __repr__(self) -> str:
        return f"McpServer(name={self.name!r})"

    def connect(self) -> AbstractAsyncContextManager[McpSession]:
        with needing("mcp"):
            from .session import McpSession
        return aclosing(McpSession(self))

    def censored(self, text: str) -> str:
        """Text from the server or about it, without anything that it was given and that may be a credential."""
        given = [*self.env.values(), *self.headers.values(), *private_words(self.command)]
        given += [self.url.partition(_host(self.url))[2], urlsplit(self.url).password or ""] if self.url else []
        parts = (part for each in given for part in (each, *re.split(r"[\s/?&=:@]", each)))
        return printable(secrets.redacted(text, *(part for part in parts if len(part) >= secrets.SHORTEST)))


def is_url(text: str) -> bool:
    return bool(re.match(r"(?i)\s*https?://", text))


def split(command: str) -> list[str]:
    try:
        return shlex.split(command.replace("\\", "\\\\") if os.name == "nt" else command)
    except ValueError as error:
        raise UsageError(f"cannot read the command of an MCP server: {str(error).lower()}") from None


def private_words(command: Sequence[str]) -> list[str]:
    """The words that may hold a credential: all but the program, its package, files, options and `${NAME}`."""
    program = next((index for index, word in enumerate(command) if "=" not in word), None)
    return [
        word
        for index, word in enumerate(command)
        if index != program
        and not re.fullmatch(f"{_OPTION}|{_REFERENCE}", word)
        and not (index and command[index - 1] in _LAUNCHERS and re.fullmatch(r"[\w@./-]+", word))
        and not os.path.exists(word)  # noqa: PTH110 (`Path.exists` raises for a word that is too long.)
    ]


def _program(command: list[str]) -> str:
    """For `uvx mcp-server-time` or `python server.py`, the name that tells most."""
    private = private_words(command)
    words = [PurePath(word).name for word in command[:3] if word not in private and not word.startswith("-")]
    launched = words[1:] and re.match(r"python|node|deno|bun|npx|uvx", words[0])
    return words[1] if launched else next(iter(words), "server")


def _host(url: str) -> str:
    try:
        parts = urlsplit(url)
        if parts.hostname and parts.port != 0:
            return parts.netloc.rpartition("@")[2]
    except ValueError:
        pass
    raise UsageError("the URL of an MCP server has no valid host and port; write it like https://example.com/mcp")
