"""The errors that depend on a stage's provider, or on a tool that the provider runs."""

from __future__ import annotations

from collections.abc import Iterator

from ..plan.checked import CheckedPlan, CheckedStage
from ..plan.model import RUN_PROGRAM, Tool
from ..providers import PROVIDERS, stages_by_provider
from ..providers.base import Provider
from ..util.diagnostics import Finding, suggest
from ..util.jsondata import KeyPath


def refused_by_provider(contract: CheckedPlan) -> Iterator[Finding]:
    for name, spec in contract.plan.stages.items():
        if spec.provider not in PROVIDERS:
            message, help = f"no provider is named `{spec.provider}`", suggest(spec.provider, PROVIDERS, "providers")
            yield Finding("invalid-value", message, ("stages", name, "provider"), help)
            return
    for provider, stages in stages_by_provider(contract).items():
        for stage in stages:
            yield from _outside_profile(provider, stage)
        yield from provider.findings(contract, stages)


def _outside_profile(provider: Provider, stage: CheckedStage) -> Iterator[Finding]:
    profile, path = provider.profile, ("stages", stage.name)
    is_local = stage.runs_locally
    if stage.spec.runtime not in profile.runtimes:
        message = f"the provider `{provider.name}` has no `{stage.spec.runtime}` runtime"
        yield Finding("conflicting-keys", message, (*path, "runtime"), "remove `runtime`")
    for name, use in stage.uses.items():
        if (kind := use.tool.spec.kind) not in profile.kinds:
            message = f"the provider `{provider.name}` has no `{kind}` tools"
            help = "make it a function with a handler, or give this stage another `provider`"
            yield Finding("unsupported-kind", message, (*path, "tools", name), help, on_key=True)
        elif is_local and kind != "function":
            message = f"a program on the local runtime can call only functions, and `{name}` is a `{kind}` tool"
            help = "make it a function with a handler, or use it in a direct stage"
            yield Finding("unsupported-kind", message, (*path, "tools", name), help, on_key=True)
        elif is_local and name == RUN_PROGRAM:
            message = f"on the local runtime, `{RUN_PROGRAM}` is built in"
            yield Finding("invalid-name", message, (*path, "tools", name), "rename the tool", on_key=True)
    for key in stage.spec.request.keys() & profile.reserved_fields:
        help = profile.reserved_fields[key]
        yield Finding("conflicting-keys", f"`request` cannot set `{key}`", (*path, "request", key), help, on_key=True)


def escapes_guard(contract: CheckedPlan) -> Iterator[Finding]:
    def escapes(name: str, path: KeyPath, help: str) -> Finding:
        return Finding(
            "escapes-guard", f"the provider runs `{name}`, so `{path[-1]}` cannot be enforced", path, help, True
        )

    for name, tool in contract.plan.tools.items():
        if tool.is_hosted and tool.bind:
            yield escapes(name, ("tools", name, "bind"), "check the argument in `allow`, or run the tool in a handler")
        if tool.is_hosted and tool.timeout != Tool(effect="read", parameters={}).timeout:
            yield escapes(name, ("tools", name, "timeout"), "limit the stage with `budget.time`")
        if tool.runs_unasked and tool.error_when is not None:
            yield escapes(name, ("tools", name, "error_when"), "test its results in `ensure`")
    for stage in contract.stages.values():
        for name, use in stage.uses.items():
            spec, path = use.spec, ("stages", stage.name, "tools", name)
            if not use.tool.spec.runs_unasked:
                continue
            help = f"it has already run when the guard sees it; test `calls.{name}` in `ensure` instead"
            for key in ("allow", "once_per", "max_calls"):
                if getattr(spec, key) is not None:
                    yield escapes(name, (*path, key), help)
            if spec.approval != "never":
                yield escapes(name, (*path, "approval"), "nobody can be asked first; say so with `approval: never`")


CHECKS = (refused_by_provider, escapes_guard)
