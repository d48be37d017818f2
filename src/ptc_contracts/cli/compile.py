"""`ptcc compile`."""

from __future__ import annotations

import re
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..compiler import emit
from ..compiler.pipeline import compile_file
from .options import add_target
from .render import print_diagnostics


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="the contract")
    parser.add_argument("-o", "--output", type=Path, metavar="DIR", help="where to write (default: build/<name>)")
    parser.add_argument("--check", action="store_true", help="write nothing, and exit 1 if a file is stale")
    add_target(parser)


def main(options: Namespace) -> int:
    compiled = compile_file(options.file, None, options.provider, options.runtime)
    print_diagnostics(compiled.diagnostics, sys.stderr)
    if compiled.contract is None:
        return 1
    folder = options.output or Path("build", re.sub(r"[^\w-]+", "-", compiled.contract.plan.name))
    files = emit.files(compiled.contract, options.provider)
    if not options.check:
        emit.write(folder, files)
        print(*(f"wrote {folder / name}" for name in files), sep="\n")
    elif stale := emit.stale(folder, files):
        print(*(f"stale: {folder / name}" for name in stale), sep="\n")
        target = "".join(f" --{key} {value}" for key in ("provider", "runtime") if (value := getattr(options, key)))
        print(f"run `ptcc compile {options.file} -o {folder}{target}` to bring them up to date")
        return 1
    else:
        print(f"{folder} is up to date")
    return 0
