"""Judging one call, and one result."""

from __future__ import annotations

from collections import Counter
from contextlib import suppress
from typing import Any

from ..events import ToolCall
from ..expr.rule import Reason, Rule
from ..expr.values import EvaluationError
from ..plan.checked import CheckedStage, CheckedUse
from ..util import jsondata, limits
from ..util.jsondata import Json, show
from .ledger import Entry, Key, Ledger
from .state import RunState


class Refused(Exception):
    """A call that must not run, or a result that must not be used. The model reads only `public`."""

    def __init__(self, code: str, message: str, reason: Reason | None = None, rule: str | None = None) -> None:
        self.code, self.rule = code, rule
        self.full = f"{message}: {reason.full}" if reason and reason.full else message
        self.public = f"{message}: {reason.public}" if reason and reason.public else message


class CallJudge:
    def __init__(self, stage: CheckedStage, run: RunState, ledger: Ledger) -> None:
        self._stage, self._scope = stage, ledger.scope_of_call
        self._counts: Counter[str] = Counter()
        self._once: dict[tuple[str, Any], Key] = {}
        for entry in run.writes.values():  # A fallback must not redo, with other arguments, what was already written.
            use = stage.uses.get(entry.key[0])
            if use and use.once_per and entry.outcome != "failed":
                with suppress(Refused):
                    self._once[self._once_key(use.once_per, entry)] = entry.key

    def read(self, call: ToolCall) -> Entry:
        """The call as its handler would take it, if the stage offers the tool to this caller."""
        stage = self._stage
        use = stage.use_of(call)
        if use is None or (use.tool.is_hosted and use.tool.spec.runs_unasked):
            kind = "" if call.kind in ("function", call.tool) else f"`{call.kind}` "
            raise Refused("tool-not-allowed", f"this stage has no {kind}tool {show(call.tool)}")
        tool = use.tool
        if (call.program is not None) != stage.is_program:
            how = "only from a program" if stage.is_program else "only directly, not from a program"
            raise Refused("wrong-caller", f"`{tool.name}` may be called {how}")
        if call.namespace != (tool.server or tool.spec.namespace):
            message = f"`{tool.name}` has the namespace {show(tool.spec.namespace)}, not {show(call.namespace)}"
            raise Refused("tool-not-allowed", message)
        return self.entry(use, call)

    def entry(self, use: CheckedUse, call: ToolCall) -> Entry:
        args = self._arguments(use, call)
        same = args["commands"] if call.kind == "shell" else args  # Other limits do not make it another command.
        return Entry(use, (use.tool.name, jsondata.canonical(same)), args)

    def _arguments(self, use: CheckedUse, call: ToolCall) -> Json:
        tool, text = use.tool, call.arguments
        try:
            args: Json = tool.arguments_from(call)
        except ValueError as error:
            raise Refused("invalid-arguments", f"the arguments of `{tool.name}` are not JSON: {error}") from None
        if type(args) is not dict:
            problem: str | None = "they are not an object"
        elif tool.bind and not args.keys().isdisjoint(tool.bind):
            problem = f"`{min(args.keys() & tool.bind)}` is not an argument that may be sent"
        else:
            problem = tool.offered.problem(args, "args")
        if problem := problem or (self._stage.is_program and jsondata.unsafe_integer(args, text)) or None:
            raise Refused("invalid-arguments", f"the arguments of `{tool.name}` are invalid: {problem}")
        return self._bound(use, args) if tool.bind else args

    def _bound(self, use: CheckedUse, args: Json) -> Json:
        tool = use.tool
        try:
            bound = {name: jsondata.plain(rule.value(self._scope(args))) for name, rule in tool.bind.items()}
            whole: Json = args | tool.args.mapper.restore(bound)
            problem = tool.args.problem(whole, "args")
        except (EvaluationError, ValueError) as error:
            problem = str(error)
        if problem:
            raise Refused(
                "invalid-arguments", f"the host's arguments for `{tool.name}` are invalid", Reason(problem, "")
            )
        return whole

    def check_allowed(self, entry: Entry) -> None:
        allow = entry.use.allow
        if allow and (reason := allow.objection(self._scope(entry.args))):
            message = f"`{entry.key[0]}` is allowed only if `{' '.join(allow.source.split())}`"
            raise Refused("call-not-allowed", message, reason, "allow")

    def count(self, entry: Entry) -> None:
        """Hold a call that would really run against `once_per` and `max_calls`, and count it."""
        use, tool = entry.use, entry.key[0]
        once = self._once_key(use.once_per, entry) if use.once_per else None
        if use.once_per and once and self._once.get(once, entry.key) != entry.key:
            message = f"`{tool}` was already called with the same `{use.once_per.source}` and other arguments"
            raise Refused("duplicate-call", message, rule="once_per")
        most = use.spec.max_calls
        if most is not None:
            if self._counts[tool] >= most:
                raise Refused("budget-exceeded", f"`{tool}` has used its {most} calls", rule="max_calls")
            self._counts[tool] += 1
        if once:
            self._once[once] = entry.key

    def uncount(self, entry: Entry) -> None:
        self._counts[entry.key[0]] -= 1

    def _once_key(self, rule: Rule, entry: Entry) -> tuple[str, Any]:
        tool = entry.key[0]
        try:
            return tool, rule.key(rule.value(self._scope(entry.args)))
        except EvaluationError as error:
            raise Refused("call-not-allowed", f"`once_per` of `{tool}`", rule.unevaluable(error), "once_per") from None

    def needs_approval(self, entry: Entry) -> bool:
        approval = entry.use.approval
        try:
            return approval if isinstance(approval, bool) else approval.test(self._scope(entry.args))
        except EvaluationError:
            return True

    def settle(self, entry: Entry, value: Any) -> None:
        """Enter a handler's result, or raise `Refused` if it breaks the contract."""
        tool = entry.use.tool
        if tool.error_when:
            try:
                failed = tool.error_when.test({"result": value, "args": entry.args})
            except EvaluationError as error:
                raise invalid_result(tool.name, f"`error_when` cannot be evaluated: {error}") from None
            if failed:
                entry.fail("tool-error", value if isinstance(value, str) else show(value, 1000))
                return
        if tool.returns and (problem := tool.returns.problem(value, "result")):
            raise invalid_result(tool.name, problem)
        if isinstance(value, dict) and len(value) == 1 and "tool_error" in value:
            raise invalid_result(tool.name, "only the guard may send `tool_error`; raise `ToolError` instead")
        if self._stage.is_program and tool.returns and tool.spec.kind == "function":
            reply = jsondata.dumps(tool.returns.for_program(value))
            if problem := jsondata.unsafe_integer(value, reply):
                raise invalid_result(tool.name, problem)
        else:
            reply = jsondata.as_text(value)
        if len(reply) > limits.RESULT_CHARACTERS:
            raise invalid_result(tool.name, f"it is longer than the limit of {limits.RESULT_CHARACTERS:,} characters")
        entry.succeed(value, reply)


def invalid_result(tool: str, problem: str) -> Refused:
    return Refused("invalid-result", f"`{tool}` gave an invalid result", Reason(problem, ""))
