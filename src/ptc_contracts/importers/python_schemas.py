"""JSON Schemas for annotations. pydantic writes them, adjusted to say what the runner really takes and sends."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from decimal import Decimal
from enum import Enum, Flag
from functools import lru_cache, partial
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaMode, NoDefault

from ..runner.functions.converters import Inconvertible
from ..runner.functions.models import reason_of
from ..schema import refs
from ..util import jsondata
from ..util.jsondata import Json
from ..util.jsonform import sends_aliases

_BOUNDS = {"ge": "minimum", "le": "maximum", "gt": "exclusiveMinimum", "lt": "exclusiveMaximum"}


class Schemas:
    """Collects the one-field models of all the parameters and results, so that each class is described once."""

    def __init__(self) -> None:
        self._modes: dict[type[BaseModel], JsonSchemaMode] = {}
        self._functions: dict[type, Any] = {}
        """The function in whose source each parameter's default is written."""
        self._taken: set[type] = set()
        """The classes that occur in arguments."""

    def add_argument(self, model: type[BaseModel], function: Any) -> None:
        """Raises `Inconvertible`."""
        self._functions[model] = function
        self._taken |= self._add(model, "validation")

    def add_result(self, model: type[BaseModel]) -> None:
        """Raises `Inconvertible`."""
        self._add(model, "serialization")

    def _add(self, model: type[BaseModel], mode: JsonSchemaMode) -> set[type]:
        generator = _Generator(self._taken, self._functions)
        try:
            generator.generate(model.__pydantic_core_schema__, mode)
        except Exception as error:
            raise Inconvertible(reason_of(error)) from None
        self._modes[model] = mode
        return generator.seen

    def together(self, models: Sequence[type[BaseModel]]) -> tuple[dict[type[BaseModel], Json], Json]:
        """The schema of each model's field, and the definitions that they refer to."""
        inputs = [(model, self._modes[model], model.__pydantic_core_schema__) for model in models]
        schemas, definitions = _Generator(self._taken, self._functions).generate_definitions(inputs)
        names = {model: schema["$ref"].rpartition("/")[2] for (model, _), schema in schemas.items()}
        found: Json = {str(name): schema for name, schema in definitions.items()}
        found = _without_twins(found)
        fields = {model: next(iter(found[name]["properties"].values())) for model, name in names.items()}
        holders = set(names.values())
        return fields, {name: schema for name, schema in found.items() if name not in holders}


def _without_twins(definitions: Json) -> Json:
    """pydantic describes a recursive class twice, as `X-Input` and `X-Output`, even where the two are the same."""
    stems = {name.removesuffix("-Input") for name in definitions if name.endswith("-Input")}
    twins = {stem for stem in stems if f"{stem}-Output" in definitions and stem not in definitions}
    while twins:  # Two stay twins only as long as all that they refer to do.
        names = {f"{stem}-{mode}": stem for stem in twins for mode in ("Input", "Output")}
        merged = {name: refs.rewrite(schema, partial(_renamed, names)) for name, schema in definitions.items()}
        if not (different := {stem for stem in twins if merged[f"{stem}-Input"] != merged[f"{stem}-Output"]}):
            return {names.get(name, name): schema for name, schema in merged.items()}
        twins -= different
    return definitions


def _renamed(names: dict[str, str], part: Json) -> Json:
    name = part.get("$ref", "").removeprefix("#/$defs/")
    return part | {"$ref": f"#/$defs/{names[name]}"} if name in names else part


