"""`ptc.chat`: one contract across a whole conversation. Each message starts a run at the first stage."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any, Unpack

from msgspec.structs import replace

from ..contract import Contract, start_event
from ..errors import InputError, UsageError
from ..events import ChatTurn
from ..journal.base import Journal, NoSuchRun, checked_id
from ..journal.locate import JournalSource, opened
from ..journal.memory import MemoryJournal
from ..result import Approval, Result
from ..util import jsondata, limits
from ..util.keywords import check_keywords
from .api import ModelOptions, prepared
from .blocking import block_on
from .chatlog import ChatLog, check_opened_with, taking_turn
from .drive import check_host
from .holding import holding, in_journal_thread
from .recorder import Recorder, header_of
from .stream import Stream, host_of


class ChatOptions(ModelOptions, total=False):
    input: Any


class Chat:
    """A handle on a chat that lives in a journal. Any number of them, in any processes, may name the same chat."""

    def __init__(self, contract: Contract, chat_id: str, options: ChatOptions) -> None:
        check_keywords(options, ChatOptions.__optional_keys__)
        self._contract, self._setup = prepared(contract, options)
        if not self._contract.checked.plan.chat:
            raise UsageError(f"the contract `{contract.name}` is no chat; add `chat: true` to it, or use `ptc.run`")
        self.id = checked_id(chat_id)
        self.journal: JournalSource = options.get("journal") or MemoryJournal()
        self._options: ChatOptions = {**options, "journal": self.journal}
        self._context = start_event(None, options.get("context")).context
        with opened(self.journal) as journal, suppress(NoSuchRun):
            check_opened_with(*journal.first_step(self.id), self._contract.name, self._context)

    def check(self) -> None:
        """Raise what would keep a turn from starting: a wrong `input` or `context`, or a missing handler or key."""
        start = start_event(self._options.get("input"), self._context, None, self._contract.path)
        first_turn = replace(start, chat=ChatTurn(self.id, "", 0))
        loop = Recorder.begin(MemoryJournal(), self._contract, self._setup, first_turn).loop
        block_on(lambda: check_host(loop, host_of(self._options)))

    def send(self, text: str) -> Result:
        """Take one turn. If another turn is being driven, this waits for it."""
        return block_on(self._turn(text, self._options).finish)

    async def asend(self, text: str) -> Result:
        return await self._turn(text, self._options).finish()

    def stream(self, text: str) -> Stream:
        """Take one turn and follow its progress, as `ptc.stream` does."""
        return self._turn(text, {"transport": "stream", **self._options})

    def history(self) -> list[tuple[str, str]]:
        """The user's messages and the delivered answers so far, each with its role: `user` or `assistant`."""
        with self._log() as log:
            pairs = [(("user", each.message), ("assistant", each.answer)) for each in log.records]
        return [(role, text) for pair in pairs for role, text in pair if text is not None]

    def waiting(self) -> list[str]:
        """The ids of the turns that `ptc.resume` can take further: after an approval, an API error or a crash."""
        with self._log() as log:
            return [each.run_id for each in log.waiting()]

    def approvals(self) -> dict[str, list[Approval]]:
        """The calls that wait for a person, by the id of their turn."""
        with self._log() as log:
            found = {each.run_id: log.approvals(each.run_id) for each in log.waiting()}
        return {run_id: approvals for run_id, approvals in found.items() if approvals}

    @contextmanager
    def _log(self) -> Iterator[ChatLog]:
        with opened(self.journal) as journal:
            log = ChatLog(journal, self.id).refresh()
            log.check_same(self._contract.name, self._context)
            yield log

    def _turn(self, text: str, options: ChatOptions) -> Stream:
        message = _checked_message(text)
        start = start_event(options.get("input"), self._context, None, self._contract.path)

        def begin(journal: Journal, log: ChatLog) -> Recorder:
            log.check_same(self._contract.name, self._context)
            turn = ChatTurn(self.id, message, len(log.records))
            recorder = Recorder.begin(journal, self._contract, self._setup, replace(start, chat=turn), log.records)
            log.create(header_of(self._contract, self._setup), self._context)
            log.mark_running(start.run_id)
            return recorder

        @asynccontextmanager
        async def hold(source: JournalSource) -> AsyncIterator[Recorder]:
            async with (
                holding(source, start.run_id, lambda journal: journal, create=True) as journal,
                taking_turn(journal, self.id) as log,
            ):
                yield await in_journal_thread(journal, lambda: begin(journal, log))

        return Stream(start.run_id, options, hold)


def chat(contract: Contract, chat_id: str, **options: Unpack[ChatOptions]) -> Chat:
    """Open the chat with this id, or begin it. The options are those of a run, with `input` among them."""
    return Chat(contract, chat_id, options)


def _checked_message(text: object) -> str:
    if not isinstance(text, str) or not text.strip():
        raise InputError(f"a chat's message must be text that is not empty, not {text!r:.60}")
    if len(text) > limits.RESULT_CHARACTERS:
        raise InputError(f"the message is longer than the limit of {limits.RESULT_CHARACTERS:,} characters")
    return jsondata.well_formed(text)
