"""`--openapi`, and the `--base-url` and `--header` options that belong to it."""

from __future__ import annotations

import re
from argparse import ArgumentParser, Namespace
from functools import partial
from typing import TYPE_CHECKING

from ..errors import UsageError
from ..integrations.mcp import addresses, config
from ..integrations.mcp.server import is_url

if TYPE_CHECKING:
    from ..integrations.openapi.server import OpenApi

_Option = tuple[str, str]
_OPTIONS = {
    "--openapi": ("FILE", "run the other tools on the HTTP API that this OpenAPI file describes (repeatable)"),
    "--base-url": ("URL", "where the API of the last --openapi is"),
    "--header": ("'NAME: VALUE'", "send this to that API; `${NAME}` is read from the environment (repeatable)"),
}
_HIDDEN = "…"
_FROM_ENVIRONMENT = r"([A-Za-z]{1,8} )?\$\{\w+\}"


def configure(parser: ArgumentParser) -> None:
    for flag, (metavar, help) in _OPTIONS.items():
        tagged = partial(_tagged, flag)  # All three go into one list, so that their order is known.
        parser.add_argument(flag, dest="apis", action="append", default=[], type=tagged, metavar=metavar, help=help)


def _tagged(flag: str, text: str) -> _Option:
    return flag, text


def servers(options: Namespace) -> list[OpenApi]:
    given: list[_Option] = options.apis
    starts = [index for index, (flag, _) in enumerate(given) if flag == "--openapi"]
    if len(starts) == 1:
        return [_server(given)]
    if given and starts[:1] != [0]:
        flag = given[0][0]
        other = "; for the address of a model's server, set OPENAI_BASE_URL" if flag == "--base-url" else ""
        raise UsageError(f"{flag} belongs after an --openapi FILE{other}")
    return [_server(given[start:end]) for start, end in zip(starts, [*starts[1:], None], strict=False)]


def _server(given: list[_Option]) -> OpenApi:
    from ..integrations.openapi.server import OpenApi  # Most runs have no API.

    [spec], urls, lines = ([text for flag, text in given if flag == wanted] for wanted in _OPTIONS)
    if len(urls) != 1:
        raise UsageError(f"--openapi {spec} needs one --base-url; the addresses in the file are never used")
    if any(_HIDDEN in text for text in (*urls, *lines)):
        raise UsageError(f"`{_HIDDEN}` stands for a part that may be secret; give it as the run had it")
    if not all(":" in line for line in lines):
        raise UsageError("write each --header as 'NAME: VALUE'")
    pairs = (line.split(":", 1) for line in lines)
    headers = {name.strip(): config.expanded(value, "--header") for name, value in pairs}
    return OpenApi(spec, base_url=config.expanded(urls[0], "--base-url"), headers=headers)


def printable_words(options: Namespace) -> list[str]:
    """The options as they were given, without anything that could be a credential."""
    words = []
    for flag, text in options.apis:
        name, _, value = text.partition(":")
        if flag == "--header" and not re.fullmatch(_FROM_ENVIRONMENT, value.strip()):
            words += [flag, f"{name}: {_HIDDEN}"]
        else:
            words += [flag, addresses.without_secrets(text) if is_url(text) else text]
    return words
