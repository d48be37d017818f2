"""Contracts for Programmatic Tool Calling. Each name is imported when it is first used, so that start-up is quick."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .contract import Contract, load
    from .diagnostics import Diagnostic
    from .errors import (
        ContractError,
        ContractViolation,
        InputError,
        PtcError,
        ToolError,
        TransientError,
        UsageError,
    )
    from .loop import Call, Loop
    from .result import Approval, Failure, Result, StageResult, Usage, Violation, Write
    from .verification import verify

__version__ = "0.1.0"
__all__ = [
    "Approval",
    "Call",
    "Contract",
    "ContractError",
    "ContractViolation",
    "Diagnostic",
    "Failure",
    "InputError",
    "Loop",
    "PtcError",
    "Result",
    "StageResult",
    "ToolError",
    "TransientError",
    "Usage",
    "UsageError",
    "Violation",
    "Write",
    "load",
    "verify",
]
_MODULES = ("errors", "result", "diagnostics", "loop", "contract", "verification")
"""Cheapest first."""

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        for module in _MODULES if name in __all__ else ():
            if found := getattr(import_module(f".{module}", __name__), name, None):
                globals()[name] = found
                return found
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
