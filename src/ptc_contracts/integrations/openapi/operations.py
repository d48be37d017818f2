"""The operations of a description, each as a tool: its name, its arguments and where they go, and its result.

`ptcc import` and `OpenApi` both work from these, so they cannot disagree about a name.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from ...util.jsondata import Json, show
from . import bodies
from .document import Unsupported, followed, sequence
from .parameters import Parameter, ParameterReader

_METHODS = ("get", "head", "post", "put", "patch", "delete", "options", "trace")


class Operation(Struct, frozen=True, kw_only=True):
    method: str
    path: str
    description: str | None
    parameters: dict[str, Parameter]
    """By the name of the argument that gives each."""
    host_headers: list[str]
    """The required headers that no argument may give."""
    key_header: str | None
    """The header that it declares for an idempotency key."""
    body: bodies.Body | None
    result: bodies.Success

    @property
    def is_read(self) -> bool:
        return self.method in ("GET", "HEAD")

    @property
    def arguments(self) -> Json:
        """The schema of the tool's arguments. Its references point into the description."""
        fields = {name: each.schema for name, each in self.parameters.items()}
        required = [name for name, each in self.parameters.items() if each.is_required]
        if self.body:
            fields, required = fields | self.body.arguments, required + self.body.required
        return {"type": "object", "properties": fields, "required": required}


class Operations(Struct, frozen=True):
    usable: dict[str, Operation]
    skipped: dict[str, str]
    """Why each of the others cannot be a tool."""
    routes: list[tuple[str, str]]
    """The method and the path of all of them."""


class _Listed(Struct, frozen=True):
    method: str
    path: str
    item: Json
    """What the operations of the path have in common."""
    written: Json

    @property
    def id(self) -> str:
        given = self.written.get("operationId")
        return str(given).strip() if isinstance(given, str | int) else ""

    @property
    def route_name(self) -> str:
        """`GET /pets/{id}` is `get_pets_by_id`."""
        return "_".join([self.method, *re.findall(r"[^\W_]+", self.path.replace("{", " by "))])


def read(document: Json) -> Operations:
    skipped: dict[str, str] = {}
    listed = list(_listed(document, skipped))
    usable, parameters = {}, ParameterReader(document)
    for name, each in zip(_names(listed), listed, strict=True):
        try:
            usable[name] = _operation(each, document, parameters)
        except Unsupported as why:
            skipped[name] = str(why)
        except RecursionError:
            skipped[name] = "its references nest too deeply"
    return Operations(usable, skipped, [(each.method.upper(), each.path) for each in listed])


def _listed(document: Json, skipped: dict[str, str]) -> Iterator[_Listed]:
    for path, written in document["paths"].items():
        try:
            item = {} if path.startswith("x-") else followed(document, written)
        except Unsupported as why:
            skipped[path] = str(why)
            continue
        for key, operation in item.items():
            if key.lower() in _METHODS and isinstance(operation, dict):
                yield _Listed(key.lower(), path, item, operation)


def _names(listed: list[_Listed]) -> list[str]:
    """No operation keeps a name that two claim. So a new operation can never take over the calls of an old one."""
    names = [each.id or each.route_name for each in listed]
    with_route = [f"{each.id}_{each.route_name}".lstrip("_") for each in listed]
    for others in (with_route, [f"{each.method.upper()} {each.path}" for each in listed]):
        counts = Counter(names)
        names = [name if counts[name] == 1 else other for name, other in zip(names, others, strict=True)]
    return names


def _operation(listed: _Listed, document: Json, reader: ParameterReader) -> Operation:
    method, written = listed.method.upper(), listed.written
    if method == "TRACE":
        raise Unsupported("TRACE would show the request's credentials to the model")
    given = [followed(document, each) for part in (listed.item, written) for each in sequence(part.get("parameters"))]
    path, in_query = _path(listed.path)
    for index, each in enumerate(given):
        if each.get("in") == "path" and str(each.get("name")) in in_query:
            given[index] = each | {"in": "query", "name": in_query[str(each["name"])]}
    declared = [*{(str(each.get("in")), str(each.get("name"))): each for each in given}.values()]
    inputs = reader.read(declared, path)
    return Operation(
        method=method,
        path=path,
        description=_description(written, listed.item),
        parameters=inputs.arguments,
        host_headers=inputs.host_headers,
        key_header=inputs.key_header,
        body=None if method in ("GET", "HEAD") else bodies.body(document, method, written, declared, inputs.arguments),
        result=bodies.success(document, method, written),
    )


def _path(written: str) -> tuple[str, dict[str, str]]:
    """A path with the fixed part of its query, and the name in the query of each variable that stood there.

    OpenAPI allows neither, nor the `#note` that tells two operations on one path apart, but descriptions have them.
    """
    path, _, query = re.sub(r"\{[?&][^{}]*\}|#.*", "", written).partition("?")
    if not path.startswith("/") or re.search(r"(?i)/(\.|%2e){1,2}(/|$)|[\\\x00-\x1f]", path):
        raise Unsupported(f"{show(written)} is not a plain path that starts with `/`")
    fixed = "&".join(pair for pair in query.split("&") if "{" not in pair)
    variables = {variable: name for name, variable in re.findall(r"([^&=]+)=\{([^{}]+)\}", query)}
    return f"{path}?{fixed}" if fixed else path, variables


def _description(written: Json, item: Json) -> str | None:
    summary, text = (_text(written.get(key) or item.get(key)) for key in ("summary", "description"))
    parts = [text] if text.lower().startswith(summary.lower().rstrip(".")) else [summary, text]
    if written.get("deprecated") is True:
        parts.append("Deprecated.")
    return "\n".join(filter(None, parts)) or None


def _text(value: Any) -> str:
    return "\n".join(line.rstrip() for line in value.strip().splitlines()) if isinstance(value, str) else ""
