"""Spelling the tools of a source whose models or components are shared, so that each stands once under `types`."""

from __future__ import annotations

from collections import deque
from typing import Any
from urllib.parse import quote, unquote

from msgspec.structs import replace

from ..integrations.openapi.document import mapping, sequence
from ..integrations.openapi.flatten import flattened, options
from ..schema import refs
from ..schema.shorthand import Shorthand
from ..util import limits
from ..util.diagnostics import Finding, listing
from ..util.jsondata import Json, encode
from .approximating import Approximator
from .catalogue import Catalogue, Definition
from .names import type_name
from .repairs import Unusable
from .spelling import Speller

_COMPONENTS = ("#/$defs", "#/definitions", "#/components/schemas")
_STEPS_WITHOUT_MEANING = ("properties", "schema", "content", "application~1json", "allOf")


def spell(catalogue: Catalogue, document: Json, prefix: str) -> None:
    """Turn the catalogue's schemas, whose references point into `document`, into shorthand and named types."""
    speller = _SharedSpeller(document, prefix)
    for id, definition in list(catalogue.tools.items()):
        try:
            catalogue.tools[id] = speller.tool(definition)
        except Unusable as why:
            del catalogue.tools[id]
            catalogue.refused[id] = str(why)
    catalogue.types = speller.named_types()
    catalogue.remarks += (f"{why}; `any` stands for it" for why in sorted(speller.unread))
    if keys := sorted(speller.only_described):
        catalogue.remarks.append(
            f"the types cannot say every {listing(keys)}; the model is told those, and the guard does not enforce them"
        )


def _mistakes(types: Json) -> list[Finding]:
    findings: list[Finding] = []
    Shorthand(types, findings.append)
    return findings


class _Components:
    """What the named schemas of a document are to each other."""

    def __init__(self, document: Json) -> None:
        self._document = document
        self.refs = [
            f"{place}/{quote(name.replace('~', '~0').replace('/', '~1'))}"
            for place in _COMPONENTS
            for name in mapping(refs.target(document, place))
        ]
        self._children: dict[str, list[str]] = {}
        for ref in self.refs:
            for parent in sequence(self._target(ref).get("allOf")):
                self._children.setdefault(unquote(str(mapping(parent).get("$ref"))), []).append(ref)
        self._differs: dict[str, bool] = {}

    def schema(self, ref: str) -> Json:
        """Where a parent has a `discriminator`, a value may be any of its children, with their fields."""
        family = [ref]
        if "discriminator" in self._target(ref) and not options(self._target(ref)):
            for member in family:
                family += [child for child in self._children.get(unquote(member), ()) if child not in family]
        return flattened({"$ref": ref, "anyOf": [{"$ref": each} for each in family[1:]]}, self._document)

    def differs_in_arguments(self, ref: str) -> bool:
        """Whether it holds, at any depth, a field that is only ever read or only ever written."""
        if ref not in self._differs:
            reached, seen = [ref], {ref}
            for each in reached:
                parts = [part for _, part in refs.parts(self._target(each))]
                if self._differs.get(each) or any(True in (p.get("readOnly"), p.get("writeOnly")) for p in parts):
                    self._differs[ref] = True
                    return True
                for inner in (part["$ref"] for part in parts if isinstance(part.get("$ref"), str)):
                    if inner not in seen and self._differs.get(inner) is not False:
                        seen.add(inner)
                        reached.append(inner)
            self._differs |= dict.fromkeys(reached, False)
        return self._differs[ref]

    def _target(self, ref: str) -> Json:
        return mapping(refs.target(self._document, ref))


class _SharedSpeller(Speller):
    """Writes a reference as a type's name. The types that are named are spelt after the tools."""

    def __init__(self, document: Json, prefix: str) -> None:
        self._names_in_use: Json = {}
        super().__init__({}, "", self._names_in_use, is_result=True)
        self._document, self._prefix, self._components = document, prefix, _Components(document)
        self._budget = float("inf")  # A reference is never written out.
        self._reserved: dict[tuple[str, bool], str] = {}
        for ref in self._components.refs:  # These come first, so that no other type takes a component's name.
            self._name_of(ref, is_input=False)
        self._waiting: deque[tuple[str, str, bool]] = deque()
        self._queued: set[str] = set()
        self._is_input = False
        self.only_described: set[str] = set()
        self.unread: set[str] = set()

    def tool(self, definition: Definition) -> Definition:
        owner = f"{self._prefix} {definition.name}"
        args = self._spelt(definition.args, owner, "arguments", is_input=True) if definition.args else {}
        # Text in place of fields is a component's name, or else a map: of any arguments, or of none.
        if isinstance(args, str) and "$ref" not in (definition.args or {}):
            if mapping(definition.args).get("properties"):
                raise Unusable("its arguments have names that a contract cannot hold, or take any name")
            args = args if mapping(definition.args).get("additionalProperties") else {}
        returns = None if definition.returns is None else self._spelt(definition.returns, owner, "result", False)
        return replace(definition, args=args or None, returns=returns, is_shorthand=True)

    def named_types(self) -> Json:
        """All that the tools refer to. One that the compiler would refuse becomes `any`."""
        while self._waiting:
            name, ref, is_input = self._waiting.popleft()
            schema = self._components.schema(ref)
            self.types[name] = self._spelt(schema, name, "" if "items" in schema else "fields", is_input)
        types = dict(sorted(self.types.items()))
        while findings := _mistakes(types):
            for finding in findings:
                types[str(finding.path[1])] = "any"
                self.unread.add(f"the type `{finding.path[1]}` cannot be written ({finding.message})")
        return types

    def _spelt(self, schema: Json, owner: str, place: str, is_input: bool) -> Any:
        self._owner, self._is_input = owner, is_input
        nearest = Approximator(self._document, self.only_described, self.unread, is_result=not is_input).whole(schema)
        return self.fields(nearest, place) if "properties" in nearest else self.described(nearest, place)

    def described(self, part: Any, place: str) -> str:
        text = super().described(part, place)
        return text if len(text) <= limits.EXPRESSION_CHARACTERS else "any"

    def _reference(self, ref: str) -> str:
        is_input = self._is_input and self._components.differs_in_arguments(ref)
        name = self._name_of(ref, is_input)
        if name not in self._queued:
            self._queued.add(name)
            self._waiting.append((name, ref, is_input))
        return name

    def _name_of(self, ref: str, is_input: bool) -> str:
        if (key := (unquote(ref), is_input)) not in self._reserved:
            steps = next((ref.removeprefix(place) for place in _COMPONENTS if ref.startswith(place)), ref).split("/")
            words = [unquote(step).replace("~1", " ") for step in steps[1:] if step not in _STEPS_WITHOUT_MEANING]
            name = type_name(" ".join([self._prefix, *words[-3:], "Input" if is_input else ""]), self._taken)
            self._reserved[key] = self._names_in_use[name] = name
        return self._reserved[key]

    def _identity(self, schema: Json, place: str) -> bytes:
        """An inherited field keeps its type. Other objects that happen to be alike stay apart."""
        return encode([self._owner if place in ("result", "fields") else place, self._is_input, schema])
