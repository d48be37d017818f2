"""What one stage remembers of its calls."""

from __future__ import annotations

from collections import deque
from functools import lru_cache

from msgspec.structs import replace

from ..expr.typed import POSITION
from ..plan.checked import CheckedStage
from .entries import LONG_AGO, Entry, Key
from .evidence import Evidence
from .freshness import Freshness, call_rules
from .history import StageHistory
from .state import RunState


class Ledger:
    """Owns the remembered reads, the stage's writes and the evidence.

    An attempt is one try at the stage's work: one program, or in a direct stage all that comes before or after a
    repair. An attempt may make the writes of earlier attempts again, and then gets their recorded outcomes.
    """

    def __init__(self, stage: CheckedStage, run: RunState, history: StageHistory) -> None:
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
        self.reads = history.reads
        """The outcome of each read since the last write."""
        self.retries: dict[Key, int] = {}
        self.inherited = [entry for entry in run.writes if entry.stage in run.failed_stages]
        """The writes of the failed stages that this one takes over from."""
        own = [entry for entry in run.writes if entry.stage == stage.name]
        done = [entry for entry in self.inherited if entry.outcome == "done" and entry.tool in stage.uses]
        self.writes = dict.fromkeys([*done, *(entry for entry in own if entry.row)])
        """The writes that the stage's rules count, in order. Denied ones are among them."""
        self._started = [*self.inherited, *own]
        self.freshness.writes = len(history.reads_before)
        self._reads_before = history.reads_before
        """For each write, the reads that came just before it."""
        self._by_position = _read_by_position(stage)
        self.begin_attempt("")

    def begin_attempt(self, program: str | None) -> None:
        """`program` is the code of a program that begins. Its evidence starts afresh, with only the writes in it."""
        self.list_earlier_writes()
        if program is None:
            # The model of a direct stage knows what it has written, so it means a repeat of a `repeatable` write.
            for entry in self._started:
                if entry.use.tool.spec.repeatable and entry.stage == self._run.stage:
                    self._earlier_writes.pop(entry.key, None)
            return
        self.evidence = Evidence(self._base, self._tools, self._in_call_rules, self._chat_tools)
        self.show_chat()
        for entry in self.writes:
            self.evidence.add_write(entry)
        self._saw_the_past = False
        self._paid_reads = {key for reads in self._reads_before.values() for key in reads}
        repeats_writes = self._by_position and any(tool in program for tool in self.tools_written_earlier)
        self._to_make_again = dict.fromkeys(w for w in self._reads_before if repeats_writes and w.outcome == "done")

    def list_earlier_writes(self) -> None:
        self._earlier_writes: dict[Key, deque[Entry]] = {}
        started = [entry for entry in dict.fromkeys(self._started) if entry.write_id]
        for entry in started:
            self._earlier_writes.setdefault(entry.key, deque()).append(entry)
        self.tools_written_earlier = {entry.tool for entry in started if entry.outcome != "failed"}

    def may_repeat_an_earlier_attempt(self, write: Entry) -> bool:
        """Whether this write could be one that an earlier attempt made, perhaps in other words."""
        if write.tool not in self.tools_written_earlier or write.once:
            return False
        # A program that has made each identical `repeatable` write again, and then makes one more, means one more.
        return write.key not in self._earlier_writes

    def take_paid_read(self, key: Key) -> bool:
        """Whether an earlier program made this read before a write. Making it once more costs no budget."""
        was_paid = key in self._paid_reads
        self._paid_reads.discard(key)
        return was_paid

    def remembered(self, key: Key) -> Entry | None:
        """The outcome that answers a read.

        Where rules tell "before" from "after" by a read's position, a corrected program that goes through the earlier
        writes again must see what was true before each of them.
        """
        if self._to_make_again and key[0] in self._by_position:
            before = self._reads_before[next(iter(self._to_make_again))].get(key)
            if before and before.outcome == "done":
                self._saw_the_past = True
                return before
        return self.reads.get(key)

    @property
    def saw_only_the_past(self) -> bool:
        """Whether the program was given reads from before a write that it has not made again."""
        return self._saw_the_past and bool(self._to_make_again)

    def show_chat(self) -> None:
        """Fill `chat.calls` with the other turns' calls and this turn's so far."""
        self.freshness.forget_checks()
        if self._chat_tools and self._run.earlier_turns:
            own = [each if each.stage == self._run.stage else _from_long_ago(each) for each in self._run.calls]
            self.evidence.show_chat([*self._run.earlier_turns.calls, *own])

    def take_earlier_write(self, key: Key) -> Entry | None:
        """The next such write of an earlier attempt that this attempt has not made again yet."""
        earlier = self._earlier_writes.get(key)
        if not earlier:
            return None
        self._to_make_again.pop(earlier[0], None)
        return earlier.popleft()

    def begin_read(self, entry: Entry) -> None:
        entry.read_at, entry.writes_before = self.freshness.now, self.freshness.writes

    def begin_write(self, entry: Entry) -> None:
        self._run.writes.add(entry, self._run.stage)
        self._started.append(entry)
        self.freshness.note_write(entry)
        self._reads_before[entry], self.reads = self.reads, {}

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


@lru_cache(maxsize=1024)
def _read_by_position(stage: CheckedStage) -> set[str]:
    """The tools of which a rule about the outcome takes an early call by its place, as in `calls.balance[0]`."""
    about_calls = {rule for use in stage.uses.values() for rule in call_rules(use)}
    nodes = (node for rule in stage.rules() if rule not in about_calls for node in rule.typed.nodes())
    early = (node for node in nodes if node.kind == "index" and _is_natural_number(node.children[1].value))
    return {read[1] for node in early for read in node.reads if read[0] == "calls" and read[2:] == (POSITION,)}


def _is_natural_number(value: object) -> bool:
    return isinstance(value, int) and value >= 0
