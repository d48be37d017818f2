"""How the simulator refuses a request."""

from __future__ import annotations

from ..server import Reply, refusal

SCRIPT_ERROR = "simulator_script"
CANNOT_GO_ON = "the simulator's script cannot go on"


class RefusedRequest(Exception):
    def __init__(self, message: str, param: str | None = None, code: str | None = None, status: int = 400) -> None:
        super().__init__(message)
        self.param, self.code, self.status = param, code, status

    def reply(self, provider: str) -> Reply:
        return refusal(str(self), code=self.code, param=self.param, status=self.status, provider=provider)


def script_error(problem: str) -> RefusedRequest:
    """The real API would have answered, but the script cannot."""
    return RefusedRequest(f"{CANNOT_GO_ON}: {problem}", code=SCRIPT_ERROR)


def missing(param: str) -> RefusedRequest:
    return RefusedRequest(f"Missing required parameter: '{param}'.", param, "missing_required_parameter")


def unknown(param: str) -> RefusedRequest:
    return RefusedRequest(f"Unknown parameter: '{param}'.", param, "unknown_parameter")


def invalid(param: str, why: str) -> RefusedRequest:
    return RefusedRequest(f"Invalid '{param}': {why}.", param, "invalid_value")
