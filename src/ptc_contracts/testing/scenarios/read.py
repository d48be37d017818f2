"""Reading a scenario file. Every mistake that can be found is reported at once, at its place."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from ...compiler import source
from ...compiler.formats import Format
from ...compiler.structure import Document
from ...contract import Contract, load
from ...errors import ContractError, InputError, PtcError, UsageError
from ...harness.fixtures import OUTCOMES, Fixture
from ...schema import refs
from ...util import limits
from ...util.diagnostics import Diagnostic, Finding, listing, suggest
from ...util.files import read_json, read_text
from ...util.jsondata import Json, KeyPath
from ..simulator.script import Call, Move, Program, Refuse, Say, Search
from .scenario import ChatEntry, Scenario

T = TypeVar("T")
_ACTIONS = ("program", "call", "search", "say", "output", "refuse")


@cache
def _format() -> Format:
    return Format("scenario")


def _document(path: Path) -> Document:
    root = source.parse(str(path), read_text(path, limits.CONTRACT_BYTES))
    if root.kind == "mapping" and {"ptc", "stages"} <= {key.text for key, _ in root.pairs()}:
        help = "give a `*.scenario.yaml` file, which scripts the model; `ptcc init` writes an example"
        span = root.children[0].span
        raise ContractError([Diagnostic("invalid-value", "this is a contract, not a scenario", span, help)])
    return Document(root, _format())


def _contract_file(path: Path, data: Json) -> Path:
    if data.get("contract"):
        return Path(path.parent, data["contract"])
    here, above = path.with_name("stage.yaml"), Path(os.path.normpath(path.parent / "../stage.yaml"))
    return above if above.exists() and not here.exists() else here


def contract_of(path: Path) -> Path | None:
    with suppress(PtcError):
        file = _contract_file(path, _document(path).data)
        return file if file.exists() else None
    return None


def load_scenario(path: str | os.PathLike[str], load_contract: Callable[[Path], Contract] = load) -> Scenario:
    """Raises `ContractError` for mistakes in the scenario or its contract, and `InputError` if it cannot be read."""
    file = Path(path)
    document = _document(file)
    scenario = None if document.diagnostics else _ScenarioReader(file, document, load_contract).read()
    if scenario is None or document.diagnostics:
        raise ContractError(sorted(document.diagnostics, key=lambda each: each.span.start))
    return scenario


class _ScenarioReader:
    def __init__(self, file: Path, document: Document, load_contract: Callable[[Path], Contract]) -> None:
        self._file, self._document, self._data = file, document, document.data
        try:
            self._contract = load_contract(_contract_file(file, document.data))
        except InputError as error:
            help = "`contract` names it, relative to this file"
            if not self._data.get("contract"):
                help = "add `contract: FILE`, since the default is `stage.yaml`"
            self._note("unreadable-file", str(error), ("contract",), help)
            raise ContractError(document.diagnostics) from None
        try:
            self._contract = self._contract.using(self._data.get("provider"), self._data.get("runtime"))
        except UsageError as error:
            self._note("invalid-value", str(error), ("provider" if self._data.get("provider") else "runtime",))
        self._checked = self._contract.checked

    def read(self) -> Scenario:
        data, model = self._data, self._data.get("model") or {}
        if not self._checked.stages:
            self._note("invalid-value", "the contract has no stages, so there is nothing to run", ("contract",))
            model = {}
        script = self._script(model, ("model",), self._checked.plan.entry)
        chat = self._chat()
        for entry in chat:
            for stage, moves in entry.script.items():
                script.setdefault(stage, []).extend(moves)
        self._check_expect(data.get("expect") or {}, ("expect",))
        self._check_rows(data.get("approvals"), ("approvals",))
        return Scenario(
            name=str(self._file),
            description=data.get("description") or "",
            contract=self._contract,
            input=self._value("input"),
            context=self._value("context"),
            handlers=self._handlers(data.get("handlers")),
            fixtures={name: self._fixtures(name, rows) for name, rows in (data.get("tools") or {}).items()},
            approvals=data.get("approvals") or "wait",
            script=script,
            expect=data.get("expect") or {},
            chat=chat,
            mutate=data.get("mutate") is not False,
            locate=self._document.locate,
        )

    def _note(self, code: str, message: str, path: KeyPath, help: str | None = None, *, on_key: bool = False) -> None:
        self._document.diagnostics.append(self._document.locate(Finding(code, message, path, help, on_key)))

    def _beside(self, name: str, read: Callable[[Path], T], path: KeyPath) -> T | None:
        try:
            return read(self._file.parent / name)
        except InputError as error:
            self._note("unreadable-file", str(error), path, "the name is relative to the scenario's file")
            return None

    def _known(self, name: str, names: Collection[str], what: str, path: KeyPath) -> bool:
        if name not in names:
            help = suggest(name, names, f"{what}s")
            self._note(f"unknown-{what}", f"no {what} is named `{name}`", path, help, on_key=path[-1] == name)
        return name in names

    def _one_of(self, data: Json, keys: tuple[str, ...], path: KeyPath) -> str | None:
        given = [key for key in data if key in keys]
        if not given:
            self._note("missing-key", f"this needs one of {listing(keys)}", path)
        elif len(given) > 1:
            message = f"`{given[1]}` cannot stand with `{given[0]}`"
            self._note("conflicting-keys", message, (*path, given[1]), "start a new entry with `- `", on_key=True)
        return given[0] if len(given) == 1 else None

    def _value(self, key: str) -> Any:
        value, shape = self._data.get(key), self._checked.input if key == "input" else self._checked.context
        is_file = isinstance(value, str) and value.lower().endswith(".json")
        if is_file and (value := self._beside(str(value), read_json, (key,))) is None:
            return None
        if problem := shape.problem(shape.mapper.restore({} if value is None else value), key):
            help = f"give `{key}` here, or name a `.json` file; text that looks like a number needs quotes"
            self._note("invalid-value", f"the {key} does not fit the contract: {problem}", (key,), help)
        return value

    def _handlers(self, name: str | None) -> list[Any]:
        if name and (name.endswith(".py") or "/" in name):
            self._beside(name, read_text, ("handlers",))
            return [self._file.parent / name]
        return [name] if name else []

    def _is_tool(self, name: str, path: KeyPath) -> bool:
        """`server.tool` names a tool of an MCP server that the contract takes whole."""
        server = self._checked.tools.get(name.partition(".")[0])
        on_server = "." in name and server is not None and server.spec.kind == "mcp"
        return not on_server and self._known(name, self._checked.tools, "tool", path)

    def _check_row(self, name: str, row: Json, path: KeyPath) -> None:
        schema = self._checked.tools[name].args.schema
        declared = refs.declared(schema, schema)
        for argument in () if refs.is_open(schema, schema) else row.get("args") or ():
            if argument not in declared:
                message, help = f"`{name}` has no argument `{argument}`", suggest(argument, declared, "arguments")
                self._note("unknown-field", message, (*path, "args", argument), help, on_key=True)

    def _fixtures(self, name: str, rows: list[Json]) -> list[Fixture]:
        is_tool = self._is_tool(name, ("tools", name))
        for index, row in enumerate(rows):
            self._one_of(row, OUTCOMES, ("tools", name, index))
            if is_tool:
                self._check_row(name, row, ("tools", name, index))
        return [Fixture(**row) for row in rows]

    def _check_expect(self, expect: Json, path: KeyPath) -> None:
        for name in expect.get("stages") or ():
            self._known(name, self._checked.stages, "stage", (*path, "stages", name))
        for key in ("writes", "approvals"):
            self._check_rows(expect.get(key), (*path, key))

    def _check_rows(self, rows: object, path: KeyPath) -> None:
        for index, row in enumerate(rows if isinstance(rows, list) else ()):
            if self._is_tool(row["tool"], (*path, index, "tool")):
                self._check_row(row["tool"], row, (*path, index))

    def _refuse_keys(self, data: Json, keys: Iterable[str], path: KeyPath, where: str, help: str) -> None:
        for key in keys:
            if key in data:
                self._note("conflicting-keys", f"`{key}` cannot stand {where}", (*path, key), help, on_key=True)

    def _chat(self) -> list[ChatEntry]:
        data = self._data
        if not self._checked.plan.chat:
            help = "add `chat: true` to the contract, or script one run under `model`"
            self._refuse_keys(data, ["chat"], (), "in a scenario whose contract is no chat", help)
            return []
        if not data.get("chat"):
            message = "the contract is a chat, so the scenario needs the user's messages"
            self._note("missing-key", message, ("chat",), "write `chat: [{user: Hello., model: [{say: Hi.}]}]`")
            return []
        help = "move it into the entry of `chat` that it is about"
        self._refuse_keys(data, ["model"], (), "with `chat`", help)
        of_one_turn = [key for key in data.get("expect") or () if key not in ("writes", "approvals")]
        self._refuse_keys(data.get("expect") or {}, of_one_turn, ("expect",), "for a whole chat", help)
        entries: list[ChatEntry] = []
        for index, given in enumerate(data["chat"]):
            path, given = ("chat", index), given or {}
            self._check_expect(given.get("expect") or {}, (*path, "expect"))
            kind = self._one_of(given, ("user", "decision"), path)
            if entry := kind and (self._message if kind == "user" else self._decision)(given, path, entries):
                entries.append(entry)
        return entries

    def _message(self, given: Json, path: KeyPath, earlier: list[ChatEntry]) -> ChatEntry:
        self._refuse_keys(given, ["reason", "message"], path, "with `user`", "it belongs to a `decision`")
        if not (given["user"] or "").strip():
            self._note("invalid-value", "a message cannot be empty", (*path, "user"))
        return ChatEntry(
            message=sum(each.user is not None for each in earlier),
            user=given["user"] or "",
            script=self._script(given.get("model") or {}, (*path, "model"), self._checked.plan.entry),
            expect=given.get("expect") or {},
        )

    def _decision(self, given: Json, path: KeyPath, earlier: list[ChatEntry]) -> ChatEntry | None:
        statuses = {each.message: each.expect.get("status") for each in earlier}
        waiting = [number for number, status in statuses.items() if status == "awaiting_approval"]
        number = given["message"] - 1 if given.get("message") else next(iter(waiting), None)
        if number is None or number not in waiting:
            what = "no earlier message waits" if number is None else f"message {number + 1} does not wait"
            help = "give the message that pauses `expect: {status: awaiting_approval}`"
            self._note("invalid-value", f"{what} for an approval here", (*path, "decision"), help, on_key=True)
            return None
        self._check_rows(given["decision"], (*path, "decision"))
        stages = [stage for each in earlier if each.message == number for stage in each.script]
        paused = stages[-1] if stages else self._checked.plan.entry
        return ChatEntry(
            message=number,
            decision=given["decision"] or "wait",
            reason=given.get("reason"),
            script=self._script(given.get("model") or {}, (*path, "model"), paused),
            expect=given.get("expect") or {},
        )

    def _script(self, model: Json | list[Json], path: KeyPath, stage: str) -> dict[str, list[Move]]:
        """A list of moves is for `stage`."""
        if isinstance(model, list):
            return {stage: self._moves(model, path, stage)}
        return {name: self._moves(moves, (*path, name), name) for name, moves in model.items()}

    def _moves(self, moves: list[Json], path: KeyPath, stage: str) -> list[Move]:
        if not self._known(stage, self._checked.stages, "stage", path):
            return []
        return [each for index, move in enumerate(moves) if (each := self._move(move, (*path, index), stage))]

    def _move(self, move: Json, path: KeyPath, stage: str) -> Move | None:
        match action := self._one_of(move, _ACTIONS, path):
            case "program":
                return self._program(move["program"], (*path, "program"), stage)
            case "call":
                return self._calls(move["call"], (*path, "call"))
            case "search":
                return Search([move["search"]] if isinstance(move["search"], str) else move["search"])
            case "say" | "output":
                return Say(move[action], move.get("citations") or (), bool(move.get("cut_off")))
            case "refuse":
                return Refuse(move["refuse"])
        return None

    def _program(self, text: str, path: KeyPath, stage: str) -> Program:
        if not self._checked.stages[stage].is_program:
            message = f"the stage `{stage}` is direct, so its model cannot write a program"
            self._note("invalid-value", message, path, "use `call` and `output`", on_key=True)
        is_file = text.lower().endswith((".js", ".mjs")) and not any(mark in text for mark in "\n(;")
        return Program((self._beside(text, read_text, path) or "") if is_file else text)

    def _calls(self, given: Json | list[Json], path: KeyPath) -> list[Call]:
        """A tool that the contract lacks is let through, since a model may invent one."""
        pairs = [pair for each in (given if isinstance(given, list) else [given]) for pair in each.items()]
        if not pairs or any(not isinstance(args, dict | str | None) for _, args in pairs):
            self._note("invalid-value", "these are no calls", path, "write each as `tool_name: {argument: value}`")
        return [Call(tool, {} if args is None else args) for tool, args in pairs]
