"""MCP servers as a command line names them: a command, a URL, `CONFIG.json` or `CONFIG.json#NAME`."""

from __future__ import annotations

import os
import re
import shlex
import shutil

from ...errors import UsageError
from . import config
from .server import McpServer, is_url, private_words, split

_HIDDEN = "…"


def config_file(text: str) -> tuple[str, list[str]] | None:
    """The file and the server that the text names, unless it is a URL or a command such as `serve data.json`."""
    found = None if is_url(text) else re.fullmatch(r"(?i)(.*\.json)(?:#(.+))?", text)
    if found is None:
        return None
    first, *others = found[1].split()
    if others and not os.path.isfile(found[1]) and (re.match(r"\w+=|[\"'$]", first) or shutil.which(first)):  # noqa: PTH113
        return None
    return found[1], [found[2]] if found[2] else []


def servers(text: str) -> list[McpServer]:
    if found := config_file(text):
        return config.read(*found)
    place = "the MCP server"
    if _HIDDEN in text:
        raise UsageError(f"`{_HIDDEN}` stands for a part that may be secret; give `--mcp` as the run had it")
    if is_url(text) or (re.fullmatch(r"\$\{[^{}]+\}", text) and is_url(config.expanded(text, place))):
        return [McpServer(config.expanded(text, place))]
    words, env = [config.expanded(word, place) for word in split(text)], {}
    while words and (assigned := re.fullmatch(r"(?s)(\w+)=(.*)", words[0])):
        env[assigned[1]], words = assigned[2], words[1:]
    return [McpServer(words, env=env)]


def without_secrets(text: str) -> str:
    """The text as it may be printed: all that could be a credential is left out."""
    if config_file(text):
        return text
    if is_url(text):
        scheme, host, rest = re.split(r"(?<=://)(?:[^/?#]*@)?([^/?#]*)", text, maxsplit=1)
        plain = re.fullmatch(r"(/(mcp|api|v\d|\$\{\w+\})?)*([?&]\w+=\$\{\w+\})*", rest)
        user = "" if text == scheme + host + rest else f"{_HIDDEN}@"
        return scheme + user + host + (rest if plain else f"/{_HIDDEN}")
    words = split(text)
    private = private_words(words)
    return " ".join(_HIDDEN if word in private else shlex.quote(word) for word in words) if private else text
