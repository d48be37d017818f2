"""The arms of an evaluation. Each is one route of the contract on one model of one provider."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ..compiler import stored
from ..compiler.prompt import add_prompts
from ..contract import Contract
from ..errors import InputError, UsageError
from ..plan.model import Plan, Stage
from ..providers import PROVIDERS, runtime_on, stages_by_provider
from ..providers.base import Provider
from ..util.diagnostics import listing, suggest
from .direct import Packing, direct, packings

_MODELS = {name: f"gpt-5.6-{name}" for name in ("sol", "terra", "luna")}
ROUTES = ("direct", "program", "local", "pinned")


class Arm(Struct, frozen=True):
    route: str
    model: str | None
    """None for the models that the contract names."""
    contract: Contract
    packed: Mapping[str, Packing]
    provider: str | None = None
    """None for the providers that the contract names."""

    @property
    def label(self) -> str:
        return ":".join(filter(None, (self.route, self.provider, self.model or "+".join(self.models))))

    @property
    def models(self) -> list[str]:
        named = (self.model or stage.model for stage in self.contract.checked.plan.stages.values())
        return list(dict.fromkeys(filter(None, named)))

    @property
    def providers(self) -> list[Provider]:
        return list(stages_by_provider(self.contract.checked))


def derive(
    contract: Contract,
    routes: Sequence[str] = (),
    models: Sequence[str] = (),
    pins: Mapping[str, str] | None = None,
    providers: Sequence[str] = (),
) -> list[Arm]:
    """Each route on each model. By default, those are the routes that the contract has as it is written.

    A model may be written `PROVIDER:MODEL`; any other runs on each of `providers`. `pins` is the code of programs to
    try, by stage.
    """
    if not contract.stages:
        raise UsageError(f"the contract `{contract.name}` has no stages, so there is nothing to run")
    if contract.checked.plan.chat:
        raise UsageError(
            f"the contract `{contract.name}` is a chat, and an evaluation's case is one run; test a chat with scenarios"
        )
    chosen = list(dict.fromkeys(map(_route, routes)))
    contracts: dict[tuple[str | None, str], Contract] = {}
    arms = []
    for provider, model in _targets(models, providers):
        checked = contract.using(provider).checked
        plan = _pinned(checked.plan, pins or {})
        for route in chosen or _own_routes(plan):
            if _why_not(plan, route) is None:
                if (provider, route) not in contracts:
                    contracts[provider, route] = (
                        _compiled(direct(checked), route) if route == "direct" else _with_programs(plan, route)
                    )
                packed = packings(checked) if route == "direct" else {}
                arms.append(Arm(route, model, contracts[provider, route], packed, provider))
    for route in chosen:
        if all(arm.route != route for arm in arms):
            raise UsageError(f"the contract has no program for the route `{route}`; {_why_not(plan, route)}")
    return arms


def _targets(models: Sequence[str], providers: Sequence[str]) -> list[tuple[str | None, str | None]]:
    """Each provider and model to run. None stands for what the contract names."""
    targets: list[tuple[str | None, str | None]] = []
    for named, model in map(_provider_and_model, models or [""]):
        targets += [(provider, model or None) for provider in ([named] if named or not providers else providers)]
    return list(dict.fromkeys(targets))


def _provider_and_model(name: str) -> tuple[str | None, str]:
    """A model's own name may hold a colon too, as `qwen3:8b` does."""
    first, _, rest = name.partition(":")
    provider, model = (first, rest) if first in PROVIDERS else (None, name)
    return provider, _MODELS.get(model.lower(), model)


def _program_stages(plan: Plan) -> list[Stage]:
    return [stage for stage in plan.stages.values() if stage.mode == "program"]


def _is_local(plan: Plan) -> bool:
    return all(stage.runtime == "local" for stage in _program_stages(plan))


def _own_routes(plan: Plan) -> list[str]:
    return ["direct", "local" if _is_local(plan) else "program", "pinned"]


def _why_not(plan: Plan, route: str) -> str | None:
    """What it would take for the plan to have a route that it lacks."""
    programs = _program_stages(plan)
    if route != "direct" and not programs:
        return "use `mode: program`"
    if route == "pinned" and all(stage.program is None for stage in programs):
        return "keep one with `ptcc pin`, or try one with --pin"
    if route == "program" and all(runtime_on(stage.provider, "hosted") != "hosted" for stage in programs):
        return "its provider has no hosted runtime, so take the route `local`"
    return None


def _with_programs(plan: Plan, route: str) -> Contract:
    if route == "pinned":
        return _compiled(plan, route)
    stages = {name: replace(stage, program=None) for name, stage in plan.stages.items()}
    if route == "program" and _is_local(plan):
        stages = {name: replace(stage, runtime=runtime_on(stage.provider, "hosted")) for name, stage in stages.items()}
    return _compiled(replace(plan, stages=stages), route).using(runtime="local" if route == "local" else None)


def find(arms: Sequence[Arm], name: str) -> Arm:
    """The first arm that fits `ROUTE[:PROVIDER][:MODEL]`."""
    route, _, rest = name.partition(":")
    provider, model = _provider_and_model(rest)
    for arm in arms:
        on_provider = provider is None or provider in (each.name for each in arm.providers)
        if arm.route == _route(route) and on_provider and model in ("", "+".join(arm.models)):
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
