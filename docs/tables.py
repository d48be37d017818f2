"""Writes reference.md from the code. Run it with `make docs`."""

import argparse
from collections import Counter
from pathlib import Path

from ptc_contracts import cli
from ptc_contracts.expr.functions import FUNCTIONS, signature
from ptc_contracts.result import VIOLATIONS
from ptc_contracts.util import limits
from ptc_contracts.util.diagnostics import ERRORS, WARNINGS

PAGE = Path(__file__).with_name("reference.md")
INTRODUCTION = """# Commands, functions and codes

Use this page to look up a [command](#commands), a [function for rules](#functions), a [limit](#limits), or the code of
an [error](#compile-errors), a [warning](#warnings) or a [violation](#violations). `make docs` writes this page from the
source."""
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


def parser_of(command):
    [commands] = [each for each in cli.parser(command)._actions if isinstance(each, argparse._SubParsersAction)]
    return commands.choices[command]


def row(action):
    value = "" if action.nargs == 0 else action.metavar or "|".join(action.choices or [action.dest.upper()])
    many = "…" if action.nargs in ("+", "*") else ""
    written = f"{', '.join(action.option_strings)} {value}{many}".strip()
    return f"`{written}`", (action.help or "") % vars(action)


def command(parser, shared):
    """Arguments that `--help` shows under a title of their own get a table with that title."""
    tables, taken = {}, []
    for group in parser._action_groups:
        title = "Argument" if group in (parser._positionals, parser._optionals) else sentence(group.title)
        for action in group._group_actions:
            if row(action) in shared:
                taken.append(f"`{action.option_strings[0]}`")
            elif action.dest != "help":
                tables.setdefault(title, []).append(row(action))
    parts = [f"### `{parser.prog}`", parser.description]
    parts += [table([title, "Meaning"], rows) for title, rows in tables.items()]
    if taken:
        parts.append(f"[Shared options](#shared-options): {', '.join(taken)}.")
    return "\n\n".join(parts)


def commands():
    """An option that three commands or more have is described once."""
    parsers = [parser_of(name) for name in cli.COMMANDS]
    options = (action for parser in parsers for action in parser._actions[1:] if action.option_strings)
    shared = [option for option, count in Counter(map(row, options)).items() if count >= 3]
    return [
        *(command(parser, shared) for parser in parsers),
        "### Shared options",
        table(["Option", "Meaning"], shared),
    ]


def sentence(text):
    return text[0].upper() + text[1:]


def page():
    functions = [(f"`{signature(name)}`", each.doc) for name, each in sorted(FUNCTIONS.items())]
    sections = [
        INTRODUCTION,
        f"## Commands\n\n{sentence(cli.EXIT_STATUS)}.",
        *commands(),
        "## Functions\n\n[Rules](rules.md) can call these. A `?` marks an argument that may be left out.",
        table(["Function", "Gives"], functions),
        f"## Compile errors\n\nA contract with one of these cannot be run.\n\n{codes(ERRORS)}",
        f"## Warnings\n\n[Rules](rules.md#warnings) says how to mend those about a missing rule.\n\n{codes(WARNINGS)}",
        f"## Violations\n\nThese are the codes in `result.violations`.\n\n{codes(VIOLATIONS)}",
        "## Limits\n\nInput past one of these is refused before any costly work.",
        table(["Limit", "At most"], [(LIMITS[k], f"{v:,}") for k, v in vars(limits).items() if k.isupper()]),
    ]
    return "\n\n".join(sections) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
