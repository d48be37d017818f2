"""A guarded agent's `final_output`. It is also the lock on the agent: no other model can produce one."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from agents import AgentOutputSchema, AgentOutputSchemaBase, UserError
from pydantic import TypeAdapter, ValidationError

from ...result import Result
from ...util import jsondata
from ...util.jsondata import Json


class FinalOutput(AgentOutputSchemaBase):
    def __init__(self, output_type: Any) -> None:
        self._parse = _parser(output_type)
        self._said: list[str] = []

    def text_for(self, result: Result) -> str:
        text = result.answer if result.answer and not self._parse else jsondata.dumps(result.output)
        self._said.append(text)
        return text

    def validate_json(self, json_str: str) -> Any:
        if json_str not in self._said:
            raise UserError("a guarded agent's final output must come from its contract, not another model or handler")
        self._said.remove(json_str)
        try:
            return self._parse(json_str) if self._parse else json_str
        except ValidationError as error:
            places = ", ".join(jsondata.dotted(("output", *each["loc"])) for each in error.errors()[:5])
            raise UserError(f"the run completed, but its output does not fit `output_type` at {places}") from None

    def json_schema(self) -> Json:
        """Every real model asks for this before it sends a request."""
        raise UserError(
            "a guarded agent's model was replaced, which would bypass its contract; "
            "set `model` on the agent that you give to `guarded`, not in `RunConfig` or on a clone"
        )

    def is_plain_text(self) -> bool:
        return False

    def is_strict_json_schema(self) -> bool:
        return False

    def name(self) -> str:
        return "the contract's output"


def _parser(wanted: Any) -> Callable[[str], Any] | None:
    if isinstance(wanted, AgentOutputSchema):
        wanted = wanted.output_type
    if isinstance(wanted, AgentOutputSchemaBase):
        return None if wanted.is_plain_text() else wanted.validate_json
    return None if wanted in (None, str) else TypeAdapter(wanted).validate_json
