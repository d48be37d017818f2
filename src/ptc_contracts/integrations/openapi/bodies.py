"""What an operation takes as its body, and what it gives when it succeeds."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable
from typing import Any, Literal

from msgspec import Struct, field

from ...util.diagnostics import listing
from ...util.jsondata import Json
from .document import Unsupported, can_name_field, followed, is_true, mapping, sequence
from .flatten import NULL, as_reference, flattened, is_nullable, options
from .parameters import SENDABLE, Parameter, parameter

Encoding = Literal["json", "form", "multipart", "text"]
JSON = re.compile(r"(?i)(application|text)/([\w.*+-]*\+)?json\b(?!-)|(\*/\*|application/\*|json|)$")
_ENCODINGS: dict[Encoding, re.Pattern[str]] = {
    "json": JSON,
    "form": re.compile(r"(?i)application/x-www-form-urlencoded"),
    "multipart": re.compile(r"(?i)multipart/form-data"),
    "text": re.compile(
        r"(?i)text/(?!event-stream)|application/([\w.+-]*[+-])?(xml|html|yaml|ndjson|jsonl|jwt|graphql)\b"
    ),
}
"""The preferred one is first."""
_OTHER_FIELDS = ("additionalProperties", "patternProperties", "discriminator")
_TEXT: Json = {"type": "string"}


class Body(Struct, frozen=True, kw_only=True):
    media_type: str
    encoding: Encoding
    arguments: Json
    """The schema of each argument that goes into the body."""
    required: list[str]
    is_required: bool
    whole: str | None = None
    """The one argument that is the whole body. None if each argument is a field of it."""
    reference: str | None = None
    """The component that has exactly these arguments as its fields."""
    styles: dict[str, Parameter] = field(default_factory=dict)
    """How each field of a form is written, where the description says."""


class Success(Struct, frozen=True):
    schema: Json
    media_type: str | None
    """What to ask the server for."""


def body(document: Json, method: str, operation: Json, declared: list[Json], taken: Container[str]) -> Body | None:
    """`taken` holds the names of the other arguments. Raises `Unsupported`."""
    request = followed(document, operation.get("requestBody")) or _swagger_request(document, operation, declared)
    content = mapping(request.get("content"))
    if not content:
        return None
    if not (chosen := _preferred(content, _ENCODINGS)):
        raise Unsupported(f"it uploads {listing(content)}")
    media_type, encoding = chosen
    media = mapping(content[media_type])
    schema = _TEXT if encoding == "text" else mapping(media.get("schema"))
    flat = flattened(schema, document)
    fields = {name: mapping(each) for name, each in mapping(flat.get("properties")).items()}
    is_form = encoding in ("form", "multipart")
    if _is_file(flat, document) or (is_form and any(_is_file(each, document) for each in fields.values())):
        raise Unsupported("it uploads a file")
    common: Json = {
        "media_type": media_type if "/" in media_type and "*" not in media_type else "application/json",
        "encoding": encoding,
        "is_required": is_true(request.get("required")),
        "styles": {
            name: parameter(mapping(each) | {"name": name, "in": "query"}, "swagger" in document)
            for name, each in mapping(media.get("encoding")).items()
            if mapping(each).keys() & {"style", "explode", "in"}
        },
    }
    fields = {name: each for name, each in fields.items() if flattened(each, document).get("readOnly") is not True}
    has_other_fields = any(flat.get(key) not in (None, True, False, {}) for key in _OTHER_FIELDS)
    if not fields or has_other_fields or any(name in taken or not can_name_field(name) for name in fields):
        name = "body"
        while name in taken:
            name = f"request_{name}"
        about = {"description": request["description"]} if request.get("description") else {}
        required = [name] if common["is_required"] else []
        return Body(**common, arguments={name: about | schema | SENDABLE}, required=required, whole=name)
    required = [name for name in fields if name in sequence(flat.get("required"))]
    # In a form null cannot be written, and in a new record it has nothing to clear.
    nullable = [name for name, each in fields.items() if name not in required and NULL in options(each)]
    absent = {name: {"default": None} | fields[name] for name in nullable if is_form or method == "POST"}
    is_plain = not absent and not is_nullable(flat) and flat.get("type", "object") == "object"
    reference = (as_reference(schema) or {}).get("$ref") if is_plain else None
    return Body(**common, arguments=fields | absent, required=required, reference=reference)


def success(document: Json, method: str, operation: Json) -> Success:
    """Raises `Unsupported`."""
    if method == "HEAD":
        return Success(NULL, None)
    responses = mapping(operation.get("responses"))
    successes = {status: followed(document, each) for status, each in responses.items() if status.startswith("2")}
    contents = [_content(document, operation, each) for status, each in successes.items() if status != "204"]
    schemas: list[Json] = []
    asked = None
    for content in filter(None, contents):
        chosen = _preferred(content, ("json", "text"))
        schema = mapping(mapping(content[chosen[0]]).get("schema")) if chosen else {}
        if not chosen or (chosen[1] == "json" and _is_file(schema, document)):
            raise Unsupported(f"its result is a file or a stream: {listing(content)}")
        asked = asked or (chosen[0] if re.fullmatch(r"[\w.+-]+/[ -~]+", chosen[0], re.ASCII) else None)
        schemas.append(schema if chosen[1] == "json" else _TEXT)
    if not schemas:  # Many descriptions leave out the body that a 200 has.
        return Success(NULL if [*successes] == ["204"] else {}, None)
    schemas += [NULL] if len(schemas) < len(successes) else []
    return Success(schemas[0] if len(schemas) == 1 else {"anyOf": schemas}, asked)


def _preferred(content: Json, encodings: Iterable[Encoding]) -> tuple[str, Encoding] | None:
    types = sorted(content, key=lambda each: (each != "application/json", "*" in each))
    return next(((each, name) for name in encodings for each in types if _ENCODINGS[name].match(each)), None)


def _is_file(schema: Any, document: Json, levels: int = 3) -> bool:
    flat = flattened(schema, document)
    if flat.get("type") == "file" or flat.get("format") == "binary":
        return True
    if flat.get("contentMediaType") == "application/octet-stream" and "contentEncoding" not in flat:
        return True
    inner = [*options(flat), *([flat["items"]] if "items" in flat else [])]
    return levels > 0 and any(_is_file(each, document, levels - 1) for each in inner)


def _content(document: Json, operation: Json, response: Json) -> Json:
    if "schema" not in response:
        return mapping(response.get("content"))
    return dict.fromkeys(_media_types(document, operation, "produces"), response)


def _swagger_request(document: Json, operation: Json, declared: list[Json]) -> Json:
    """Swagger 2's `body` or `formData` parameters, as OpenAPI 3's `requestBody`."""
    types = _media_types(document, operation, "consumes")
    if whole := next((each for each in declared if each.get("in") == "body"), None):
        return whole | {"content": dict.fromkeys(types, whole)}
    written = {str(each["name"]): each for each in declared if each.get("in") == "formData" and "name" in each}
    fields = {name: parameter(each, is_swagger=True) for name, each in written.items()}
    required = [name for name, each in fields.items() if each.is_required]
    schema = {"properties": {name: each.schema for name, each in fields.items()}, "required": required}
    forms = [each for each in types if "form" in each] or ["application/x-www-form-urlencoded"]
    return {"content": {each: {"schema": schema, "encoding": written} for each in forms}} if fields else {}


def _media_types(document: Json, operation: Json, key: str) -> list[str]:
    return [str(each) for each in sequence(operation.get(key)) or sequence(document.get(key))] or ["application/json"]
