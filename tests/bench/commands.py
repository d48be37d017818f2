"""The compiler and the command line."""

import compileall
import json
import re
import resource
import subprocess
import sys
from pathlib import Path

import work
from measure import ms, row, table

_LIBRARIES = "import argparse, jinja2, jsonschema_rs, lark, msgspec, yaml"


def _children_cpu():
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def _timed(bench, *commands):
    """Each command is a pattern that it must print (or None, if it must only succeed) and then its words."""

    def runner(says, *words):
        def run():
            done = subprocess.run([sys.executable, *map(str, words)], cwd=bench.folder, capture_output=True, text=True)
            is_right = re.search(says, done.stdout) if says else done.returncode == 0
            return True if is_right else done.stdout + done.stderr

        return run

    return bench.medians([runner(*each) for each in commands], lambda found: found is True, _children_cpu)


def _ptcc(*words, says=None):
    return says, "-m", "ptc_contracts", *words


def startup(bench):
    """Starting the command"""
    compileall.compile_dir(work.ROOT / "src", quiet=1)  # As pip does for an install, and has done for the libraries.
    commands = {
        "Python alone": (None, "-c", "pass"),
        "`ptcc --help`": _ptcc("--help"),
        f"`{_LIBRARIES}`": (None, "-c", _LIBRARIES),
        "`ptcc compile` of the build_status example": _ptcc("compile", work.EXAMPLE, "-o", "compiled"),
    }
    table("CPU of the whole process.", "Command", "Time", "÷ the imports")
    seconds = _timed(bench, *commands.values())
    for name, taken in zip(commands, seconds, strict=True):
        row(name, ms(taken), f"{taken / seconds[2]:.2f}×")


def _wide(tools, stages, limit=100):
    """A chain of stages that share out the tools."""
    lines = ["ptc: 1", "name: wide", f"model: {work.MODEL}", "input: {ids: list<string>}", "tools:"]
    for n in range(tools):
        shape = f"args: {{id: string, limit_{n}: integer(1..{limit})}}, returns: {{cents: integer, tags: list<string>}}"
        lines.append(f"  tool_{n}: {{description: Tool {n}., effect: read, {shape}}}")
    lines.append("stages:")
    for n in range(stages):
        lines += [f"  stage_{n}:", "    mode: program", "    goal: Add up.", "    tools:"]
        lines += [f"      tool_{each}: {{allow: args.id in input.ids}}" for each in range(n, tools, stages)]
        lines += ["    output: {cents: integer}", "    ensure:"]
        lines.append(f"      covered: same(calls.tool_{n}[*].args.id, unique(input.ids))")
        lines.append(f"      adds_up: output.cents == sum(calls.tool_{n}[*].result.cents)")
        lines += [f"    handoff: [{{to: stage_{n + 1}}}]"] * (n + 1 < stages)
    return "\n".join(lines) + "\n"


def _saved(bench, name, text):
    file = Path(bench.folder) / name
    file.parent.mkdir(exist_ok=True)
    file.write_text(text, encoding="utf-8")
    return file


def scale(bench):
    """Compiling large contracts"""
    table("CPU to load a contract and build every stage's tools, in a warm process.", "Contract", "Time", "For each")

    def compiling(text):
        def run():
            contract = work.loaded(bench.folder, text)
            return [contract.tools(stage) for stage in contract.stages]

        return run

    shapes = [(f"{count:,} tools", count, _wide(count, 1)) for count in bench.sizes(100, 1000)]
    shapes += [(f"{count:,} stages", count, _wide(count, count)) for count in bench.sizes(10, 100)]
    for name, count, text in shapes:
        [taken] = bench.medians([compiling(text)], all)
        row(name, ms(taken), f"{taken / count * 1000:.2f} ms")


def _diff(bench, count):
    old, new = _saved(bench, "old.yaml", _wide(count, 1)), _saved(bench, "new.yaml", _wide(count, 1, limit=200))
    return _ptcc("diff", old, new, says=f"(?s)widen.*tool_{count - 1}|tool_{count - 1}.*widen")


def _import(bench, count):
    properties = {"id": {"type": "string", "description": "Which one."}, "limit": {"type": "integer", "minimum": 1}}
    schema = {"type": "object", "properties": properties, "required": ["id"]}
    tools = [{"name": f"tool_{n}", "description": f"Tool {n}.", "inputSchema": schema} for n in range(count)]
    return _ptcc("import", _saved(bench, "tools.json", json.dumps({"tools": tools})), says=f"tool_{count - 1}:")


def _mutate(bench, count):
    _saved(bench, "mutate/stage.yaml", work.source())
    _saved(bench, "mutate/program.js", (work.EXAMPLE.parent / "scenarios" / "honest.js").read_text(encoding="utf-8"))
    model = [{"program": "program.js"}, {"say": work.expected(count)}]
    scenario = {"input": {"repos": work.repos(count)}, "handlers": work.__file__, "model": model}
    file = _saved(bench, "mutate/honest.scenario.yaml", json.dumps(scenario))
    return _ptcc("test", "--mutate", file, says=r"ok .*\([1-9]\d* mutants, 0 survived")


def _eval(bench, count):
    folder = work.EXAMPLE.parent / "eval"
    inputs = ({"repos": [f"acme/clean-{n}-{each}" for each in range(8)]} for n in range(count))
    lines = "\n".join(json.dumps({"input": each}) for each in inputs)
    words = ["--handlers", folder / "handlers.py", "--simulate", folder / "model.py", "--max-cost", "none"]
    words += ["--routes", "direct,program", "--cases", _saved(bench, "cases.jsonl", lines)]
    return _ptcc("eval", work.EXAMPLE, *words, says=r"direct:\S+ +100%.*\nprogram:\S+ +100%")


COMMANDS = [
    ("`ptcc diff`, every tool changed", "tools", (100, 1000), _diff),
    ("`ptcc import` of a JSON file", "tools", (100, 1000), _import),
    ("`ptcc test --mutate`", "calls", (20, 200), _mutate),
    ("`ptcc eval`, two routes, simulated", "cases", (20, 200), _eval),
]


def commands(bench):
    """The other commands"""
    table("CPU of the whole process and its workers.", "Command", "Size", "Time")
    for name, unit, counts, make in COMMANDS:
        for count in bench.sizes(*counts):
            row(name, f"{count:,} {unit}", *map(ms, _timed(bench, make(bench, count))))
