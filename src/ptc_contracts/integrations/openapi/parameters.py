"""Which of an operation's parameters are arguments of its tool. Those that say who is calling are the host's."""

from __future__ import annotations

import re
from collections import Counter
from typing import Literal

from msgspec import Struct, field

from ...util.jsondata import Json
from .document import Unsupported, is_true, mapping

Place = Literal["path", "query", "header"]
VARIABLE = re.compile(r"\{([^{}]+)\}")
"""A parameter's place in a path."""
SENDABLE: Json = {"readOnly": False}
"""A parameter or a body is sent even if its type is one that records only ever show, such as an id."""
_SET_BY_HTTP = re.compile(
    r"(?i)accept(-encoding|-charset)?|content-(type|length|encoding)|host|connection|te|trailer|transfer-encoding"
    r"|upgrade|expect|keep-alive|user-agent"
)
_HOSTS_OWN = re.compile(
    r"(?i)auth|token|key|secret|passw|credential|cookie|session|signature|csrf|xsrf|jwt"  # Credentials.
    r"|tenant|user|account|org|customer|client|workspace|role|admin|sudo|imperson|behalf|act.?as|actor"  # Identity.
    r"|forward|proxy|override|method|original|rewrite|real.?ip"  # Routing.
)
_SEPARATORS = {"ssv": " ", "spaceDelimited": " ", "tsv": "\t", "pipes": "|", "pipeDelimited": "|"}
_NOT_SCHEMA = ("name", "in", "required", "collectionFormat", "allowEmptyValue")


class Parameter(Struct, frozen=True, kw_only=True):
    name: str
    place: Place
    schema: Json = field(default_factory=dict)
    is_required: bool = False
    style: str = "form"
    """OpenAPI's name for how a value is written, or `json`."""
    explode: bool = True
    """Whether each item of a list, and each field of an object, is written with a name of its own."""

    @property
    def separator(self) -> str:
        return _SEPARATORS.get(self.style, ",")


class Inputs(Struct):
    arguments: dict[str, Parameter] = field(default_factory=dict)
    host_headers: list[str] = field(default_factory=list)
    key_header: str | None = None


class ParameterReader:
    def __init__(self, document: Json) -> None:
        self._is_swagger = "swagger" in document
        schemes = mapping(document.get("components")).get("securitySchemes") or document.get("securityDefinitions")
        keys = map(mapping, mapping(schemes).values())
        self._credentials = {(str(each.get("in")), str(each.get("name")).lower()) for each in keys}

    def read(self, declared: list[Json], path: str) -> Inputs:
        """Raises `Unsupported`."""
        inputs = Inputs()
        in_path = {str(each.get("name")): each for each in declared if each.get("in") == "path"}
        for name in VARIABLE.findall(path):  # The path has the last word on which of these there are.
            written = in_path.get(name, {"name": name, "in": "path", "type": "string"})
            inputs.arguments[name] = parameter(written | {"required": True}, self._is_swagger)
        spellings = Counter(_without_signs(each) for each in {str(each.get("name")) for each in declared})
        for written in declared:
            name, place = written.get("name"), written.get("in")
            if place == "querystring":
                raise Unsupported("it takes its whole query as one parameter")
            if not isinstance(name, str) or place not in ("query", "header"):
                continue
            if place == "header" and (_SET_BY_HTTP.fullmatch(name) or not re.fullmatch(r"[A-Za-z0-9_.-]+", name)):
                continue
            if place == "header" and re.search(r"(?i)idempoten", name):
                inputs.key_header = name
            elif (place, name.lower()) in self._credentials or (place == "header" and is_hosts_own(name)):
                if place == "header" and is_true(written.get("required")):
                    inputs.host_headers.append(name)
            else:
                argument = name.lower().replace("-", "_") if place == "header" else _plain_name(name, spellings)
                while argument in inputs.arguments:
                    argument += f"_{place}"
                inputs.arguments[argument] = parameter(written, self._is_swagger)
        return inputs


def _without_signs(name: str) -> str:
    return "_".join(re.findall(r"[\w.-]+", name))


def _plain_name(name: str, spellings: Counter[str]) -> str:
    """`page[size]` is `page_size`, unless the signs are all that tells it from another, as in `day<` and `day>`."""
    plain = _without_signs(name)
    return (plain if spellings[plain] == 1 else name.replace("?", "").strip()) or "parameter"


def is_hosts_own(header: str) -> bool:
    return bool(_HOSTS_OWN.search(header))


def is_header_text(value: str) -> bool:
    return value.isascii() and value.isprintable()


def parameter(written: Json, is_swagger: bool) -> Parameter:
    place: Place = written["in"] if written["in"] in ("path", "header") else "query"
    content = mapping(next(iter(mapping(written.get("content")).values()), None))
    schema = written.get("schema", content.get("schema"))
    if not isinstance(schema, dict):  # Swagger 2 writes the schema's keywords in the parameter itself.
        schema = {key: value for key, value in written.items() if key not in _NOT_SCHEMA}
    if is_swagger:
        style = str(written.get("collectionFormat", "csv"))
        explode = style == "multi"
    else:
        style = (
            "json" if written.get("content") else str(written.get("style", "form" if place == "query" else "simple"))
        )
        explode = written.get("explode", style == "form") is True
    is_required = is_true(written.get("required"))
    about = {"description": written["description"]} if written.get("description") else {}
    return Parameter(
        name=str(written["name"]),
        place=place,
        # A request cannot hold a null parameter, so there null only says that the parameter is absent.
        schema=({} if is_required else {"default": None}) | schema | about | SENDABLE,
        is_required=is_required,
        style=style,
        explode=explode,
    )
