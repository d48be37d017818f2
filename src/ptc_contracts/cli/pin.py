"""`ptcc pin`."""

from __future__ import annotations

import os
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..errors import UsageError
from ..journal.locate import opened
from ..pin.saving import candidates, save
from ..util.display import entry
from . import options as shared


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("run_id", metavar="RUN_ID", help="a run in which the program passed; `ptcc show` lists them")
    parser.add_argument("--stage", help="pin only this stage")
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="default: STAGE.js beside the contract")
    parser.add_argument("--force", action="store_true", help="replace a file that holds another program")
    shared.add_journal(parser)


def main(options: Namespace) -> int:
    with opened(options.journal, create=False) as journal:
        found = candidates(journal, options.run_id, options.stage)
    if options.output and len(found) > 1:
        raise UsageError("several stages have a program, and -o names one file; choose one with --stage")
    for each in found:
        if each.objection:
            message = f"error: the program of `{each.stage}` was not pinned: {each.objection}; pin another run"
            print(entry(message), file=sys.stderr)
            continue
        folder = each.folder if each.folder and each.folder.is_dir() else Path()
        file = options.output or folder / f"{each.stage}.js"
        save(each, file, overwrite=options.force)
        print(f"wrote {file}\nreview it, then add this to the stage `{each.stage}`:")
        print(f"    program: {Path(os.path.relpath(file, folder)).as_posix()}")
    return 1 if any(each.objection for each in found) else 0
