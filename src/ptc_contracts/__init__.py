"""Contracts for Programmatic Tool Calling. Each name is imported when it is first used, so that start-up is quick."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .contract import Contract, load
    from .errors import (
        ContractError,
        ContractViolation,
        InputError,
        JournalError,
        PtcError,
        RunBusy,
        ToolError,
        TransientError,
        UsageError,
    )
    from .integrations.mcp.server import McpServer
    from .integrations.openapi.server import OpenApi
    from .journal.base import Journal
    from .journal.locate import open_journal
    from .journal.memory import MemoryJournal
    from .loop.loop import Call, Loop
    from .loop.timeline import Update
    from .result import Approval, Decided, Failure, Result, StageResult, Usage, Violation, Write
    from .runner.api import aresume, arun, resume, run, stream
    from .runner.chat import Chat, chat
    from .runner.marks import read
    from .runner.stream import Stream
    from .util.diagnostics import Diagnostic
    from .watch.client import result_of, wrap
    from .watch.verification import verify

__version__ = "0.2.0"
__all__ = [
    "Approval",
    "Call",
    "Chat",
    "Contract",
    "ContractError",
    "ContractViolation",
    "Decided",
    "Diagnostic",
    "Failure",
    "InputError",
    "Journal",
    "JournalError",
    "Loop",
    "McpServer",
    "MemoryJournal",
    "OpenApi",
    "PtcError",
    "Result",
    "RunBusy",
    "StageResult",
    "Stream",
    "ToolError",
    "TransientError",
    "Update",
    "Usage",
    "UsageError",
    "Violation",
    "Write",
    "aresume",
    "arun",
    "chat",
    "load",
    "open_journal",
    "read",
    "result_of",
    "resume",
    "run",
    "stream",
    "verify",
    "wrap",
]
_HOMES = {
    "contract": "Contract load",
    "util.diagnostics": "Diagnostic",
    "errors": "ContractError ContractViolation InputError JournalError PtcError RunBusy "
    "ToolError TransientError UsageError",
    "integrations.mcp.server": "McpServer",
    "integrations.openapi.server": "OpenApi",
    "journal.base": "Journal",
    "journal.locate": "open_journal",
    "journal.memory": "MemoryJournal",
    "loop.loop": "Call Loop",
    "watch.client": "result_of wrap",
    "watch.verification": "verify",
    "result": "Approval Decided Failure Result StageResult Usage Violation Write",
    "runner.chat": "Chat chat",
    "runner.api": "aresume arun resume run stream",
    "runner.stream": "Stream",
    "runner.marks": "read",
    "loop.timeline": "Update",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        for module, names in _HOMES.items():
            if name in names.split():
                return globals().setdefault(name, getattr(import_module(f".{module}", __name__), name))
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
