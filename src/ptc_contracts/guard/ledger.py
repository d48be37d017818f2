"""What one stage remembers of its calls."""

from __future__ import annotations

from collections import deque

from msgspec.structs import replace

from ..plan.checked import CheckedStage
from .entries import LONG_AGO, Entry, Key
from .evidence import Evidence
from .freshness import Freshness, call_rules
from .state import RunState


class Ledger:
    """Owns the remembered reads, the stage's writes and the evidence.

    An attempt is one try at the stage's work: one program, or in a direct stage all that comes before or after a
    send-back. An attempt may make the writes of earlier attempts again, and then gets their recorded outcomes.
    """

    def __init__(self, stage: CheckedStage, run: RunState, reads: dict[Key, Entry]) -> None:
        """`reads` are those that the stage made before it had to begin again."""
        self._run, self._tools = run, list(stage.uses)
        self._base = {"input": run.input, "context": run.context}
        self._base |= {f"stages.{name}": run.outputs[name] for name in stage.earlier}
        if run.turn and run.earlier_turns:
            messages = [*run.earlier_turns.messages, run.turn.message]
            self._base |= {"chat.message": run.turn.message, "chat.messages": messages}
        self._chat_tools = stage.contract.chat_tools
        names = {name for use in stage.uses.values() for rule in call_rules(use) for name in rule.typed.free}
        self._in_call_rules = {tool for tool in stage.uses if f"calls.{tool}" in names or f"errors.{tool}" in names}
        self.freshness = Freshness()
        self.reads = reads
        """The outcome of each read since the last write."""
        self.retries: dict[Key, int] = {}
        self.inherited = [entry for entry in run.writes if entry.stage in run.failed_stages]
        """The writes of the failed stages that this one takes over from."""
        own = [entry for entry in run.writes if entry.stage == stage.name]
        done = [entry for entry in self.inherited if entry.outcome == "done" and entry.tool in stage.uses]
        self.writes = dict.fromkeys([*done, *(entry for entry in own if entry.row)])
        """The writes that the stage's rules count, in order. Denied ones are among them."""
        self._started = [*self.inherited, *own]
        self.begin_attempt(forget_reads=True)

    def begin_attempt(self, *, forget_reads: bool) -> None:
        """With `forget_reads`, the evidence starts afresh. Writes stay in it: they have happened."""
        self._earlier_writes: dict[Key, deque[Entry]] = {}
        started = [entry for entry in dict.fromkeys(self._started) if entry.write_id]
        for entry in started:
            self._earlier_writes.setdefault(entry.key, deque()).append(entry)
        self.tools_written_earlier = {entry.tool for entry in started if entry.outcome != "failed"}
        if forget_reads:
            self.evidence = Evidence(self._base, self._tools, self._in_call_rules, self._chat_tools)
            self.show_chat()
            for entry in self.writes:
                self.evidence.add_write(entry)

    def show_chat(self) -> None:
        """Fill `chat.calls` with the other turns' calls and this turn's so far."""
        self.freshness.forget_checks()
        if self._chat_tools and self._run.earlier_turns:
            own = [each if each.stage == self._run.stage else _from_long_ago(each) for each in self._run.calls]
            self.evidence.show_chat([*self._run.earlier_turns.calls, *own])

    def take_earlier_write(self, key: Key) -> Entry | None:
        """The next such write of an earlier attempt that this attempt has not made again yet."""
        earlier = self._earlier_writes.get(key)
        return earlier.popleft() if earlier else None

    def begin_read(self, entry: Entry) -> None:
        entry.read_at, entry.writes_before = self.freshness.now, self.freshness.writes

    def begin_write(self, entry: Entry) -> None:
        self._run.writes.add(entry, self._run.stage)
        self._started.append(entry)
        self.freshness.note_write(entry)
        self.reads.clear()

    def enter(self, entry: Entry) -> None:
        """Add a call whose outcome the model is given."""
        self._run.note_call(entry)
        if entry.use.tool.is_write:
            self.writes[entry] = None
            self.evidence.add_write(entry)
        else:
            self.evidence.add_read(entry)
            self.freshness.note_read(entry)


def _from_long_ago(entry: Entry) -> Entry:
    return entry if entry.use.tool.is_write else replace(entry, read_at=LONG_AGO)
