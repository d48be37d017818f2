"""`ptcc init`."""

from __future__ import annotations

import shlex
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..errors import InputError
from ..util import grammars

_STARTER = Path(__file__).with_name("starter")


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", type=Path, default=Path(), metavar="DIR", help="where (default: here)")


def main(options: Namespace) -> int:
    sources = sorted(path for path in _STARTER.iterdir() if path.is_file())
    sources += [grammars.FOLDER / f"{name}.schema.json" for name in ("contract", "scenario")]
    targets = [options.folder / source.name for source in sources]
    if taken := next((target for target in targets if target.exists()), None):
        raise InputError(f"{taken} already exists, so nothing was written; name another folder")
    try:
        options.folder.mkdir(parents=True, exist_ok=True)
        for source, target in zip(sources, targets, strict=True):
            target.write_bytes(source.read_bytes())
            print(f"wrote {target}")
    except OSError as error:
        raise InputError(f"cannot write {error.filename or options.folder}: {error.strerror}") from None
    print(f"next, with no API key: {shlex.join(['ptcc', 'test', '--verbose', '--mutate', str(options.folder)])}")
    print(f"to see the tools and the prompt: {shlex.join(['ptcc', 'compile', str(options.folder / 'stage.yaml')])}")
    return 0
