"""Moving a compiled contract to another provider or runtime."""

from __future__ import annotations

from typing import get_args

from msgspec.structs import replace

from ..errors import UsageError
from ..plan.checked import CheckedPlan
from ..plan.model import Plan, Runtime, Stage
from ..providers import provider_named, runtime_on
from ..util.diagnostics import Finding
from ..util.jsondata import dotted
from .checks import CHECKS


def moved(plan: Plan, provider: str | None, runtime: Runtime | None) -> Plan:
    """The plan with every stage on this provider and runtime. None keeps what a stage says."""
    if provider is not None:
        provider_named(provider)
    if runtime not in (None, *get_args(Runtime)):
        raise UsageError(f"`runtime` is `hosted` or `local`, not `{runtime}`")

    def on_target(stage: Stage) -> Stage:
        chosen = provider or stage.provider
        return replace(stage, provider=chosen, runtime=runtime or runtime_on(chosen, stage.runtime))

    if provider is None and runtime is None:
        return plan
    return replace(plan, stages={name: on_target(stage) for name, stage in plan.stages.items()})


def retargeted(contract: CheckedPlan, provider: str | None, runtime: Runtime | None) -> CheckedPlan:
    """The contract `moved`, checked again and with new prompts."""
    from .prompt import add_prompts  # Jinja is slow to import, and checking alone does not need it.

    plan = moved(contract.plan, provider, runtime)
    if plan.stages == contract.plan.stages:
        return contract
    findings: list[Finding] = []
    changed = CheckedPlan(plan, findings.append)
    findings += [finding for check in CHECKS for finding in check(changed)]
    if findings:
        problems = "".join(f"\n  {dotted(each.path)}: {each.message}; {each.help}" for each in findings[:10])
        raise UsageError(f"the contract `{contract.plan.name}` cannot run with this provider and runtime:{problems}")
    add_prompts(changed)
    return changed
