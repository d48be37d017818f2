"""The arms of an evaluation. Each is one route of the contract on one model."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ..compiler import stored
from ..compiler.prompt import add_prompts
from ..contract import Contract
from ..errors import InputError, UsageError
from ..plan.model import Plan
from ..util.diagnostics import listing, suggest
from .direct import Packing, direct, packings

_MODELS = {name: f"gpt-5.6-{name}" for name in ("sol", "terra", "luna")}


class Arm(Struct, frozen=True):
    route: str
    model: str | None
    """None for the models that the contract names."""
    contract: Contract
    packed: Mapping[str, Packing]

    @property
    def label(self) -> str:
        return f"{self.route}:{self.model or '+'.join(self.models)}"

    @property
    def models(self) -> list[str]:
        named = (self.model or stage.model for stage in self.contract.checked.plan.stages.values())
        return list(dict.fromkeys(filter(None, named)))


def unpinned(plan: Plan) -> Plan:
    return replace(plan, stages={name: replace(stage, program=None) for name, stage in plan.stages.items()})


ROUTES: dict[str, Callable[[Plan], Plan]] = {"direct": direct, "program": unpinned, "pinned": lambda plan: plan}


def derive(
    contract: Contract, routes: Sequence[str] = (), models: Sequence[str] = (), pins: Mapping[str, str] | None = None
) -> list[Arm]:
    """By default, every route that the contract has. `pins` is the code of programs to try, by stage."""
    plan = _pinned(contract.checked.plan, pins or {})
    if not plan.stages:
        raise UsageError(f"the contract `{plan.name}` has no stages, so there is nothing to run")
    stages = plan.stages.values()
    possible = {"direct": True, "program": any(each.mode == "program" for each in stages)}
    possible["pinned"] = any(each.program is not None for each in stages)
    chosen = list(dict.fromkeys(map(_route, routes))) or [route for route in ROUTES if possible[route]]
    contracts = {}
    for route in chosen:
        if not possible[route]:
            fix = "keep one with `ptcc pin`, or try one with --pin" if possible["program"] else "use `mode: program`"
            raise UsageError(f"the contract has no program for the route `{route}`; {fix}")
        contracts[route] = _compiled(ROUTES[route](plan), route)
    names: list[str | None] = list(dict.fromkeys(_MODELS.get(name.lower(), name) for name in models))
    return [
        Arm(route, model, contracts[route], packings(plan) if route == "direct" else {})
        for model in names or [None]
        for route in chosen
    ]


def find(arms: Sequence[Arm], name: str) -> Arm:
    """The arm that `ROUTE:MODEL` names. `ROUTE` alone is that route on the first model."""
    route, _, model = name.partition(":")
    start = f"{_route(route)}:{_MODELS.get(model.lower(), model)}"
    for arm in arms:
        if arm.label == start or (not model and arm.label.startswith(start)):
            return arm
    raise UsageError(f"`{name}` is not run; the arms are {listing([arm.label for arm in arms])}")


def _route(name: str) -> str:
    route = "program" if name == "programmatic" else name
    if route not in ROUTES:
        raise UsageError(f"no route is named `{name}`; {suggest(name, ROUTES, 'routes')}")
    return route


def _pinned(plan: Plan, pins: Mapping[str, str]) -> Plan:
    programs = [name for name, stage in plan.stages.items() if stage.mode == "program"]
    for name in pins.keys() - programs:
        help = suggest(name, programs, "program stages") or "the contract has none"
        raise UsageError(f"no program stage is named `{name}`; {help}")
    return replace(plan, stages={n: replace(s, program=pins.get(n, s.program)) for n, s in plan.stages.items()})


def _compiled(plan: Plan, route: str) -> Contract:
    """A plan holds its prompts, so a changed one needs them rendered again."""
    try:
        checked = stored.load(msgspec.to_builtins(plan), route)
    except InputError as error:
        problems = str(error).partition("\n")[2]
        raise UsageError(
            f"the contract cannot take the route `{route}`; leave it out of --routes:\n{problems}"
        ) from None
    add_prompts(checked)
    return Contract(checked)
