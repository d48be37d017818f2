"""Reading an OpenAPI or Swagger file, and following its references. No other document is ever fetched."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from ...compiler import scalars, source
from ...errors import ContractError, InputError
from ...schema import refs
from ...util import limits
from ...util.files import read_json, read_text
from ...util.jsondata import Json, show

NOT_FETCHED = "an OpenAPI description is read from a file, not fetched; download it, and name the file"


class Unsupported(Exception):
    """An operation cannot be a tool. The message says why."""


def is_json(text: str) -> bool:
    return bool(re.match(r"\s*[{\[]", text))


def is_description(data: Any) -> bool:
    return isinstance(data, dict) and ("openapi" in data or "swagger" in data)


def read(path: Path) -> Json:
    text = read_text(path)
    return checked(read_json(path) if is_json(text) else _from_yaml(path, text), str(path))


def checked(data: Any, name: str) -> Json:
    if not is_description(data):
        raise InputError(f"{name} is not an OpenAPI description: it has no `openapi` or `swagger` key at the top")
    version = data.get("openapi", data.get("swagger"))
    if str(version).partition(".")[0] not in ("2", "3"):
        raise InputError(f"{name} has the version {show(version, 20)}; OpenAPI 3 and Swagger 2 can be read")
    if not mapping(data.get("paths")):
        raise InputError(f"{name} has no `paths`, so it describes no operation")
    document: Json = data
    return document


def mapping(value: Any) -> Json:
    """A value that ought to be a mapping. Real descriptions also have null or `[]` for an empty one."""
    return value if isinstance(value, dict) else {}


def sequence(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def is_true(flag: Any) -> bool:
    """Some generators put every value in quotes."""
    return flag is True or flag == "true"


def can_name_field(name: str) -> bool:
    """Whether a contract's shorthand can have a field of this name."""
    return bool(name) and name == name.strip() and "?" not in name and "？" not in name


def followed(document: Json, value: Any) -> Json:
    """The parameter, body, response or path that a value is or refers to. Raises `Unsupported`."""
    part = mapping(value)
    for _ in range(limits.NESTING):
        if not isinstance(ref := part.get("$ref"), str):
            return part
        target = refs.target(document, ref)
        if not isinstance(target, dict):
            raise Unsupported(unreachable(ref))
        part = target | {key: each for key, each in part.items() if key != "$ref"}
    raise Unsupported(f"the reference {show(ref)} leads back to itself")


def unreachable(ref: str) -> str:
    if ref.startswith("#"):
        return f"the reference {show(ref)} leads nowhere"
    return f"the reference {show(ref)} is to another document, which is not read; bundle them into one file"


def _from_yaml(path: Path, text: str) -> Any:
    try:
        return _value(source.parse(str(path), text))
    except ContractError as error:
        [found] = error.diagnostics
        fix = "save it as JSON" if found.code == "too-large" else found.help
        raise InputError(f"{path}:{found.span.line}: {found.message}; {fix}") from None


def _value(node: source.YamlNode) -> Any:
    """By YAML 1.2, as OpenAPI requires: keys such as `200` are text, and so are `no` and dates."""
    if node.kind == "scalar":
        return node.text if re.fullmatch(r"0[0-9]+", node.text) else scalars.untyped(node)
    if node.kind == "sequence":
        return [_value(each) for each in node.children]
    own: Json = {}
    inherited: Json = {}
    for key, value in node.pairs():
        if key.is_plain and key.text == "<<":
            for merged in value.children if value.kind == "sequence" else [value]:
                inherited = mapping(_value(merged)) | inherited
        elif key.text in own:
            raise InputError(f"{key.span.file}:{key.span.line}: the key {show(key.text)} is given twice; remove one")
        else:
            own[key.text] = _value(value)
    return inherited | own
