"""The programs of one stage: which are running, where, and which one's output counts."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from ..events import PIN, TEXT_PROGRAM, Answer, Item, ProgramCode, ProgramOutput, ToolCall, ToolSearch
from ..plan.model import RUN_PROGRAM
from ..result import Route
from ..util import jsondata
from ..util.jsondata import show
from ..util.programs import program_in
from .calls import Refused
from .records import StageRecords


class Programs:
    """A pin and a program of the local runtime both run in our sandbox. A pin's code is just known in advance."""

    def __init__(self, records: StageRecords) -> None:
        self._records, self._run = records, records.run
        self._ids: set[str] = set()
        """The ids of all the calls and programs that the model has sent."""
        self._open: set[str] = set()
        self.current: ProgramCode | None = None
        """The latest program. Only its output counts."""
        self.in_sandbox = False
        self._batches_left = 0
        self.why_unpinned: str | None = None

    @property
    def live(self) -> str | None:
        """The id of the current program, while it runs."""
        return self.current.id if self.current and self.current.id in self._open else None

    @property
    def is_pin(self) -> bool:
        return self.in_sandbox and self.current is not None and self.current.id == PIN

    @property
    def route(self) -> Route:
        return "pinned" if self.is_pin else "local" if self.in_sandbox else self._records.stage.spec.mode

    def check_ids(self, item: Item) -> None:
        """Follow the programs that the provider runs. A reused id, or a call from no running program, ends the run."""
        if isinstance(item, (ToolCall, ProgramCode, ToolSearch)) and item.id is not None:
            if not item.id or item.id in self._ids:
                raise self._run.breach("protocol-error", f"the id {show(item.id)} is empty or is used twice")
            self._ids.add(item.id)
        if isinstance(item, ProgramCode):
            self._records.meter.spend_program()
            self._open.add(item.id)
        elif isinstance(item, (ToolCall, ProgramOutput)) and item.program is not None:
            if item.program not in self._open:
                what = "a call" if isinstance(item, ToolCall) else "an output"
                message = f"{what} comes from the program {show(item.program)}, which is not running"
                raise self._run.breach("protocol-error", message)
            if isinstance(item, ProgramOutput):
                self._open.remove(item.program)

    def begin(self, program: ProgramCode, *, in_sandbox: bool) -> None:
        self.current, self.in_sandbox = program, in_sandbox
        self._open.add(program.id)
        self._records.ledger.begin_attempt(program.code)
        # A batch in the sandbox costs no request, and a remembered read no call, so no budget would end a loop.
        budget = self._records.stage.spec.budget
        self._batches_left = budget.calls + budget.requests

    def stopped(self, output: ProgramOutput | None) -> ProgramOutput | None:
        """The program in the sandbox waits for a batch, or has ended. Give its output if it is over."""
        assert self.current is not None
        self._batches_left -= 1
        if output is None and self._batches_left < 0:
            output = ProgramOutput(self.current.id, "it repeats its calls without end", False)
        if output:
            self._open.remove(self.current.id)
        return output

    def sent_locally(
        self, calls: Sequence[ToolCall | ToolSearch]
    ) -> tuple[ProgramCode | None, list[tuple[str, Refused]]]:
        """The program in a response's first good call to `run_program`, and why each other call is refused."""
        program, refused = None, []
        for call in calls:
            try:
                if not isinstance(call, ToolCall) or call.tool != RUN_PROGRAM:
                    raise Refused(
                        "wrong-caller", f"tools may be called only from a program; send one to `{RUN_PROGRAM}`"
                    )
                if program:
                    raise Refused("protocol-error", "only the first program of a response runs")
                program = _program_of(call)
            except Refused as why:
                refused.append((call.id or "", why))
        return program, refused

    def written_as_text(self, messages: Sequence[Answer]) -> ProgramCode | None:
        """Weak models write their program in a fenced block, and call no tool."""
        code = program_in("\n\n".join(message.text for message in messages))
        return ProgramCode(f"{TEXT_PROGRAM}{self._records.meter.spent.programs + 1}", code) if code else None

    def in_namespaces(self, calls: list[ToolCall]) -> list[ToolCall]:
        """A program in the sandbox calls a tool by its name alone."""
        plan = self._records.stage.contract.plan
        if not plan.namespaces:
            return calls
        return [replace(c, namespace=plan.tools[c.tool].namespace) if c.tool in plan.tools else c for c in calls]


def _program_of(call: ToolCall) -> ProgramCode:
    """The program that a call to `run_program` holds. Raises `Refused`."""
    match jsondata.parsed(call.arguments):
        case {"code": str(code)}:
            return ProgramCode(call.id, code)
    raise Refused("invalid-arguments", f'`{RUN_PROGRAM}` takes a JSON object with one string, as in {{"code": "…"}}')
