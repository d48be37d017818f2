"""`ptcc resume`."""

from __future__ import annotations

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import Any

from ..errors import UsageError
from ..runner.api import resume
from ..util.files import read_json
from . import hosting


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("run_id", metavar="RUN_ID", help="the run; `ptcc show` lists them")
    parser.add_argument("--approve", action="append", default=[], metavar="ID", help="grant an approval")
    parser.add_argument("--deny", action="append", default=[], metavar="ID", help="deny an approval")
    parser.add_argument("--reason", metavar="TEXT", help="with --deny: why, which the model is told")
    parser.add_argument(
        "--resolve",
        action="append",
        default=[],
        type=_resolution,
        metavar="ID=OUTCOME",
        help="settle a write whose outcome is unknown: done, done:RESULT.json, failed or retry",
    )
    parser.add_argument("--by", metavar="NAME", help="who decided, for the journal (default: the current user)")
    hosting.configure(parser)


def _resolution(text: str) -> tuple[str, Any]:
    write, _, outcome = text.partition("=")
    if outcome.startswith("done:"):
        return write, ("done", read_json(Path(outcome.removeprefix("done:"))))
    if outcome not in ("done", "failed", "retry"):
        raise ArgumentTypeError("write ID=done, ID=done:RESULT.json, ID=failed (it did not happen) or ID=retry")
    return write, outcome


def main(options: Namespace) -> int:
    if options.reason is not None and not options.deny:
        raise UsageError("--reason says why a call is denied, so it needs --deny ID")
    answers = {"approved": options.approve, "denied": options.deny, "resolved": dict(options.resolve)}
    answers |= {"by": options.by, "reason": options.reason}
    return hosting.host(options, options.run_id, lambda host: resume(options.run_id, **answers, **host))
