"""What the Responses API would refuse in a contract."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from ...plan.checked import CheckedPlan, CheckedStage, CheckedTool
from ...plan.kinds import KINDS
from ...plan.model import TOOL_NAME, VARIABLE, Tool
from ...util.diagnostics import Finding, listing, suggest
from ...util.jsondata import KeyPath, dotted, leaves
from .. import request_fields
from .profile import ENVIRONMENTS, RESERVED_FUNCTIONS, RESERVED_NAMESPACES, SUPPORT

_CREDENTIAL = r"(?i)auth|key|token|secret|passw|cookie"
_IN_URL = r"(?i)://[^/@]*:[^/@]+@|[?&][\w-]*(?:key|token|secret|password)=[^&]+"
_SET_ELSEWHERE = {
    "allowed_callers": "the stage's `mode` decides it",
    "defer_loading": "use the tool's `defer` key",
    "description": "use the tool's `description` key",
    "type": "use the tool's `kind` key",
}


def invalid_options(contract: CheckedPlan) -> Iterator[Finding]:
    for name, tool in contract.plan.tools.items():
        kind, path = SUPPORT[tool.kind], ("tools", name, "options")
        if tool.options and not kind.options:
            help = "remove it, or set `kind`" if tool.kind == "function" else "remove it"
            yield Finding("conflicting-keys", f"a `{tool.kind}` tool takes no `options`", path, help, True)
            continue
        for key in (unknown := [key for key in tool.options if key not in kind.options]):
            help = _SET_ELSEWHERE.get(key) or suggest(key, kind.options, "options") or ""
            yield Finding("unknown-key", f"a `{tool.kind}` tool has no option `{key}`", (*path, key), help, True)
        if kind.needs and not unknown and len(tool.options.keys() & kind.needs) != 1:
            wanted = f"exactly one of {listing(kind.needs)}" if len(kind.needs) > 1 else listing(kind.needs)
            message = f"`{name}` needs {wanted}"
            yield Finding("missing-key", message, path[:2], "set it under `options`", on_key=True)
        yield from _invalid_values(tool, path)


def _invalid_values(tool: Tool, path: KeyPath) -> Iterator[Finding]:
    options = tool.options
    environment = options.get("environment", {"type": "local"})
    if not isinstance(environment, dict) or environment.get("type") not in ENVIRONMENTS:
        help = f"write a mapping whose `type` is one of {listing(ENVIRONMENTS)}"
        yield Finding("invalid-value", "the API has no such environment", (*path, "environment"), help, True)
    if not re.fullmatch(TOOL_NAME, str(options.get("server_label", "-"))):
        help = "use up to 64 ASCII letters, digits, `_` and `-`"
        yield Finding("invalid-name", "the API refuses this label", (*path, "server_label"), help)
    if options.get("require_approval", "always") != "always":
        help = "remove it, and say in the stage's `approval` when a person must agree"
        message = "without an approval request, a call would run before the guard has seen it"
        yield Finding("escapes-guard", message, (*path, "require_approval"), help, on_key=True)
    for key in ("allowed_tools", "vector_store_ids"):
        names = options.get(key, ["-"])
        if not isinstance(names, list) or not names or not all(isinstance(each, str) for each in names):
            yield Finding("invalid-value", f"`{key}` must be a list of names", (*path, key), "write `[a, b]`", True)
    if tool.upstream and options.get("allowed_tools", [tool.upstream]) != [tool.upstream]:
        message = f"this is the server's tool `{tool.upstream}`, so it cannot allow others"
        help = "declare one tool for each, or drop `args` and `upstream` to take the server as a whole"
        yield Finding("conflicting-keys", message, (*path, "allowed_tools"), help, on_key=True)


def secret_in_contract(contract: CheckedPlan) -> Iterator[Finding]:
    for name, tool in contract.plan.tools.items():
        for path, value in leaves(tool.options):
            header = path[0] == "headers" and re.search(_CREDENTIAL, str(path[-1]))
            whole = header or path == ("authorization",) or ("domain_secrets" in path and path[-1] == "value")
            parts = [str(value)] if whole else re.findall(_IN_URL, str(value)) if path == ("server_url",) else []
            if not all(map(VARIABLE.search, parts)):
                message = f"`{dotted(path)}` holds a credential, which `guard.json` and the journal would keep"
                help = "write `${NAME}` in its place, and set that environment variable"
                yield Finding("secret-in-contract", message, ("tools", name, "options", *path), help, on_key=True)


def unsupported_kind(contract: CheckedPlan) -> Iterator[Finding]:
    for name, tool in contract.tools.items():
        spec, path = tool.spec, ("tools", name)
        kind = SUPPORT[spec.kind]
        for key, used in (
            ("namespace", spec.namespace and not kind.in_namespace),
            ("defer", spec.defer and not kind.deferrable),
        ):
            if used:
                message = f"the API refuses `{key}` on a `{spec.kind}` tool"
                yield Finding("unsupported-kind", message, (*path, key), "remove it", on_key=True)
        if spec.kind == "custom" and tool.text_argument is None:
            message = "a custom tool takes one string, which is all that the model sends"
            yield Finding("invalid-type", message, (*path, "args"), "write `args: {input: string}`", on_key=True)
        if spec.bind and KINDS[spec.kind].args and not tool.is_hosted:
            message = f"the API fixes the arguments of a `{spec.kind}` tool, so none can be hidden"
            yield Finding("unsupported-kind", message, (*path, "bind"), "ask for `context` in its handler", True)
        if spec.kind == "apply_patch" and not tool.is_write:
            yield Finding("invalid-value", "a patch changes files", (*path, "effect"), "write `effect: write`")


def reserved_names(contract: CheckedPlan, stages: Sequence[CheckedStage]) -> Iterator[Finding]:
    sent = {name for stage in stages if not stage.runs_locally for name in stage.uses} if stages else contract.tools
    for name, tool in contract.plan.tools.items():
        if name not in sent or tool.kind not in ("function", "custom"):
            continue
        # The API puts a deferred top-level tool in a namespace of its own name.
        reserved = RESERVED_NAMESPACES if tool.defer else RESERVED_FUNCTIONS
        if tool.namespace in RESERVED_NAMESPACES:
            message = f"the API keeps the namespace `{tool.namespace}` for its own tools"
            help = f"give it another name, such as `{tool.namespace}_tools`"
            yield Finding("invalid-name", message, ("namespaces", tool.namespace), help, on_key=True)
        elif not tool.namespace and name in reserved:
            message, help = f"the API keeps the name `{name}` for its own tool", f"rename it, as in `run_{name}`"
            yield Finding("invalid-name", message, ("tools", name), help, on_key=True)


def _unsupported_in(stage: CheckedStage) -> Iterator[Finding]:
    path, first = ("stages", stage.name), dict[object, CheckedTool]()
    for name, use in stage.uses.items():
        spec, place = use.tool.spec, (*path, "tools", name)
        if stage.is_program and not SUPPORT[spec.kind].in_program:
            help = "use it in a direct stage, and pass on what it found through that stage's `output`"
            yield Finding("unsupported-kind", f"no program can call a `{spec.kind}` tool", place, help, True)
        elif stage.spec.program is not None and spec.kind != "function":
            message = f"a pinned program can call only functions, and `{name}` is a `{spec.kind}` tool"
            yield Finding("unsupported-kind", message, place, "call it from a function's handler", on_key=True)
        if spec.kind in ("function", "custom"):
            continue
        other = first.setdefault((spec.kind, use.tool.server), use.tool)
        twin = first.setdefault((spec.kind, use.tool.server, spec.upstream), use.tool)
        if other is not use.tool and (why := _clash(other.spec, spec, twin is not use.tool)):
            yield Finding("unsupported-kind", f"`{name}` and `{other.name}` {why[0]}", place, why[1], on_key=True)
    if stage.spec.tool_search == "client" and not any(use.tool.spec.defer for use in stage.uses.values()):
        help = "set `defer: true` on the tools that it should find"
        yield Finding("conflicting-keys", "the stage has no deferred tool", (*path, "tool_search"), help, True)


def _clash(a: Tool, b: Tool, same_name: bool) -> tuple[str, str] | None:
    if same_name or not a.upstream or not b.upstream:
        return "could not be told apart in a response", "keep one of them in this stage"
    if {**a.options, "allowed_tools": None} != {**b.options, "allowed_tools": None} or a.defer != b.defer:
        return "share a server, but not its settings", "give them the same `options` and `defer`"
    return None


def findings(contract: CheckedPlan, stages: Sequence[CheckedStage]) -> Iterator[Finding]:
    for check in (invalid_options, secret_in_contract, unsupported_kind):
        yield from check(contract)
    yield from {(each.path, each.message): each for each in reserved_names(contract, stages)}.values()
    for stage in stages:
        yield from _unsupported_in(stage)
    yield from request_fields.findings(stages)
