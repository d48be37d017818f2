"""Where a catalogue comes from: a file, Python code, or a live MCP server."""

from __future__ import annotations

import asyncio
import os
import re
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import AsyncExitStack, contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

from msgspec import Struct

from ..errors import InputError, UsageError
from ..integrations.mcp import addresses, config
from ..integrations.mcp.results import error_text
from ..integrations.mcp.server import McpServer, is_url
from ..integrations.openapi import document
from ..runner.blocking import block_on
from ..util.diagnostics import listing
from ..util.exceptions import describe
from ..util.files import read_json_values, read_text
from ..util.jsondata import Json
from . import catalogue, openapi, python
from .catalogue import Catalogue

_CALL_SECONDS = 60


class Source(Struct, frozen=True):
    catalogue: Catalogue
    call: Callable[[str, Json], Json] | None = None


@contextmanager
def opened(text: str) -> Iterator[Source]:
    if python.is_python(text):
        with redirect_stdout(sys.stderr):  # What the user's code prints must not end up in the YAML.
            found = python.read(text)
        yield Source(found)
        return
    if _is_file(text):
        yield Source(_read(text))
        return
    if is_url(text) and re.search(r"(?i)(openapi|swagger)[^/]*\.(json|ya?ml)$", text):
        raise UsageError(document.NOT_FETCHED)
    [server] = addresses.servers(text)
    stack = AsyncExitStack()
    session = block_on(lambda: _connect(server, stack))
    try:
        # MCP has only functions, so a server cannot pass one off as a shell.
        tools = [each | {"type": "function"} if isinstance(each, dict) else each for each in block_on(session.tools)]
        yield Source(catalogue.read(tools), lambda name, args: block_on(lambda: _call(server, session, name, args)))
    finally:
        block_on(stack.aclose)


async def _connect(server: McpServer, stack: AsyncExitStack) -> Any:
    return await stack.enter_async_context(server.connect())


async def _call(server: McpServer, session: Any, name: str, args: Json) -> Json:
    try:
        async with asyncio.timeout(_CALL_SECONDS):
            result: Json = await session.send(name, args)
    except Exception as error:
        raise UsageError(server.censored(f"the call to `{name}` failed: {describe(error)}")) from None
    if result["isError"]:
        raise UsageError(server.censored(f"the call to `{name}` failed: {error_text(result)}"))
    return result


def _is_file(text: str) -> bool:
    """A file is never run by mistake: its name ends in `.json`, or it is not executable."""
    if found := addresses.config_file(text):
        return not found[1]
    is_data = bool(os.path.splitext(text)[1]) and " " not in text and not is_url(text) and not shutil.which(text)  # noqa: PTH122
    return is_data or (os.path.exists(text) and not shutil.which(os.path.abspath(text)))  # noqa: PTH100, PTH110


def _read(text: str) -> Catalogue:
    path = Path(text)
    if path.suffix.lower() in (".yaml", ".yml") or re.search(r"""(?m)^["']?(openapi|swagger)["']?:""", read_text(path)):
        return openapi.read(document.read(path))
    values = read_json_values(path)
    if len(values) == 1 and document.is_description(values[0]):
        return openapi.read(document.checked(values[0], text))
    if len(values) == 1 and (servers := config.entries(values[0])):
        fix = f"say which to start, as in `{text}#{next(iter(servers))}`; the servers are {listing(servers)}"
        raise InputError(f"{text} lists servers, not tools; {fix}")
    return catalogue.read(catalogue.listed(values, text))
