"""`ptcc chat`. Each line of the standard input is a message, and the standard output holds what came of it."""

from __future__ import annotations

import io
import re
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from functools import partial

from ..contract import load, new_run_id
from ..errors import InputError
from ..result import Result
from ..runner.api import resume
from ..runner.blocking import block_on
from ..runner.chat import Chat, chat
from ..util import jsondata
from ..util.diagnostics import plural
from ..util.display import entries, entry, safe_json
from . import hosting
from . import options as shared
from .render import EXITS, delivered, print_diagnostics, written

_RESUME = "/resume"
_HOW_TO_TYPE = f"type a message, {_RESUME} to take up the turns that wait, or Ctrl-D to leave"
_MOST_RECALLED = 10
_SPEAKERS = {"user": "you", "assistant": "answer"}


def configure(parser: ArgumentParser) -> None:
    shared.add_contract(parser)
    shared.add_data(parser)
    hosting.add_model(parser)
    parser.add_argument("--chat-id", metavar="ID", help="go on with this chat, or begin one with this id")
    hosting.configure(parser)


def main(options: Namespace) -> int:
    contract, host = load(options.file), hosting.CommandHost(options)
    print_diagnostics(contract.warnings, sys.stderr)
    chat_id = new_run_id().replace("run", "chat", 1) if options.chat_id is None else options.chat_id
    talk = chat(contract, chat_id, **hosting.model(options), **shared.data(options), **host.settings)
    is_typed = sys.stdin is not None and sys.stdin.isatty()
    if is_typed:  # A person should not type a message only to learn that the command was wrong.
        talk.check()
    _introduce(talk, is_typed)
    status = 0
    for message in _messages(is_typed):
        if is_typed and message == _RESUME:
            results = _resume_waiting(talk, host)
        elif is_typed and re.fullmatch("/[a-z]+", message):  # Such as /help or /quit, which are not for the model.
            print(_HOW_TO_TYPE, file=sys.stderr)
            continue
        else:
            turn = talk.stream(message)
            results = iter([host.drive(turn.run_id, partial(block_on, turn.finish))])
        for result in results:
            _report(result, host, as_json=options.json)
            status = EXITS[result.status]
    return status


def _introduce(talk: Chat, is_typed: bool) -> None:
    lines = [f"chat: {talk.id}   (--chat-id goes on with it later)"]
    if is_typed:
        lines += [f"{_SPEAKERS[role]}: {text}" for role, text in talk.history()[-_MOST_RECALLED:]]
        if waiting := talk.waiting():
            lines.append(f"waiting for an approval or a resume: {plural(len(waiting), 'turn')}")
        lines.append(_HOW_TO_TYPE)
    print(entries(lines), file=sys.stderr)


def _messages(is_typed: bool) -> Iterator[str]:
    if isinstance(sys.stdin, io.TextIOWrapper) and not is_typed:
        sys.stdin.reconfigure(encoding="utf-8-sig")
    while sys.stdin is not None:
        if is_typed:
            print("you: ", end="", file=sys.stderr, flush=True)
        try:
            line = sys.stdin.readline()
        except UnicodeError:
            raise InputError("the standard input is not UTF-8 text; save the messages as UTF-8") from None
        if not line:
            break
        if line.strip():
            yield line.strip()
    if is_typed:
        print(file=sys.stderr)


def _resume_waiting(talk: Chat, host: hosting.CommandHost) -> Iterator[Result]:
    if not (waiting := talk.waiting()):
        print("no turn is waiting", file=sys.stderr)
    for run_id in waiting:
        yield host.drive(run_id, partial(resume, run_id, **host.settings))


def _report(result: Result, host: hosting.CommandHost, *, as_json: bool) -> None:
    if as_json:
        print(safe_json(jsondata.dumps(result)))
    elif result.status == "completed":
        print(*map(entry, written(result)), *delivered(result), sep="\n")
    else:
        host.report(result)
    sys.stdout.flush()
