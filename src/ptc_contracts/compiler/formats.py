"""A kind of YAML file, as its JSON Schema describes it, and what it means not to fit one."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

from ..schema import refs
from ..schema.validate import Validator
from ..util import grammars, jsondata
from ..util.diagnostics import Finding, listing, suggest
from ..util.jsondata import Json, dotted

_NOUNS = {"object": "a mapping", "array": "a list", "integer": "a whole number", "number": "a number", "string": "text"}
_MOST_KEYS_SHOWN = 8


class Format:
    """A kind of YAML file, described by a schema in `grammar/`."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.schema: Json = jsondata.loads((grammars.FOLDER / f"{name}.schema.json").read_bytes())
        self.validator = Validator(self.schema)

    def resolve(self, schema: Json) -> tuple[str, Json]:
        """A part's role, which is the name of the definition it refers to, and its whole schema."""
        role = schema.get("$ref", "").rpartition("/")[2]
        return role, self.schema["$defs"][role] | schema if role else schema

    @cached_property
    def homes(self) -> dict[str, list[str]]:
        """For each key, the places where it may stand."""
        homes: dict[str, list[str]] = {}
        waiting = [("", self.schema)]
        for place, part in waiting:
            role, schema = self.resolve(part)
            if role in ("type", "expression", "request"):
                continue
            for key, inner in schema.get("properties", {}).items():
                homes.setdefault(key, []).append(f"under `{place}`" if place else "at the top level")
                waiting.append((f"{place}.{key}".lstrip("."), inner))
            for keyword, step in (("additionalProperties", ".<name>"), ("items", "[*]")):
                if isinstance(schema.get(keyword), dict):
                    waiting.append((place + step, schema[keyword]))
        return homes


def misfits(data: Json, format: Format) -> Iterator[Finding]:
    """The keys that are missing, and the values of the wrong type or range. None stands for one already reported."""
    from jsonschema import Draft202012Validator  # Slow to import, and a clean file never needs it.

    seen: set[object] = set()
    for error in Draft202012Validator(format.schema).iter_errors(data):
        path, value, schema = tuple(error.absolute_path), error.instance, error.schema
        assert isinstance(schema, dict)
        if error.validator in ("required", "dependentRequired") and isinstance(value, dict):
            needed = schema.get("required") or schema["dependentRequired"]["stages"]
            for name in () if (path, error.validator) in seen else needed:
                if name not in value:
                    where = f"`{dotted(path)}`" if path else "the file"
                    help = f"add `{name}`: {_wanted(schema['properties'][name], format)}"
                    yield Finding("missing-key", f"{where} has no `{name}`", path, help, on_key=True)
            seen.add((path, error.validator))
        elif value is not None and path not in seen:
            seen.add(path)
            label = next(step for step in reversed(path) if isinstance(step, str))
            close = "enum" in schema and isinstance(value, str) and suggest(value, [*map(str, schema["enum"])])
            help = close or _wanted(schema, format)
            yield Finding("invalid-value", f"{jsondata.show(value, 40)} does not fit `{label}`", path, help)


def _wanted(part: Json, format: Format) -> str:
    _, schema = format.resolve(part)
    if "enum" in schema:
        form = " or ".join(f"`{choice}`" for choice in schema["enum"])
    else:
        form = " or ".join(_NOUNS.get(kind, "`true` or `false`") for kind in refs.type_names(schema) if kind != "null")
    if "object" in refs.type_names(schema) and 0 < len(keys := schema.get("properties", ())) <= _MOST_KEYS_SHOWN:
        form = form.replace(_NOUNS["object"], f"a mapping (its keys are {listing(keys)})")
    form += f" from {schema['minimum']} up" if schema.get("type") == "integer" and "minimum" in schema else ""
    form += ", in digits alone" if schema.get("type") == "integer" and "enum" not in schema else ""
    form += ", with no name twice" if schema.get("uniqueItems") else ""
    return f"it takes {form}. {schema.get('description', '')}".rstrip(" .")
