"""The errors that a plan can have beyond its expressions. One function for each kind."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..expr.parse import CONSTANTS
from ..plan.checked import ROOT_NAMES, CheckedPlan
from ..plan.graph import edges
from ..plan.model import STAGE_INPUT, TOOL_NAME, UNREADABLE
from ..schema import refs
from ..util.diagnostics import Finding, suggest
from ..util.jsondata import leaves
from . import answer_checks, provider_checks

_DEVICES = r"(?i)con|prn|aux|nul|com\d|lpt\d"


def invalid_name(contract: CheckedPlan) -> Iterator[Finding]:
    plan = contract.plan
    for section, names in (("tools", plan.tools), ("namespaces", plan.namespaces)):
        for name in names:
            if not re.fullmatch(TOOL_NAME, name):
                help = "use up to 64 ASCII letters, digits, `_` and `-`; the description may be in any language"
                yield Finding("invalid-name", f"the API refuses the name `{name}`", (section, name), help, True)
    if STAGE_INPUT in plan.tools:
        yield Finding("invalid-name", f"`{STAGE_INPUT}` is built in", ("tools", STAGE_INPUT), "rename it", True)
    folders: dict[str, str] = {}
    for name, stage in plan.stages.items():
        if not re.fullmatch(r"\w[\w-]{0,63}", name) or re.fullmatch(_DEVICES, name):
            help = "a stage's name is also a folder's: use up to 64 letters, digits, `_` and `-`"
            yield Finding("invalid-name", f"`{name}` cannot name a stage", ("stages", name), help, True)
        elif (other := folders.setdefault(name.casefold(), name)) != name:
            help = "their folders would be one on Windows and macOS; rename one"
            yield Finding(
                "duplicate-name", f"`{name}` differs from `{other}` only in case", ("stages", name), help, True
            )
        for let in stage.let:
            if let in ROOT_NAMES or let in CONSTANTS or (plan.chat and let == "chat") or not let.isidentifier():
                help = "use a word that has no meaning in rules yet"
                yield Finding("invalid-name", f"`{let}` cannot name a value", ("stages", name, "let", let), help, True)


def invalid_tool(contract: CheckedPlan) -> Iterator[Finding]:
    for name, tool in contract.tools.items():
        path = ("tools", name)
        if not tool.args.type.loose and tool.args.type.kinds != {"object"}:
            message = f"the arguments of `{name}` are `{tool.args.type}`, but they must be named"
            yield Finding("invalid-type", message, (*path, "args"), "write a mapping, such as `id: string`")
        if "tool_error" in (tool.result_type.fields or ()):
            help = "rename the field; `error_when` says when a result is a failure"
            yield Finding("invalid-name", "`tool_error` is the guard's", (*path, "returns", "tool_error"), help, True)


def entangled_binding(contract: CheckedPlan) -> Iterator[Finding]:
    """A bound argument is cut out of the schema that the model gets, so nothing else there may lean on it."""
    for name, tool in contract.plan.tools.items():
        if not tool.bind:
            continue
        root = tool.parameters
        targets = {value for path, value in leaves(root) if path[-1:] == ("$ref",)}
        _, *combined = refs.in_place(root, root)
        for argument in tool.bind:
            own = f"#/properties/{argument}"
            referred = any(ref in ("#", own) or str(ref).startswith(f"{own}/") for ref in targets)
            named = (part.get(key, ()) for part in combined for key in ("properties", "required"))
            depends = [[key, *needs] for key, needs in root.get("dependentRequired", {}).items()]
            if referred or any(argument in each for each in (*named, *depends, root.get("dependentSchemas", ()))):
                message = f"`{argument}` cannot be hidden, since a `$ref` or a combination in `parameters` uses it"
                help = "declare it only under the top-level `properties` and `required`"
                yield Finding("conflicting-keys", message, ("tools", name, "bind", argument), help, on_key=True)


def unknown_namespace(contract: CheckedPlan) -> Iterator[Finding]:
    plan = contract.plan
    for name, tool in plan.tools.items():
        if tool.namespace is not None and tool.namespace not in plan.namespaces:
            help = suggest(tool.namespace, plan.namespaces, "namespaces") or "describe it under `namespaces`"
            yield Finding(
                "unknown-namespace", f"no namespace is named `{tool.namespace}`", ("tools", name, "namespace"), help
            )
    for name, description in plan.namespaces.items():
        if not description.strip():
            help = "say what its tools are for; some endpoints refuse a namespace without"
            yield Finding("empty-value", f"the namespace `{name}` has no description", ("namespaces", name), help, True)


def invalid_use(contract: CheckedPlan) -> Iterator[Finding]:
    for name, stage in contract.stages.items():
        for tool_name, use in stage.spec.tools.items():
            path, tool = ("stages", name, "tools", tool_name), contract.tools.get(tool_name)
            if tool is None:
                help = suggest(tool_name, contract.tools, "tools") or "define it under the top-level `tools`"
                yield Finding("unknown-tool", f"no tool is named `{tool_name}`", path, help, on_key=True)
            elif use.once_across_runs and not tool.is_write:
                message = f"`across: runs` is for writes, and `{tool_name}` is a read"
                yield Finding("conflicting-keys", message, (*path, "once_per"), "write the key alone", on_key=True)
            elif not stage.is_program:
                if use.in_program:
                    message = "`in_program` has no effect in a direct stage"
                    yield Finding("conflicting-keys", message, (*path, "in_program"), "remove it", on_key=True)
            else:
                if tool.is_write and not use.in_program:
                    help = "hand off to a direct stage, which starts from a verified output, or set `in_program: true`"
                    yield Finding("write-in-program", f"`{tool_name}` is a write", path, help, on_key=True)
                if tool.returns is None and tool.spec.kind == "function":
                    message = f"a program may call `{tool_name}`, so it needs `returns`"
                    help = (
                        "without it the model must guess the result's fields; write it, or try `ptcc import --sample`"
                    )
                    yield Finding("missing-returns", message, ("tools", tool_name), help, on_key=True)


def invalid_stage(contract: CheckedPlan) -> Iterator[Finding]:
    for name, stage in contract.stages.items():
        path = ("stages", name)
        if stage.is_program and stage.output is None:
            help = "say what the program emits, such as `output: {total: integer}`"
            yield Finding("missing-key", f"the program stage `{name}` has no `output`", path, help, on_key=True)
        if not stage.is_program and stage.spec.program is not None:
            message = "a direct stage cannot have a pinned program"
            yield Finding("conflicting-keys", message, (*path, "program"), "set `mode: program`", on_key=True)
        for index, handoff in enumerate(stage.spec.handoff[:-1]):
            if handoff.when is None:
                message = "this handoff can never match, since the one before it has no `when`"
                yield Finding("unreachable-handoff", message, (*path, "handoff", index + 1, "to"), "move it up")


def unknown_stage(contract: CheckedPlan) -> Iterator[Finding]:
    for edge in edges(contract.plan):
        if edge.target not in contract.stages:
            help = suggest(edge.target, contract.stages, "stages")
            yield Finding("unknown-stage", f"no stage is named `{edge.target}`", edge.path, help)


def stage_cycle(contract: CheckedPlan) -> Iterator[Finding]:
    for edge, ring in contract.graph.cycles:
        help = "stages run at most once; `repairs` and `retries` are the ways to try again"
        yield Finding("stage-cycle", f"stages form a cycle: {' → '.join([*ring, ring[0]])}", edge.path, help)


def unreachable_stage(contract: CheckedPlan) -> Iterator[Finding]:
    targets = {edge.target for edge in edges(contract.plan)}
    if UNREADABLE in targets or not targets <= contract.stages.keys():
        return  # The handoff that is misspelt may be the one that was meant to lead here.
    for name in contract.stages:
        if name not in contract.graph.before:
            help = f"name it in a `handoff` or `on_failure`; the run starts at `{contract.plan.entry}`"
            yield Finding("unreachable-stage", f"nothing leads to the stage `{name}`", ("stages", name), help, True)


CHECKS = (
    invalid_name,
    invalid_tool,
    entangled_binding,
    *provider_checks.CHECKS,
    unknown_namespace,
    invalid_use,
    invalid_stage,
    *answer_checks.CHECKS,
    unknown_stage,
    stage_cycle,
    unreachable_stage,
)
