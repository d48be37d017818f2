"""A call's arguments as an HTTP request. Each argument stays in the one place that the description gives it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import SplitResult, parse_qsl, quote, unquote, urlencode

from msgspec import Struct

from ...errors import ToolError
from ...util.diagnostics import listing
from ...util.jsondata import Json, as_text, dumps, encode, leaves
from .bodies import Body
from .operations import Operation
from .parameters import VARIABLE, Parameter, is_header_text

_LEAVES_ITS_SEGMENT = re.compile(r"[/\\\x00-\x1f]")


class ApiRequest(Struct, kw_only=True):
    method: str
    url: str
    headers: dict[str, str]
    content: bytes | None = None
    parts: list[tuple[str, tuple[None, str]]] | None = None
    """The fields of a multipart form."""


def _refused(message: str) -> ToolError:
    return ToolError(message, code="invalid-arguments")


class RequestWriter:
    def __init__(self, address: SplitResult, headers: Mapping[str, str], routes: list[tuple[str, str]]) -> None:
        self._root = f"{address.scheme}://{address.netloc}{address.path.rstrip('/')}"
        self._query, self.headers, self._routes = address.query, headers, routes
        self._query_names = {name for name, _ in parse_qsl(address.query, keep_blank_values=True)}
        self._rivals: dict[tuple[str, str], list[re.Pattern[str]]] = {}

    def request(self, operation: Operation, args: Json, key: str | None) -> ApiRequest:
        """Raises `ToolError` for arguments that cannot be sent safely."""
        in_body = operation.body.arguments if operation.body else {}
        if unknown := [name for name in args if name not in operation.parameters and name not in in_body]:
            raise _refused(f"the operation does not take {listing(unknown)}")
        given = {name: args[name] for name in operation.parameters if args.get(name) is not None}
        path, _, fixed_query = operation.path.partition("?")
        query = "&".join(filter(None, (fixed_query, self._query_of(operation, given), self._query)))
        request = ApiRequest(
            method=operation.method,
            url=self._root + self._path(operation, path, given) + (f"?{query}" if query else ""),
            headers={"accept": operation.result.media_type or "application/json, */*;q=0.5", **self.headers},
        )
        for name, value in given.items():
            if operation.parameters[name].place == "header":
                self._add_header(request, name, operation.parameters[name], value)
        if key:
            request.headers[(operation.key_header or "idempotency-key").lower()] = key
        if operation.body:
            _add_body(request, operation.body, {name: value for name, value in args.items() if name in in_body})
        return request

    def _path(self, operation: Operation, template: str, given: Json) -> str:
        """Many servers decode `%2F` before they choose a route, so escaping a slash would not be enough."""

        def filled(variable: re.Match[str]) -> str:
            name, parameter = variable[1], operation.parameters[variable[1]]
            text = _in_path(parameter, given[name]) if name in given else ""
            if not text.strip() or _LEAVES_ITS_SEGMENT.search(unquote(text)):
                raise _refused(f"`{name}` is one step of a path: it cannot be empty, or hold a slash or a line break")
            return quote(text, safe=",;=" if parameter.style == "matrix" else ",")

        if "{" not in template:
            return template
        path = VARIABLE.sub(filled, template)
        if any(unquote(unquote(step)).partition(";")[0].strip() in (".", "..") for step in path.split("/")):
            raise _refused("a step of a path cannot be `.` or `..`")
        if any(rival.fullmatch(unquote(path)) for rival in self._rivals_of(operation.method, template)):
            raise _refused("these arguments make the path of another operation")
        return path

    def _rivals_of(self, method: str, template: str) -> list[re.Pattern[str]]:
        """The routes that a server would prefer, as it prefers `/users/me` to `/users/{id}`."""
        if (method, template) not in self._rivals:
            paths = {re.split(r"[?#]", path)[0] for each, path in self._routes if each == method}
            self._rivals[method, template] = [
                re.compile("[^/]+".join(map(re.escape, VARIABLE.split(path)[::2])))
                for path in paths
                if _is_narrower(path, template)
            ]
        return self._rivals[method, template]

    def _query_of(self, operation: Operation, given: Json) -> str:
        declared = {each.name for each in operation.parameters.values() if each.place == "query"}
        pairs = []
        for name, value in given.items():
            if (parameter := operation.parameters[name]).place != "query":
                continue
            if value == [] and not operation.is_read:  # The server would see no filter at all.
                raise _refused(f"`{name}` cannot be sent as an empty list")
            for field, text in _pairs(parameter, value):
                if field in self._query_names:
                    raise _refused(f"the host sets `{field}`; leave it out")
                if field != parameter.name and (field in declared or field == "_method"):
                    raise _refused(f"`{name}` cannot have a field `{field}`, which is another parameter")
                pairs.append((field, text))
        return urlencode(pairs, safe=",", quote_via=quote)

    def _add_header(self, request: ApiRequest, name: str, parameter: Parameter, value: Any) -> None:
        text = _joined(parameter, value, ",").strip(" ")
        if not is_header_text(text):
            raise _refused(f"`{name}` is sent as a header, so it must be one line of ASCII text")
        if request.headers.setdefault(parameter.name.lower(), text) != text:
            raise _refused(f"the host sets `{name}`; leave it out")


def _is_narrower(path: str, template: str) -> bool:
    """Whether a route spells out more than another wherever the two differ."""
    theirs, ours = (VARIABLE.sub("\0", each).split("/") for each in (path, template))
    if len(theirs) != len(ours) or theirs == ours:
        return False
    return all(
        a == b or ("\0" in b and len(a.replace("\0", "")) > len(b.replace("\0", "")))
        for a, b in zip(theirs, ours, strict=True)
    )


def _joined(parameter: Parameter, value: Any, separator: str) -> str:
    """A value as one text."""
    if parameter.style == "json":
        return dumps(value)
    if isinstance(value, dict):
        between = "=" if parameter.explode else separator
        return separator.join(f"{key}{between}{as_text(each)}" for key, each in value.items() if each is not None)
    if not isinstance(value, list):
        return as_text(value)
    items = [as_text(each) for each in value]
    if any(separator in item for item in items):  # The server would see more items than the guard has judged.
        raise _refused(f"an item of `{parameter.name}` cannot hold {separator!r}, which parts one item from the next")
    return separator.join(items)


def _in_path(parameter: Parameter, value: Any) -> str:
    if parameter.style == "label":
        return "." + _joined(parameter, value, "." if parameter.explode else ",")
    if parameter.style != "matrix":
        return _joined(parameter, value, parameter.separator)
    pairs = list(_pairs(parameter, value))
    if any(";" in name + text for name, text in pairs):
        raise _refused(f"`{parameter.name}` cannot hold a semicolon")
    return "".join(f";{name}={text}" for name, text in pairs)


def _pairs(parameter: Parameter, value: Any) -> Iterator[tuple[str, str]]:
    """A value as the names and texts of a query or a form."""
    if parameter.style == "deepObject":
        for path, leaf in leaves(value):
            if leaf is not None:
                yield parameter.name + "".join(f"[{step}]" for step in path), as_text(leaf)
    elif parameter.style == "json" or not parameter.explode or not isinstance(value, dict | list):
        yield parameter.name, _joined(parameter, value, parameter.separator)
    else:
        for name, each in value.items() if isinstance(value, dict) else [(parameter.name, value)]:
            items = each if isinstance(each, list) else [each]
            yield from ((name, as_text(item)) for item in items if item is not None)


def _add_body(request: ApiRequest, body: Body, given: Json) -> None:
    if not given and (body.whole or not body.is_required):
        return
    value = given[body.whole] if body.whole else given
    request.headers["content-type"] = body.media_type
    if body.encoding == "json":
        request.content = encode(value)
    elif body.encoding == "text" or not isinstance(value, dict):
        request.content = as_text(value).encode()
    elif body.encoding == "form":
        request.content = urlencode(_form(body, value)).encode()
    else:
        del request.headers["content-type"]  # The client writes it, with the boundary.
        request.parts = [(name, (None, text)) for name, text in _form(body, value)]


def _form(body: Body, fields: Json) -> list[tuple[str, str]]:
    """An object is written as JSON, unless the description gives it a style."""
    pairs: list[tuple[str, str]] = []
    for name, value in fields.items():
        usual = Parameter(name=name, place="query", style="json" if isinstance(value, dict) else "form")
        pairs += _pairs(body.styles.get(name, usual), value) if value is not None else ()
    return pairs
