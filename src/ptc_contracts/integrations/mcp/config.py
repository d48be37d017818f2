"""The `mcpServers` file that MCP clients share."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, field

from ...errors import InputError
from ...util.diagnostics import nearest, suggest
from ...util.files import read_json
from ...util.jsondata import Json
from .server import McpServer, is_url

_TRANSPORTS = ("stdio", "http", "streamablehttp")
_KEYS = ("command", "args", "env", "cwd", "url", "headers", "type", "disabled", "enabled", "declines")


class _ServerEntry(Struct):
    command: str | None = None
    args: list[str | int] = field(default_factory=list)
    env: dict[str, str | int | bool] = field(default_factory=dict)
    cwd: str | None = None
    url: str | None = None
    headers: dict[str, str] = field(default_factory=dict)
    type: str = "stdio"
    disabled: bool = False
    enabled: bool = True
    declines: list[str] = field(default_factory=list)


def entries(data: Any) -> Json | None:
    """The servers by name, if `data` is such a file."""
    found = data.get("mcpServers", data.get("servers")) if isinstance(data, dict) else None
    return found if isinstance(found, dict) else None


def read(path: str | os.PathLike[str], names: Sequence[str]) -> list[McpServer]:
    named = entries(read_json(Path(path)))
    if not named:
        raise InputError(f'{path} names no MCP server; write {{"mcpServers": {{"NAME": {{"command": "…"}}}}}}')
    for name in names:
        if name not in named:
            raise InputError(f"{path} has no server `{name}`; {suggest(name, named, 'servers')}")
    servers = []
    for name in names or named:
        place = f"{path}: the server `{name}`"
        entry = _entry(named[name], place)
        if entry.enabled and not entry.disabled:
            servers.append(_server(name, entry, place))
        elif names:
            raise InputError(f"{place} is disabled")
    return servers


def _entry(data: Any, place: str) -> _ServerEntry:
    if isinstance(data, dict):
        data = {"url" if key in ("serverUrl", "httpUrl") else key: v for key, v in data.items() if v is not None}
        if "envFile" in data:
            raise InputError(f"{place} has an `envFile`, which is not read; give its variables under `env`")
        # Other clients have keys of their own, so only what looks like a slip is refused.
        for key in data.keys() - _KEYS:
            if (meant := nearest(key, _KEYS)) and abs(len(meant) - len(key)) <= 2:
                raise InputError(f"{place} has the unknown key `{key}`; did you mean `{meant}`?")
    try:
        return msgspec.convert(data, _ServerEntry)
    except msgspec.ValidationError as error:
        raise InputError(f"{place}: {error}") from None


def _server(name: str, entry: _ServerEntry, place: str) -> McpServer:
    def text(value: str | int) -> str:
        return expanded(value, place) if isinstance(value, str) else str(value).lower()

    if re.sub(r"[-_]", "", entry.type.lower()) not in _TRANSPORTS:
        raise InputError(f"{place} has the type `{entry.type}`; use `stdio`, or `http` for streamable HTTP")
    if bool(entry.command) == bool(entry.url):
        raise InputError(f"{place} needs either a `command` or a `url`")
    if entry.url and not is_url(text(entry.url)):
        raise InputError(f"{place} has a `url` that does not start with http:// or https://")
    return McpServer(
        text(entry.url) if entry.url else [text(word) for word in (entry.command or "", *entry.args)],
        name=name,
        env={key: text(value) for key, value in entry.env.items()},
        cwd=entry.cwd and text(entry.cwd),
        headers={key: text(value).strip() for key, value in entry.headers.items()},
        declines=entry.declines,
    )


def expanded(text: str, place: str) -> str:
    """Text with `${NAME}`, `${env:NAME}` and `${NAME:-default}` read from the environment."""

    def value(reference: re.Match[str]) -> str:
        name, has_default, default = reference[1].removeprefix("env:").partition(":-")
        if not os.environ.get(name) and not has_default:
            raise InputError(f"{place} needs the environment variable `{name}`; set it")
        return os.environ.get(name) or default

    return re.sub(r"\$\{([^{}]+)\}", value, text)
