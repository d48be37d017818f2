"""`ptcc test`."""

from __future__ import annotations

import sys
import textwrap
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import cache
from pathlib import Path
from typing import get_args

from msgspec.structs import replace

from ..contract import Contract, load
from ..errors import ContractError, PtcError, UsageError
from ..journal.locate import opened
from ..plan.model import Runtime
from ..providers import PROVIDERS
from ..testing import is_scenario
from ..testing.scenarios import export, find, suite, trial
from ..testing.scenarios.read import load_scenario
from ..testing.scenarios.run import Outcome
from ..testing.scenarios.scenario import Scenario
from ..testing.scenarios.variants import moved
from ..util import jsondata
from ..util.diagnostics import plural
from ..util.display import entry, error_text
from ..util.files import read_text
from ..util.jsondata import Json
from . import hosting, narration
from . import options as shared
from .render import EXITS, painted

_SCRIPTED = "The model is scripted, and no API is called. The programs and the guard really run."


def configure(parser: ArgumentParser) -> None:
    help = "scenarios, folders to search for them, or contracts (default: this folder)"
    parser.add_argument("paths", nargs="*", type=Path, metavar="PATH", help=help)
    parser.add_argument("--mutate", action="store_true", help="also list the lies that the contract would believe")
    parser.add_argument("-v", "--verbose", action="store_true", help="tell what happens in each run")
    parser.add_argument("--provider", choices=PROVIDERS, help="simulate this provider for every stage")
    parser.add_argument("--runtime", choices=get_args(Runtime), help="simulate hosted programs, or run them locally")
    shared.add_json(parser)
    hosting.add_handlers(parser)
    one = parser.add_argument_group("trying one program, on a contract or a scenario")
    one.add_argument("--program", type=Path, metavar="FILE", help="the JavaScript")
    one.add_argument("--stage", metavar="NAME", help="its stage (default: the first program stage)")
    for name, help in shared.VALUE_HELP.items():
        one.add_argument(f"--{name}", metavar="JSON", help=help)
    saving = parser.add_argument_group("saving a journaled run as a scenario")
    saving.add_argument("--export", metavar="RUN_ID", help="the run; PATH names its contract, if that has moved")
    saving.add_argument("-o", "--output", type=Path, metavar="FILE", help="default: RUN_ID.scenario.yaml, beside it")
    shared.add_journal(parser)


def main(options: Namespace) -> int:
    needs = {"stage": "program", "input": "program", "context": "program", "output": "export"}
    for name, needed in needs.items():
        if getattr(options, name) and not getattr(options, needed):
            raise UsageError(f"--{name} goes with --{needed}")
    if options.export and (options.program or options.mutate):
        raise UsageError("--export only writes the scenario; test it with a second command")
    if len(options.paths) > 1 and (options.program or options.export):
        raise UsageError("--program and --export take one file")
    return _export(options) if options.export else _try_program(options) if options.program else _test(options)


def _check(scenario: Scenario, options: Namespace) -> suite.Checked:
    scenario = replace(scenario, handlers=hosting.handlers(options) or scenario.handlers)
    with redirect_stdout(sys.stderr):  # What a handler prints must not spoil the report.
        return suite.check(scenario, mutating=options.mutate)


def _mutation(checked: suite.Checked) -> Json:
    return {} if checked.mutants is None else {"mutants": len(checked.mutants), "survivors": checked.survivors}


def _tally(checked: suite.Checked) -> str:
    return f"{plural(len(checked.mutants or ()), 'mutant')}, {sum(m.survived for m in checked.mutants or ())} survived"


# Scenarios


def _test(options: Namespace) -> int:
    files, load_once = find.find(options.paths or [Path()]), cache(load)
    if not options.json:
        print(_SCRIPTED)
    reports = [_test_one(file, load_once, options) for file in files]
    failed = sum(not report["passed"] for report in reports)
    if options.json:
        print(jsondata.pretty({"passed": not failed, "simulated": True, "scenarios": reports}), end="")
    else:
        print(f"{plural(len(reports), 'scenario')}: {len(reports) - failed} passed, {failed} failed")
    return 2 if any("error" in report for report in reports) else int(failed > 0)


def _test_one(file: Path, load_contract: Callable[[Path], Contract], options: Namespace) -> Json:
    report: Json = {"file": str(file), "passed": False}
    note = story = ""
    try:
        checked = _check(moved(load_scenario(file, load_contract), options.provider, options.runtime), options)
    except ContractError as error:
        report["problems"], details = [each.to_dict() for each in error.diagnostics], str(error)
    except PtcError as error:
        report["error"], details = str(error), error_text(error)
    else:
        outcome, locate = checked.outcome, checked.outcome.scenario.locate
        problems = [locate(each).to_dict() for each in outcome.findings if locate]
        report |= {"passed": checked.passed, "problems": problems, "result": outcome.result, **_mutation(checked)}
        if outcome.parts:
            report["chat"] = [part.result for part in outcome.parts]
        note, details = "" if checked.mutants is None else f" ({_tally(checked)})", checked.report()
        story = _story(outcome) if options.verbose else ""
    if not options.json:
        word, meaning = ("ok  ", "completed") if report["passed"] else ("FAIL", "failed")
        print(f"{painted(word, meaning, sys.stdout)} {file}{note}", flush=True)
        for text in filter(None, (story, details)):
            print(textwrap.indent(text, "     "), end="\n\n")
    return report


def _story(outcome: Outcome) -> str:
    if not outcome.parts:
        return narration.story(outcome)
    description = entry(outcome.scenario.description.strip())
    return "\n\n".join(filter(None, [description, *map(narration.story, outcome.parts)]))


# One program


def _try_program(options: Namespace) -> int:
    if not options.paths:
        raise UsageError("name the contract: ptcc test FILE --program PROGRAM.js")
    [file] = options.paths
    scenario = load_scenario(file) if is_scenario(file) else Scenario(name=str(file), contract=load(file))
    scenario = moved(scenario, options.provider, options.runtime)
    data = shared.given_values(options)
    code, stage = read_text(options.program), trial.program_stage(scenario, options.stage)
    checked = _check(trial.with_program(replace(scenario, **data), code, stage), options)
    outcome = checked.outcome
    trial.check_tried(outcome, stage)
    if options.json:
        print(jsondata.pretty(outcome.result.to_dict() | {"simulated": True} | _mutation(checked)), end="")
    else:
        print(_SCRIPTED, narration.story(outcome, whole_output=True), sep="\n")
        if checked.mutants is not None:
            print(*filter(None, [_tally(checked), checked.survivors_report()]), sep="\n")
    return EXITS[outcome.result.status] or int(bool(checked.survivors))


# Export


def _export(options: Namespace) -> int:
    with opened(options.journal, create=False) as journal:
        target = export.save(journal, options.export, next(iter(options.paths), None), options.output)
    if options.json:
        print(jsondata.pretty({"file": str(target)}), end="")
    else:
        print(f"wrote {target}\nit holds the run's input, context and results; read it before you commit it")
    return 0
