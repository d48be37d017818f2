"""Writes reference.md from the code. Run it with `make docs`."""

import argparse
from pathlib import Path

from ptc_contracts import cli
from ptc_contracts.expr.functions import FUNCTIONS, signature
from ptc_contracts.result import VIOLATIONS
from ptc_contracts.util import limits
from ptc_contracts.util.diagnostics import ERRORS, WARNINGS

PAGE = Path(__file__).with_name("reference.md")
LIMITS = {
    "CONTRACT_BYTES": "Bytes in a contract, an included file or a pinned program",
    "DATA_BYTES": "Bytes in an input, a transcript or another data file",
    "YAML_NODES": "YAML nodes, with aliases expanded",
    "NESTING": "Levels of nesting in YAML, JSON, a type or a rule",
    "STAGES": "Stages in a contract",
    "ERRORS": "Errors that one check reports",
    "INCLUDE_DEPTH": "Files that include one another in a chain",
    "EXPRESSION_CHARACTERS": "Characters in a rule or a type",
    "RESULT_CHARACTERS": "Characters in a tool's result",
    "SAFE_INTEGER": "The largest integer that may reach a program",
}


def table(head, rows):
    lines = [head, ["---"] * len(head), *([cell.replace("|", "\\|") for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def codes(meanings):
    return table(["Code", "Meaning"], [(f"`{code}`", meaning) for code, meaning in meanings.items()])


def command(name):
    [commands] = [each for each in cli.parser(name)._actions if isinstance(each, argparse._SubParsersAction)]
    parser, rows = commands.choices[name], []
    for action in parser._actions[1:]:
        value = "" if action.nargs == 0 else action.metavar or "|".join(action.choices or [action.dest.upper()])
        many = "…" if action.nargs in ("+", "*") else ""
        written = f"{', '.join(action.option_strings)} {value}{many}".strip()
        rows.append((f"`{written}`", (action.help or "") % vars(action)))
    return f"### `ptcc {name}`\n\n{parser.description}\n\n{table(['Argument', ''], rows)}"


def page():
    sections = [
        "# Reference\n\nThis page is written from the code by `make docs`.",
        f"## Commands\n\n{cli.EXIT_STATUS[0].upper()}{cli.EXIT_STATUS[1:]}.",
        *map(command, cli.COMMANDS),
        "## Functions",
        table(["Function", ""], [(f"`{signature(name)}`", each.doc) for name, each in sorted(FUNCTIONS.items())]),
        f"## Compile errors\n\n{codes(ERRORS)}",
        f"## Warnings\n\n{codes(WARNINGS)}",
        f"## Violations\n\n{codes(VIOLATIONS)}",
        "## Limits\n\nInput past one of these is refused before any costly work.",
        table(["Limit", "At most"], [(LIMITS[k], f"{v:,}") for k, v in vars(limits).items() if k.isupper()]),
    ]
    return "\n\n".join(sections) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
