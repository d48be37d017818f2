"""How the simulator refuses a request."""

from __future__ import annotations

from ..server import refusal

SCRIPT_ERROR = "simulator_script"


class Refusal(Exception):
    def __init__(self, message: str, param: str | None = None, code: str | None = None, status: int = 400) -> None:
        super().__init__(message)
        self.reply = refusal(message, code=code, param=param, status=status)


def script_error(problem: str) -> Refusal:
    """The real API would have answered, but the script cannot."""
    return Refusal(f"the simulator's script cannot go on: {problem}", code=SCRIPT_ERROR)


def missing(param: str) -> Refusal:
    return Refusal(f"Missing required parameter: '{param}'.", param, "missing_required_parameter")


def unknown(param: str) -> Refusal:
    return Refusal(f"Unknown parameter: '{param}'.", param, "unknown_parameter")


def invalid(param: str, why: str) -> Refusal:
    return Refusal(f"Invalid '{param}': {why}.", param, "invalid_value")
