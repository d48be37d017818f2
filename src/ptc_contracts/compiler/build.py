"""From a document to a `Plan`. What could not be read gets a harmless stand-in, so that checking can go on."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from ..errors import InputError
from ..plan.kinds import KINDS
from ..plan.model import DEFAULT_PROVIDER, UNREADABLE, AnswerRules, Budget, ChatBudget, Handoff, Plan, Stage, Tool, Use
from ..providers import runtime_on
from ..schema import refs
from ..schema.shorthand import BUILT_IN, Shorthand
from ..schema.types import BROKEN
from ..util import durations, limits
from ..util.diagnostics import Finding
from ..util.files import read_text
from ..util.jsondata import Json, KeyPath
from . import pasted
from .structure import Document


def build(document: Document, file: Path, report: Callable[[Finding], None]) -> Plan:
    return _Builder(document, file, report).plan()


def _given(data: Json, *keys: str) -> Json:
    return {key: data[key] for key in keys if data.get(key) is not None}


def _expressions(data: Json | None) -> dict[str, str]:
    return {name: text or UNREADABLE for name, text in (data or {}).items()}


def _merged(base: Json, over: Json) -> Json:
    both = {k: _merged(v, over[k]) for k, v in base.items() if isinstance(v, dict) and isinstance(over.get(k), dict)}
    return base | over | both


class _Builder:
    def __init__(self, document: Document, file: Path, report: Callable[[Finding], None]) -> None:
        self._document, self._data, self._file, self._report = document, document.data, file, report
        named = self._data.get("types") or {}
        for name in named:
            if name in BUILT_IN or not name.isidentifier():
                help = "a type's name is a word that is not a built-in type, such as `Order`"
                report(Finding("invalid-name", f"`{name}` cannot name a type", ("types", name), help, on_key=True))
        self._shorthand = Shorthand(named, report)

    def plan(self) -> Plan:
        data = self._data
        tools = {name: self._tool(tool or {}, ("tools", name)) for name, tool in (data.get("tools") or {}).items()}
        stages = data.get("stages") or {}
        if not tools and not stages and not data.get("types") and not self._document.diagnostics:
            self._report(Finding("missing-key", "the file has no `stages`", (), "`ptcc init` writes a starter"))
        # A file of tools may bind to the context or the input, which only the contract that includes it can declare.
        undeclared = {} if not stages and any(tool.bind for tool in tools.values()) else refs.record({})
        return Plan(
            name=data.get("name") or self._file.stem,
            description=data.get("description") or "",
            input=self._schema(data, (), "input", "input_schema") or undeclared,
            context=self._schema(data, (), "context") or undeclared,
            chat=self._chat(data.get("chat")),
            namespaces={
                name: UNREADABLE if text is None else text for name, text in (data.get("namespaces") or {}).items()
            },
            tools=tools,
            stages={name: self._stage(stage or {}, ("stages", name), tools) for name, stage in stages.items()},
        )

    def _schema(self, data: Json, path: KeyPath, short: str, raw: str | None = None) -> Json | None:
        if raw not in data:
            # The schema of `any` is empty, and must not pass for an absent one.
            return self._shorthand.schema(data[short], (*path, short)) or {"$comment": "any"} if short in data else None
        place = (*path, raw)
        if short in data:
            message = f"`{short}` and `{raw}` say the same thing in two ways"
            self._report(Finding("conflicting-keys", message, place, "keep one", on_key=True))
        if any(damaged[: len(place)] == place for damaged in self._document.damaged):
            return {BROKEN: True}
        if found := pasted.findings(data[raw], place):
            for finding in found:
                self._report(finding)
            return {BROKEN: True}
        return pasted.normalised(data[raw]) or {"$comment": "any"}

    def _seconds(self, data: Json, path: KeyPath, key: str) -> Json:
        value = data.get(key)
        return self._positive(durations.seconds(value) if isinstance(value, str) else value, path, key)

    def _positive(self, value: float | None, path: KeyPath, key: str) -> Json:
        if value == 0:
            self._report(Finding("invalid-value", f"`{key}` must be more than zero", (*path, key)))
        return {key: float(value)} if value else {}

    def _tool(self, data: Json, path: KeyPath) -> Tool:
        data = self._with_kind(data, path)
        unread = {BROKEN: True} if path in self._document.damaged else None
        parameters = self._schema(data, path, "args", "parameters") or unread or refs.record({})
        returns = self._schema(data, path, "returns", "output_schema") or unread
        return Tool(
            effect=data.get("effect") or "read",
            parameters=refs.record({})
            if "parameters" in data and not data["parameters"] and not unread
            else parameters,
            returns={"type": "array", "items": returns}
            if KINDS[data.get("kind") or "function"].returns_list
            else returns,
            bind=_expressions(data.get("bind")),
            description=(data.get("description") or "").strip(),
            **_given(
                data, "error_when", "idempotent", "repeatable", "kind", "options", "namespace", "defer", "upstream"
            ),
            **self._seconds(data, path, "timeout"),
            **self._positive(_per_second(data.get("rate")), path, "rate"),
        )

    def _with_kind(self, data: Json, path: KeyPath) -> Json:
        """A tool as if all that its kind implies had been written out."""
        kind, data = data.get("kind") or "function", dict(data)
        for keys, fixed in (
            (("args", "parameters"), KINDS[kind].args),
            (("returns", "output_schema"), KINDS[kind].returns),
        ):
            for key in data.keys() & keys if fixed else ():
                message = f"the API fixes the `{keys[0]}` of a `{kind}` tool"
                self._report(Finding("conflicting-keys", message, (*path, key), "remove it", on_key=True))
                del data[key]
            data |= {keys[0]: fixed} if fixed else {}
        if kind == "mcp":
            allowed = (data.get("options") or {}).get("allowed_tools")
            if data.keys() & {"args", "parameters", "upstream"}:
                only = allowed[0] if isinstance(allowed, list) and len(allowed) == 1 else path[-1]
                return data | {"upstream": data.get("upstream") or str(only)}
            names = {"enum": allowed} if isinstance(allowed, list) and allowed else {}
            data["parameters"] = refs.record({"name": {"type": "string", **names}, "arguments": {"type": "object"}})
        elif kind == "custom" and not data.keys() & {"args", "parameters"}:
            data["args"] = {"input": "string"}
        return data

    def _stage(self, data: Json, path: KeyPath, tools: dict[str, Tool]) -> Stage:
        unread = {BROKEN: True} if path in self._document.damaged else None
        uses = self._uses(data, path)
        provider = data.get("provider") or self._data.get("provider") or DEFAULT_PROVIDER
        return Stage(
            mode=data.get("mode") or "direct",
            goal=(data.get("goal") or "").strip(),
            model=data.get("model") or self._data.get("model"),
            provider=provider,
            runtime=data.get("runtime") or runtime_on(provider, self._data.get("runtime")),
            request=_merged(self._data.get("request") or {}, data.get("request") or {}),
            tools={
                name: self._use(rules or {}, (*path, "tools", name), tools.get(name)) for name, rules in uses.items()
            },
            budget=self._budget(data.get("budget") or {}, (*path, "budget")),
            output=self._schema(data, path, "output", "output_schema") or unread,
            computed=_expressions(data.get("computed")),
            let=_expressions(data.get("let")),
            ensure=_expressions(data.get("ensure")),
            unchecked=tuple(filter(None, data.get("unchecked") or ())),
            answer=_answer(data["answer"] or {}) if "answer" in data else None,
            answer_sources=_answer_sources(data.get("answer") or {}),
            handoff=tuple(_handoff(entry or {}) for entry in data.get("handoff") or ()),
            program=self._program(data.get("program"), (*path, "program")),
            **_given(data, "tool_search", "concurrency", "retries", "repairs", "on_failure"),
        )

    def _uses(self, data: Json, path: KeyPath) -> Json:
        uses = data.get("tools") or {}
        if isinstance(uses, dict):
            return uses
        places = self._document.places
        places |= {(*path, "tools", name): places[*path, "tools", index] for index, name in enumerate(uses)}
        return {name: {} for name in uses if name is not None}

    def _use(self, data: Json, path: KeyPath, tool: Tool | None) -> Use:
        tolerate: Any = data.get("tolerate") or 0
        percent = isinstance(tolerate, str)
        once = data["once_per"] if isinstance(data.get("once_per"), dict) else None
        return Use(
            approval=_approval(data.get("approval"), is_write=bool(tool and tool.effect == "write")),
            once_per=data.get("once_per") if once is None else once.get("key") or UNREADABLE,
            once_across_runs=bool(once and once.get("across")),
            once_for=self._seconds(once or {}, (*path, "once_per"), "for").get("for"),
            tolerate=0 if percent else tolerate,
            tolerate_percent=float(tolerate[:-1]) if percent else 0.0,
            tolerate_is_explicit=data.get("tolerate") is not None,
            **_given(data, "allow", "max_calls", "in_program"),
        )

    def _budget(self, data: Json, path: KeyPath) -> Budget:
        return Budget(
            **_given(data, "calls", "programs", "requests", "tokens"),
            **self._seconds(data, path, "time"),
            **self._cost(data, path),
        )

    def _cost(self, data: Json, path: KeyPath) -> Json:
        cost = data.get("cost")
        return self._positive(float(cost[1:]) if isinstance(cost, str) else cost, path, "cost")

    def _chat(self, data: Json | bool | None) -> ChatBudget | None:
        if not isinstance(data, dict):
            return ChatBudget() if data or ("chat",) in self._document.damaged else None
        budget = data.get("budget") or {}
        return ChatBudget(**_given(budget, "turns", "tokens"), **self._cost(budget, ("chat", "budget")))

    def _program(self, name: str | None, path: KeyPath) -> str | None:
        try:
            return None if name is None else read_text(self._file.parent / name, limits.CONTRACT_BYTES)
        except InputError as error:
            self._report(Finding("unreadable-file", str(error), path, "the path is relative to the contract"))
            return None


def _per_second(rate: str | None) -> float | None:
    """A rate such as `600/m` or `5/10s`."""
    if rate is None:
        return None
    count, period = (part.strip() for part in rate.split("/"))
    seconds = durations.seconds(period if period[0].isdigit() else f"1{period}")
    return float(count) / seconds if seconds else 0.0


def _listed(expressions: str | list[str | None] | None) -> tuple[str, ...]:
    return tuple(text or UNREADABLE for text in ([expressions] if isinstance(expressions, str) else expressions or ()))


def _answer(data: Json) -> AnswerRules | None:
    """None if it only names sources: that says how an answer is judged, and does not ask for one."""
    if data.keys() == {"sources"}:
        return None
    template = (data["template"] or UNREADABLE).rstrip() if "template" in data else None
    return AnswerRules(mention=_listed(data.get("mention")), ensure=_expressions(data.get("ensure")), template=template)


def _answer_sources(data: Json) -> tuple[str, ...] | Literal["any"] | None:
    if data.get("sources") is None:
        return None
    listed = _listed(data["sources"])
    return "any" if [text.strip() for text in listed] == ["any"] else listed


def _handoff(data: Json) -> Handoff:
    return Handoff(to=data.get("to") or UNREADABLE, when=data["when"] or UNREADABLE if "when" in data else None)


def _approval(written: str | None, *, is_write: bool) -> str:
    """The rules `true` and `false` mean `always` and `never`, and so get the same warnings and prompt."""
    text = (written or ("always" if is_write else "never")).strip()
    return {"true": "always", "True": "always", "false": "never", "False": "never"}.get(text, text)
