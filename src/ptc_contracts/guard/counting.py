"""`once_per` and `max_calls`: the limits on a tool that count its other calls."""

from __future__ import annotations

import hashlib
from collections import Counter
from contextlib import suppress
from typing import Literal

from ..events import ClaimKey, SettleKey
from ..expr.identity import identity_text
from ..expr.rule import Rule
from ..expr.values import EvaluationError
from ..plan.checked import CheckedStage
from ..util.jsondata import canonical
from .calls import Refused
from .entries import Entry, OnceKey
from .history import StageHistory
from .ledger import Ledger
from .state import RunState


class CallCounter:
    """Owns one stage's counts, and the `once_per` keys that are in use."""

    def __init__(self, stage: CheckedStage, run: RunState, ledger: Ledger, history: StageHistory) -> None:
        self._stage, self._run, self._ledger = stage, run, ledger
        self._earlier_claims = history.claims
        """The keys that the stage held when it had to begin again. They stay held for calls that it makes again."""
        self._counts = history.calls + Counter(entry.tool for entry in ledger.inherited)
        self._holders: dict[OnceKey, Entry] = {}
        self._denied: set[OnceKey] = set()
        for entry in run.writes:
            if entry.outcome != "failed" and (once := self._key_here(entry)):
                self._holders[once] = entry
        for entry in run.denied.values():
            self.note_denial(entry)
        self._used_in_chat: dict[OnceKey, Entry] = {}
        self.count_chat()

    def count_chat(self) -> None:
        """Take in the keys of the chat's other turns."""
        self._used_in_chat = {}
        has_keys = any(use.once_per for use in self._stage.uses.values())
        for entry in self._run.earlier_turns.calls if self._run.earlier_turns and has_keys else ():
            if entry.denied:
                self.note_denial(entry)
            elif entry.use.tool.is_write and entry.outcome != "failed" and (once := self._key_here(entry)):
                self._used_in_chat[once] = entry

    def check_new_to_chat(self, write: Entry) -> None:
        """Raise `Refused` if another turn has made this write or used its key, or waits to."""
        if self._run.earlier_turns is None:
            return
        same = None if write.use.tool.spec.repeatable else self._run.earlier_turns.writes.get(write.key)
        once = self._key_here(write)
        if earlier := same or (once and self._used_in_chat.get(once)):
            what = "these arguments" if same else f"the same `{write.use.spec.once_per}`"
            state = "" if earlier.row else ", and that call is not settled yet"
            message = f"`{write.tool}` was already called with {what} in another turn of this chat{state}"
            raise Refused("duplicate-call", message, rule=None if same else "once_per")
        if self._run.earlier_turns.has_write_without_key(write.use):
            message = f"`{write.tool}` had other arguments earlier in this chat, so a repeat cannot be ruled out"
            raise Refused("duplicate-call", f"{message}; it needs a new chat", rule="once_per")

    def count(self, entry: Entry, *, is_retry: bool = False) -> None:
        """Count a call that is to run, or raise `Refused`. A retry of a failed read only takes its key again."""
        use, tool = entry.use, entry.key[0]
        once = self._key(use.once_per, entry) if use.once_per else None
        if once and (holder := self._holders.get(once)) and (use.tool.is_write or holder.key != entry.key):
            message = f"`{tool}` was already called with the same `{use.spec.once_per}`"
            raise Refused("duplicate-call", message, rule="once_per")
        most = use.spec.max_calls
        if most is not None and not is_retry:
            if self._counts[tool] >= most:
                raise Refused("budget-exceeded", f"`{tool}` has used its {most} calls", rule="max_calls")
            self._counts[tool] += 1
        if once:
            entry.once = once
            self._holders.setdefault(once, entry)

    def uncount(self, entry: Entry) -> None:
        self._counts[entry.tool] -= 1

    def follows_denial(self, entry: Entry) -> bool:
        """Whether a call with the same key was denied. A smaller amount must not slip under `approval`."""
        return entry.once in self._denied

    def note_denial(self, entry: Entry) -> None:
        if once := self._key_here(entry):
            self._denied.add(once)

    def claim(self, entry: Entry, call: str) -> None:
        """Ask the journal for a key that holds across runs. Each tenant's bound arguments make a key of its own."""
        rule, tool = entry.use.once_per, entry.use.tool
        assert rule is not None
        value = identity_text(rule.typed.type)(rule.value(self._ledger.evidence.scope_of_call(entry.args)))
        bound = identity_text(tool.args.type)({name: entry.args.get(name) for name in tool.bind})
        key = hashlib.sha256(canonical([tool.name, value, bound])).hexdigest()
        holder = self._holder(entry)
        self._earlier_claims.pop(holder, None)
        self.free_earlier_claims(key)
        entry.claim = ClaimKey(call, key, holder, entry.use.spec.once_for)
        self._run.decisions.append(entry.claim)

    def _holder(self, entry: Entry) -> str:
        return entry.name(self._run.id, "key")

    def free_earlier_claims(self, key: str | None = None) -> None:
        """Free the claims from before the stage began again: those on this key, or all of them."""
        for claim in [each for each in self._earlier_claims.values() if key in (None, each.key)]:
            self._run.decisions.append(SettleKey(claim.key, claim.holder, "unused"))
            del self._earlier_claims[claim.holder]

    def settle(self, entry: Entry, outcome: Literal["written", "denied", "unused"]) -> None:
        """Keep the call's key if it has written, and otherwise free it."""
        if outcome != "written" and (once := self._key_here(entry)) and self._holders.get(once) is entry:
            del self._holders[once]
        earlier_claim = self._earlier_claims.pop(self._holder(entry), None) if self._earlier_claims else None
        if claim := entry.claim or earlier_claim:
            self._run.decisions.append(SettleKey(claim.key, claim.holder, outcome))
            entry.claim = None

    def _key_here(self, entry: Entry) -> OnceKey | None:
        """The key that this stage's `once_per` gives a call, which may be an earlier stage's."""
        use = self._stage.uses.get(entry.tool)
        with suppress(Refused):
            return self._key(use.once_per, entry) if use and use.once_per else None
        return None

    def _key(self, rule: Rule, entry: Entry) -> OnceKey:
        try:
            return entry.tool, rule.key(rule.value(self._ledger.evidence.scope_of_call(entry.args)))
        except EvaluationError as error:
            message = f"`once_per` of `{entry.tool}`"
            raise Refused("call-not-allowed", message, rule.unevaluable(error), "once_per") from None
