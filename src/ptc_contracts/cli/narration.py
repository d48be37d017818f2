"""A scenario's run, told for a terminal. Tokens and cost are left out, since the simulator only estimates them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from itertools import groupby

from .. import events
from ..loop.steps import Step
from ..testing.scenarios.run import Outcome
from ..util.diagnostics import plural
from ..util.display import entry
from ..util.jsondata import show
from .render import MOST_VIOLATIONS, output_block, own_failure


def story(outcome: Outcome, *, whole_output: bool = False) -> str:
    result = outcome.result
    lines = [] if whole_output else [entry(outcome.scenario.description.strip())]
    told = (each for step in outcome.steps for each in _told(step))
    for are_reads, group in groupby(told, lambda each: isinstance(each, events.Execute)):
        if are_reads:
            counts = Counter(each.tool for each in group if isinstance(each, events.Execute))
            lines += [f"  {plural(count, 'call')} to {tool}" for tool, count in counts.items()]
        else:
            lines += (entry(str(each)) for each in group)
    if whole_output and result.output is not None:  # In place of the answer, which here is only the output read out.
        lines[-1] = output_block(result.output)
    refused = [index for index, line in enumerate(lines) if line.startswith("  caught")]
    hidden = set(refused[MOST_VIOLATIONS:])
    lines = [line for index, line in enumerate(lines) if line and index not in hidden]
    if hidden:
        lines.append(f"  … and {len(hidden)} more violations; --json lists them all")
    if failure := own_failure(result):
        lines.append(entry(f"  the program could not finish: {failure.reason}"))
    lines.append(f"{result.status}: {plural(result.usage.requests, 'request')}, {plural(result.usage.calls, 'call')}")
    return "\n".join(lines)


def _told(step: Step) -> Iterator[str | events.Execute]:
    match step.event:
        case events.StageEntered(stage=stage, route=route):
            yield f"stage {stage}" + ("" if route == "model" else ", with its pinned program")
        case events.ApprovalAnswered(granted=granted, by=by):
            yield f"  {'approved' if granted else 'denied'} by {by}"
        case events.CallFailed(message=message, detail=detail):
            yield f"  a call failed: {detail or message}"
        case events.ProgramAdvanced(output=events.ProgramOutput(text=text)):
            yield f"  the program emits {_short(text)}"
        case events.ModelResponded(items=items):
            yield from filter(None, map(_said, items))
    for decision in step.decisions:
        yield from _decided(decision)


def _said(item: events.Item) -> str | None:
    match item:
        case events.ProgramCode(code=code):
            return _writes_program(code)
        case events.ProgramOutput(text=text, complete=True):
            return f"  the program emits {_short(text)}"
        case events.ToolSearch(query=query):
            return f"  the model searches for tools: {_short(query)}"
        case events.HostedCall(call=call):
            return f"  hosted call: {call.tool} {_short(call.arguments)}"
    return None


def _decided(decision: events.Decision) -> Iterator[str | events.Execute]:
    match decision:
        case events.Execute(idempotency_key=key, tool=tool, args=args):
            yield f"  write: {tool} {show(args)}" if key else decision
        case events.ReportViolation(violation=violation):
            yield f"  caught, {violation.code}: {violation.message}"
        case events.AskModel(feedback=str(), answer_only=False):
            yield "  the model is told what went wrong"
        case events.RunProgram(code=str(code)):
            yield _writes_program(code)
        case events.Unpin():
            yield "  the model takes over"
        case events.Accept(rules=rules, next=following):
            held = f": {plural(len(rules), 'rule')} held" if rules else ""
            yield f"  accepted{held}" + (f"; handoff to {following}" if following else "")
        case events.AskApproval(approval=approval):
            yield f"  needs approval: {approval.tool} {show(approval.args)}"
        case events.EndStage(result=passed) if passed:
            yield f"  answer: {_short(passed.answer)}" if passed.answer else f"  output: {show(passed.output)}"


def _writes_program(code: str) -> str:
    return f"  the model writes a program of {plural(len(code.strip().splitlines()), 'line')}"


def _short(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= 200 else f"{line[:200]}…"
