"""Judging one call, and one result."""

from __future__ import annotations

from typing import Any

from ..events import ToolCall
from ..expr.indexes import Scope
from ..expr.rule import Reason
from ..expr.values import EvaluationError
from ..plan.checked import CheckedStage, CheckedUse
from ..util import jsondata, limits
from ..util.jsondata import Json, show
from .entries import Entry
from .ledger import Ledger
from .state import RunState

HOSTED_RUNTIME_HINT = "if the server ignores the hosted runtime, as llama.cpp does, set `runtime: local`"


class Refused(Exception):
    """A call that must not run, or a result that must not be used. The model reads only `public`."""

    def __init__(self, code: str, message: str, reason: Reason | None = None, rule: str | None = None) -> None:
        self.code, self.rule = code, rule
        self.full = f"{message}: {reason.full}" if reason and reason.full else message
        self.public = f"{message}: {reason.public}" if reason and reason.public else message


class CallJudge:
    """Holds one call or one result against the stage's schemas and rules. It keeps no state."""

    def __init__(self, stage: CheckedStage, run: RunState, ledger: Ledger) -> None:
        self._stage, self._run, self._ledger = stage, run, ledger

    def _scope(self, args: Json) -> Scope:
        return self._ledger.evidence.scope_of_call(args)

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
            reason = Reason(HOSTED_RUNTIME_HINT, "") if stage.is_program else None
            raise Refused("wrong-caller", f"`{tool.name}` may be called {how}", reason)
        if call.namespace != (tool.server or tool.spec.namespace):
            message = f"`{tool.name}` has the namespace {show(tool.spec.namespace)}, not {show(call.namespace)}"
            raise Refused("tool-not-allowed", message)
        return self.entry(use, call)

    def entry(self, use: CheckedUse, call: ToolCall) -> Entry:
        return Entry.of(use, self._arguments(use, call))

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
        if not problem and self._stage.is_program:
            problem = jsondata.unsafe_integer(args, text)
        if problem:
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
            message = f"`{entry.tool}` is allowed only if `{' '.join(allow.source.split())}`"
            raise Refused("call-not-allowed", message, reason, "allow")

    def needs_approval(self, entry: Entry) -> bool:
        approval = entry.use.approval
        try:
            return approval if isinstance(approval, bool) else approval.test(self._scope(entry.args))
        except EvaluationError:
            return True

    def fail(self, entry: Entry, code: str, message: str) -> None:
        """Enter a tool's own error. The model will read it, so it must not quote the context."""
        entry.fail(self._run.without_context(code), self._run.without_context(message))

    def settle(self, entry: Entry, value: Any) -> None:
        """Enter a handler's result, or raise `Refused` if it breaks the contract."""
        tool = entry.use.tool
        if tool.error_when:
            try:
                failed = tool.error_when.test({"result": value, "args": entry.args})
            except EvaluationError as error:
                raise invalid_result(tool.name, f"`error_when` cannot be evaluated: {error}") from None
            if failed:
                self.fail(entry, "tool-error", value if isinstance(value, str) else show(value, 1000))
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
