"""The warning for a schema that its provider will not enforce."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ..plan.checked import CheckedPlan, CheckedStage, CheckedTool
from ..providers import stages_by_provider
from ..schema.shape import Shape
from ..util.diagnostics import Finding
from ..util.jsondata import KeyPath

_STRICT_WITHOUT = {
    "may be null": "either the `?` or the `| null`",
    "any value": "`any`",
    "any name": "`map` and open objects",
}
SentSchema = tuple[Shape, str, KeyPath]
"""A schema that a request holds, its name in a message, and its place in the contract."""


def not_strict(contract: CheckedPlan) -> Iterator[Finding]:
    for provider, stages in stages_by_provider(contract).items():
        if (dialect := provider.profile.dialect) is None:
            continue
        sent = (
            [each for stage in stages for each in _sent_for(stage)] if stages else _arguments(contract.tools.values())
        )
        for shape, what, path in sent:
            if why := shape.not_strict(dialect):
                fix = next((fix for cause, fix in _STRICT_WITHOUT.items() if cause in why), "that")
                help = f"the guard still enforces the schema; without {fix}, the API does too"
                yield Finding("not-strict", f"{what} is sent with `strict: false`, because {why}", path, help, True)


def _arguments(tools: Iterable[CheckedTool]) -> list[SentSchema]:
    return [(t.offered, f"`{t.name}`", ("tools", t.name, "args")) for t in tools if t.spec.kind == "function"]


def _sent_for(stage: CheckedStage) -> Iterator[SentSchema]:
    if stage.runs_locally:
        return  # The prompt declares its tools, and no schema is sent.
    tools = [use.tool for use in stage.uses.values()]
    yield from _arguments(tools)
    if stage.is_program:
        for tool in tools:
            if tool.returns and tool.spec.kind == "function":
                yield tool.returns, f"`{tool.name}`", ("tools", tool.name, "returns")
        if not stage.has_many_earlier:  # With many, the definition leaves their types to the prompt on purpose.
            yield stage.given, f"`stage_input` of `{stage.name}`", ("stages", stage.name)
    elif stage.asked:
        yield stage.asked, f"the output of `{stage.name}`", ("stages", stage.name, "output")
