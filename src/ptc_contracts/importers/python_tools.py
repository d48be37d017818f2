"""One function as a tool: its description from the docstring, and its arguments and result from the signature."""

from __future__ import annotations

import inspect
import typing
from collections import abc
from collections.abc import Callable, Mapping
from functools import partial
from types import GenericAlias
from typing import Any

import docstring_parser
from docstring_parser import google
from pydantic import BaseModel

from ..runner.functions import injected
from ..runner.functions.converters import Inconvertible
from ..runner.functions.hints import Unresolved, shown
from ..runner.functions.models import FIELD, model_of
from ..runner.functions.signatures import LEFT_OUT, HandlerParameter, Signature, is_field
from ..runner.marks import READ_MARK
from ..schema import types
from ..util.jsondata import Json
from .catalogue import Catalogue, Definition
from .python_schemas import Schemas
from .repairs import Unusable

_EMPTY = inspect.Parameter.empty
_ANY_CONTEXT = types.map_of(types.ANY)
_ITERATORS = (abc.Iterator, abc.Generator, abc.AsyncIterator, abc.AsyncIterable, abc.AsyncGenerator)
_REMARKS = ("Note", "Notes", "Warning", "Warnings", "Caution", "Important")
"""The sections of a docstring that belong to the description, wherever they stand."""
_GOOGLE = google.GoogleParser(
    [*google.DEFAULT_SECTIONS, *(google.Section(each, each.lower(), google.SectionType.SINGULAR) for each in _REMARKS)]
)
_SDK_CONTEXTS = ("RunContextWrapper", "ToolContext")


def catalogue_of(functions: Mapping[str, Callable[..., Any]]) -> Catalogue:
    catalogue, schemas, read = Catalogue(), Schemas(), {}
    for name, function in functions.items():
        try:
            read[name] = _FunctionReader(Signature(function), schemas)
        except Unusable as why:
            catalogue.refused[name] = str(why)
    fields, definitions = schemas.together([model for each in read.values() for model in each.models()])
    catalogue.shared = {"$defs": definitions}
    for name, each in read.items():
        catalogue.tools[name], catalogue.notes[name] = each.definition(name, fields), each.notes
    return catalogue