class _Generator(GenerateJsonSchema):
    def __init__(self, taken: set[type], functions: dict[type, Any]) -> None:
        super().__init__()
        self._taken, self._functions = taken, functions
        self._within: list[Any] = []
        """The classes that are being described, innermost last."""
        self.seen: set[type] = set()

    def sort(self, value: Json, parent_key: str | None = None) -> Json:
        return value

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def emit_warning(self, kind: Any, detail: str) -> None:
        pass

    # Classes

    def model_schema(self, schema: Any) -> Json:
        return self._of_class(schema, super().model_schema)

    def dataclass_schema(self, schema: Any) -> Json:
        return self._of_class(schema, super().dataclass_schema)

    def _of_class(self, schema: Any, describe: Callable[[Any], Json]) -> Json:
        kind, outer = schema["cls"], self.by_alias
        self.seen.add(kind)
        self._within.append(kind)
        self.by_alias = self.mode == "validation" or (hasattr(kind, "__pydantic_serializer__") and sends_aliases(kind))
        try:
            return describe(schema)
        finally:
            self.by_alias = outer
            self._within.pop()

    @property
    def _is_only_sent(self) -> bool:
        """A class that only occurs in results always has all its fields, which spares rules a test for null."""
        return self.mode == "serialization" and bool(self._within) and self._within[-1] not in self._taken

    def field_is_required(self, field: Any, total: bool) -> bool:
        if len(field["schema"].get("schema", {}).get("expected", ())) == 1:
            return True  # A `Literal` of one value tags its class in a union, so its default cannot stand in for it.
        may_be_left_out = field.get("serialization_exclude_if") or _is_sentinel(field["schema"].get("default"))
        if self._is_only_sent and field["type"] != "typed-dict-field" and not may_be_left_out:
            return True
        return super().field_is_required(field, total)

    def get_default_value(self, schema: Any) -> Any:
        default = super().get_default_value(schema)
        owner = self._functions.get(self._within[-1], self._within[-1])
        return default if not self._is_only_sent and _is_constant(default, owner) else NoDefault

    def encode_default(self, dft: Any) -> Any:
        return jsondata.plain(dft)

    def tagged_union_schema(self, schema: Any) -> Json:
        """Each option requires its own tag, so a plain union says the same."""
        options = super().tagged_union_schema(schema)
        return {"anyOf": options["oneOf"]} if "oneOf" in options else options

    # Values

    def decimal_schema(self, schema: Any) -> Json:
        """A number, so that rules can add and compare it."""
        bounds = {_BOUNDS[key]: jsondata.plain(schema[key]) for key in _BOUNDS if key in schema}
        places = schema.get("decimal_places")
        remark = {} if places is None else {"description": f"At most {places} decimal places."}
        return {"type": "number"} | bounds | remark

    def enum_schema(self, schema: Any) -> Json:
        """The values of a `Flag` include every sum of its members."""
        if not issubclass(schema["cls"], Flag):
            return super().enum_schema(schema)
        members = {name: member.value for name, member in schema["cls"].__members__.items()}
        parts = ", ".join(f"{value} ({name})" for name, value in members.items())
        return {"type": "integer", "minimum": 0, "description": f"A sum of any of {parts}."}

    def time_schema(self, schema: Any) -> Json:
        """The format `time` would demand an offset."""
        return {"type": "string", "description": "A time of day, as in 09:30:00."}

    def bytes_schema(self, schema: Any) -> Json:
        described = super().bytes_schema(schema)
        return {key: value for key, value in described.items() if (key, value) != ("format", "binary")}

    def uuid_schema(self, schema: Any) -> Json:
        return {"type": "string", "format": "uuid"}

    def datetime_schema(self, schema: Any) -> Json:
        if schema.get("tz_constraint") == "naive":  # A contract's `datetime` must have an offset.
            return {"type": "string", "description": "A date and time without an offset, as in 2027-01-31T09:30:00."}
        return super().datetime_schema(schema)


def _is_sentinel(default: object) -> bool:
    return type(default).__name__.lower() == "sentinel"


def _is_constant(default: object, owner: Any) -> bool:
    """Whether a default may be shown. One that is worked out on import, such as a key or the time, must not be."""
    if isinstance(default, Enum | bool) or default is None:
        return True
    if isinstance(default, list | tuple):
        return all(_is_constant(each, owner) for each in default)
    source = _source_of(inspect.getmodule(owner))
    if isinstance(default, str):
        return f'"{default}"' in source or f"'{default}'" in source
    return isinstance(default, int | float | Decimal) and str(default) in source.replace("_", "")


@lru_cache(maxsize=64)
def _source_of(module: Any) -> str:
    try:
        return inspect.getsource(module)
    except (OSError, TypeError):
        return ""
