"""Contracts that are changed for the simulator."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from ...contract import Contract
from ...plan.checked import CheckedPlan
from ...plan.model import VARIABLE, Runtime, Stage
from ...util.jsondata import Json, dumps, loads
from .scenario import Scenario

ANY_MODEL = "gpt-5.6-terra"


def variant(contract: Contract, changes: Callable[[str, Stage], dict[str, Any]]) -> Contract:
    """A contract for the simulator, with changes to its stages. It lacks no model and reads no secret."""
    plan = contract.checked.plan
    stages = {name: replace(stage, **changes(name, stage)) for name, stage in plan.stages.items()}
    for name, stage in stages.items():
        if stage.model is None and (stage.program is None or (stage.answer and stage.answer.template is None)):
            stages[name] = replace(stage, model=ANY_MODEL)
    tools = {
        name: replace(tool, options=loads(VARIABLE.sub("simulated", dumps(tool.options))))
        for name, tool in plan.tools.items()
    }
    changed = replace(plan, stages=stages, tools=tools)
    return contract if changed == plan else Contract(CheckedPlan(changed, lambda finding: None))


def moved(scenario: Scenario, provider: str | None, runtime: Runtime | None) -> Scenario:
    """The scenario on another provider or runtime, without the expectations that hold only on its own."""
    contract = scenario.contract.using(provider, runtime)
    before, after = scenario.contract.checked.stages, contract.checked.stages
    has_moved = any(stage.spec != before[name].spec for name, stage in after.items())

    def kept(expect: Json) -> Json:
        return {key: value for key, value in expect.items() if not (has_moved and key == "requests")}

    chat = [replace(entry, expect=kept(entry.expect)) for entry in scenario.chat]
    return replace(scenario, contract=contract, expect=kept(scenario.expect), chat=chat)