class _FunctionReader:
    def __init__(self, signature: Signature, schemas: Schemas) -> None:
        """Raises `Unusable`."""
        self._signature, self._schemas = signature, schemas
        self.notes: list[str] = []
        self._arguments: list[tuple[HandlerParameter, type[BaseModel]]] = []
        if signature.is_generator:
            raise Unusable("it is a generator; `return` a list in place of `yield`")
        if signature.others and not signature.parameters and not inspect.isfunction(signature.innermost):
            raise Unusable("it has no signature; wrap it in a function with annotations")
        if signature.others and not signature.parameters and "<locals>" in signature.innermost.__qualname__:
            raise Unusable("a decorator hides its signature; put `functools.wraps` on that decorator's wrapper")
        for parameter in signature.parameters.values():
            if parameter.name not in signature.preset and (model := self._argument(parameter)):
                self._arguments.append((parameter, model))
        if signature.others:
            self.notes.append(f"`**{signature.others.name}` is left out, so the model can send only named arguments")
        self._result = self._result_model()

    def models(self) -> list[type[BaseModel]]:
        return [model for _, model in self._arguments] + ([self._result] if self._result else [])

    def _argument(self, parameter: HandlerParameter) -> type[BaseModel] | None:
        """The model of a parameter, or None if the model that calls the tool has no say in it."""
        name, has_default = parameter.name, parameter.default is not _EMPTY
        collision = None
        if name in injected.VALUES:
            try:
                injected.converter(parameter, lambda: _ANY_CONTEXT)
            except injected.Collision as found:  # The parameter has a meaning of its own, so it is an argument.
                collision = found
            else:
                self._note_injected(parameter)
                return None
        if has_default and (name.startswith("_") or not parameter.by_keyword):
            return None
        if not parameter.by_keyword:
            raise Unusable(f"it does not take `{name}` by keyword")
        try:
            annotation = parameter.annotation()
            if shown(annotation).startswith(_SDK_CONTEXTS):
                return None
            if any(hasattr(each, "dependency") for each in (parameter.default, *typing.get_args(annotation)[1:])):
                fix = "bind it with `functools.partial`, or import the service's OpenAPI file"
                raise Unusable(f"`{name}` is a `Depends`, which only its web framework supplies; {fix}")
            model = model_of(annotation, parameter.default if parameter.default is not LEFT_OUT else None)
            self._schemas.add_argument(model, self._signature.innermost)
        except Unresolved as why:
            raise Unusable(f"the annotation of `{name}` cannot be evaluated: {why}") from None
        except Inconvertible as why:
            if collision:
                raise Unusable(f"it {collision}; rename the parameter") from None
            self._leave_out(parameter, why)
            return None
        if parameter.written is _EMPTY:
            self.notes.append(f"`{name}` has no annotation, so it takes any value")
        return model

    def _note_injected(self, parameter: HandlerParameter) -> None:
        if parameter.name == "idempotency_key":
            self.notes.append("it takes `idempotency_key`; if a repeated key has no effect, add `idempotent: true`")
        elif parameter.name == "context":
            self.notes.append("`context` is given the run's context, which the contract declares under `context`")

    def _leave_out(self, parameter: HandlerParameter, why: Inconvertible) -> None:
        name, signature = parameter.name, self._signature
        problem = f"`{name}` is a `{shown(parameter.annotation())}`, which cannot be made from JSON ({why})"
        has_default = parameter.default is not _EMPTY and not is_field(parameter.default)
        if not has_default and not signature.decorator_may_supply(name, [each.name for each, _ in self._arguments]):
            raise Unusable(f"{problem}; supply it with `functools.partial`, or give it a default")
        self.notes.append(f"{problem}, so it is left out")

    def _result_model(self) -> type[BaseModel] | None:
        try:
            annotation = self._signature.returns()
            if typing.get_origin(annotation) in (abc.Awaitable, abc.Coroutine):
                annotation = (typing.get_args(annotation) or [Any])[-1]
            if typing.get_origin(annotation) in _ITERATORS:  # The runner collects their items.
                annotation = GenericAlias(list, typing.get_args(annotation)[:1] or (Any,))
            if annotation is Any or annotation is object:
                return None
            model = model_of(annotation)
            self._schemas.add_result(model)
        except (Unresolved, Inconvertible) as why:
            self.notes.append(f"imported without `returns`, because its return annotation has no schema: {why}")
            return None
        return model

    def definition(self, name: str, fields: Mapping[type[BaseModel], Json]) -> Definition:
        description, texts, result_text = _documentation(self._signature)
        properties, required = {}, []
        for parameter, model in self._arguments:
            field = model.model_fields[FIELD]
            argument = field.validation_alias if isinstance(field.validation_alias, str) else parameter.name
            remarks = (each for each in field.metadata if isinstance(each, str))  # As in `Annotated[int, "cents"]`.
            text = field.description or next(remarks, None) or texts.get(parameter.name)
            properties[argument] = fields[model] | ({"description": text} if text else {})
            required += [argument] if field.is_required() else []
        args = {"type": "object", "properties": properties, "required": required, "additionalProperties": False}
        returns = fields[self._result] if self._result else None
        if returns and result_text and "$ref" not in returns:
            returns = {"description": result_text} | returns
        is_read = any(getattr(layer, READ_MARK, False) is True for layer in self._signature.layers)
        return Definition(
            name=name,
            description=description,
            effect="read" if is_read else "write",
            args=args if properties else None,
            returns=returns or None,
        )


def _documentation(signature: Signature) -> tuple[str | None, dict[str, str], str | None]:
    """The description of a function, of each parameter and of its result, in Google, NumPy or Sphinx style."""
    written = (vars(each).get("__doc__") if isinstance(each, partial) else each.__doc__ for each in signature.layers)
    text = next((each for each in written if isinstance(each, str)), None) or inspect.getdoc(signature.innermost) or ""
    try:
        parsed = docstring_parser.parse(text)
        if parsed.style is docstring_parser.DocstringStyle.GOOGLE:
            parsed = _GOOGLE.parse(text)
    except (docstring_parser.ParseError, IndexError, ValueError):
        return inspect.cleandoc(text) or None, {}, None
    paragraphs = [parsed.description or ""]
    titled = ((each.args[0].title(), each.description) for each in parsed.meta if each.args and each.description)
    paragraphs += [f"{title}: {remark}" for title, remark in titled if title in _REMARKS]
    parameters = {
        name.strip(): _one_line(each.description) for each in parsed.params for name in each.arg_name.split(",")
    }
    result = _one_line(parsed.returns.description) if parsed.returns else None
    return "\n\n".join(each.strip() for each in paragraphs if each.strip()) or None, parameters, result


def _one_line(text: str | None) -> str:
    return " ".join((text or "").split())
