"""`ptcc eval`."""

from __future__ import annotations

import os
import sys
import time
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from pathlib import Path
from typing import Any, get_args

from tqdm import tqdm

from ..contract import Contract, load
from ..errors import InputError, UsageError
from ..evaluation import Criteria, Evaluation, derive, log, page, read_cases, text
from ..evaluation.runs import Progress
from ..evaluation.verdict import Saving
from ..providers.base import TransportName
from ..util import jsondata, limits
from ..util.files import read_text
from . import hosting
from . import options as shared
from .render import print_diagnostics


def configure(parser: ArgumentParser) -> None:
    parser.epilog = "exit status: 0 if an arm is accepted and quality held for all; 1 otherwise"
    shared.add_contract(parser)
    parser.add_argument("--cases", type=Path, required=True, metavar="FILE", help="the cases, as JSON Lines")
    hosting.add_handlers(parser)
    parser.add_argument("--simulate", metavar="FILE", help="use the scripted `model` of a Python file or a scenario")
    shared.add_json(parser)
    parser.add_argument("-o", "--output", type=Path, metavar="DIR", help="where to write (default: .ptcc/evals/<time>)")
    parser.add_argument("--resume", type=Path, metavar="DIR", help="keep the runs in this folder, and make the others")

    add = parser.add_argument_group("what to run").add_argument
    lists: dict[str, Any] = {"type": _names, "action": "extend", "default": [], "metavar": "A,B"}
    add("--routes", **lists, help="direct, program, local, pinned (default: those of the contract as it is)")
    add("--models", **lists, help="such as sol,terra,luna, full names, or PROVIDER:NAME (default: the contract's)")
    add("--providers", **lists, help="openai, openai-chat, anthropic, for the other models (default: the contract's)")
    add("--pin", action="append", default=[], metavar="[STAGE=]FILE", help="a program to try on the pinned route")
    add("--repeats", type=int, default=1, metavar="N", help="runs of each case on each arm (default: 1)")
    add("--concurrency", type=int, default=4, metavar="N", help="runs at once (default: 4)")
    add("--transport", choices=get_args(TransportName), default="http", help="how to reach the API")
    add("--real-writes", action="store_true", help="really run the writes, on every arm and repeat")
    add("--approve", action="store_true", help="approve the calls that really run and need approval")

    add = parser.add_argument_group("money").add_argument
    add("--max-cost", type=_cap, default=10.0, metavar="USD", help="stop at this sum, or `none` (default: 10)")
    add("--prices", type=Path, metavar="FILE", help="prices that add to or replace the built-in ones")
    add("--fee", type=_fee, action="append", default=[], metavar="TOOL=USD", help="for each call to a tool or a kind")

    add, usual = parser.add_argument_group("the verdict").add_argument, Criteria()
    add(
        "--baseline",
        metavar="ARM",
        help="what the others are compared with, as ROUTE[:PROVIDER][:MODEL] (default: the first arm)",
    )
    add("--require", metavar="ARM", help="let this arm's verdict alone set the exit status")
    add("--saving", choices=get_args(Saving), default=usual.saving, help="what must fall (default: %(default)s)")
    for flag, default, help in (
        ("--margin", usual.margin, "the loss of correct runs to rule out"),
        ("--min-correct", usual.min_correct, "the least share of correct runs"),
        ("--confidence", usual.confidence, "of the intervals"),
    ):
        add(flag, type=_share, default=default, metavar="SHARE", help=f"{help} (default: %(default)s)")


def main(options: Namespace) -> int:
    contract = load(options.file)
    print_diagnostics(contract.warnings, sys.stderr)
    arms = derive(contract, options.routes, options.models, _pins(options.pin, contract), options.providers)
    cases = read_cases(options.cases, contract.checked)
    if options.resume and options.output and options.resume.resolve() != options.output.resolve():
        raise UsageError("an evaluation is resumed in its own folder; leave out -o")
    folder = options.resume or options.output or _new_folder()
    with ExitStack() as stack:
        stack.enter_context(redirect_stdout(sys.stderr))  # What a handler prints must not spoil the report.
        client = None
        if options.simulate:
            from ..evaluation.scripted import scripted_clients

            client = stack.enter_context(scripted_clients(options.simulate, options.transport, arms))
        evaluation = Evaluation(
            contract=contract,
            cases=cases,
            arms=arms,
            handlers=hosting.handlers(options),
            client=client,
            transport=options.transport,
            baseline=options.baseline,
            require=options.require,
            criteria=Criteria(options.margin, options.min_correct, options.confidence, options.saving),
            repeats=options.repeats,
            concurrency=options.concurrency,
            max_cost=options.max_cost,
            prices=options.prices,
            fees=dict(options.fee),
            real_writes=options.real_writes,
            approve=options.approve,
            folder=folder,
            resume=bool(options.resume),
            on_progress=stack.enter_context(_progress()),
        )
        try:
            report = evaluation.run()
        except KeyboardInterrupt:
            stack.close()
            print(f"interrupted; to go on, give the same command with --resume {folder}", file=sys.stderr)
            raise
    print(jsondata.pretty(report) if options.json else "\n".join(text.lines(report)) + "\n", end="")
    log.save(folder / "report.json", jsondata.pretty(report))
    log.save(folder / "report.html", page.html(report, cases))
    print(f"wrote {folder / 'report.html'} and report.json", file=sys.stderr)
    if len(report.runs) < len(arms) * len(cases) * options.repeats:
        print(f"to make the missing runs, give the same command with --resume {folder}", file=sys.stderr)
    return int(not report.passed)


def _new_folder() -> Path:
    return Path(".ptcc", "evals", f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}")


def _pins(given: list[str], contract: Contract) -> dict[str, str]:
    programs = [name for name, stage in contract.checked.stages.items() if stage.is_program]
    pins = {}
    for each in given:
        stage, file = each.split("=", 1) if "=" in each else (programs[0] if len(programs) == 1 else "", each)
        if not stage:
            raise InputError(f"say which program stage {file} is for: --pin STAGE={file}")
        pins[stage] = read_text(Path(file), limits.CONTRACT_BYTES)
    return pins


@contextmanager
def _progress() -> Iterator[Progress]:
    """A bar, if standard error is a terminal."""
    with tqdm(unit="run", disable=None, leave=False, dynamic_ncols=True) as bar:

        def show(over: int, total: int, spent: float) -> None:
            bar.total = total
            bar.set_postfix_str(f"${spent:.2f}", refresh=False)
            bar.update(over - bar.n)

        yield show


def _names(text: str) -> list[str]:
    return text.replace(",", " ").split()


def _number(text: str, form: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise ArgumentTypeError(f"write {form}") from None


def _share(text: str) -> float:
    return _number(text.removesuffix("%"), "a share, such as 0.05 or 5%") / (100 if text.endswith("%") else 1)


def _cap(text: str) -> float | None:
    return None if text in ("none", "inf") else _number(text.removeprefix("$"), "dollars, such as 2.50, or `none`")


def _fee(text: str) -> tuple[str, float]:
    name, _, dollars = text.partition("=")
    return name, _number(dollars.removeprefix("$"), "a tool and dollars, such as web_search=0.01")
