"""The benchmark. It prints Markdown. The model is scripted, so every figure is the client's own cost."""

import argparse
import asyncio
import os
import platform
import sys
import tempfile
import time
from importlib.metadata import version
from pathlib import Path

import commands
import endpoint
import local
import programs
import runs
import writes
from measure import Bench

SECTIONS = {
    each.__name__: each
    for each in (
        *(runs.main, programs.code_mode, programs.concurrent, programs.runtimes),
        *(runs.interfaces, runs.memory, writes.writes, writes.resume),
        *(local.pinned, local.rules, local.verify),
        *(commands.startup, commands.scale, commands.commands),
    )
}
DEFAULT = ("main", "code_mode", "concurrent")
PACKAGES = ("ptc-contracts", "openai", "openai-agents")


def machine():
    info = Path("/proc/cpuinfo")
    names = [line for line in info.read_text().splitlines() if line.startswith("model name")] if info.exists() else []
    processor = names[0].partition(":")[2].strip() if names else platform.machine()
    packages = ", ".join(f"{name} {version(name)}" for name in PACKAGES)
    return f"{processor}, {os.cpu_count()} cores, {platform.system()}; Python {platform.python_version()}, {packages}."


def main():
    listing = "".join(f"\n  {name:12}{section.__doc__}" for name, section in SECTIONS.items())
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=f"sections:{listing}", formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "sections", nargs="*", metavar="SECTION", help=f"default: {' '.join(DEFAULT)}; `all` runs the rest too"
    )
    parser.add_argument("--peers", metavar="PYTHON", help="a Python that has the packages in peers.txt")
    parser.add_argument("--quick", action="store_true", help="one tiny size, to see that it all still works")
    options = parser.parse_args()
    names = list(SECTIONS) if options.sections == ["all"] else options.sections
    if unknown := set(names) - SECTIONS.keys():
        parser.error(f"no section is named `{min(unknown)}`; choose from {', '.join(SECTIONS)}")
    print(machine())
    print("Times are medians after a warm-up. The model is scripted, and is served by another process.")
    with endpoint.started() as url, tempfile.TemporaryDirectory() as folder, asyncio.Runner() as runner:
        for name in names or DEFAULT:
            print(f"\n## {SECTIONS[name].__doc__}")
            began = time.monotonic()
            SECTIONS[name](Bench(url, folder, runner, options.quick, options.peers))
            print(f"({name} took {time.monotonic() - began:.0f} s)", file=sys.stderr)


if __name__ == "__main__":
    main()
