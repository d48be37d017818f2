"""Reading the manual's pages, and following one from top to bottom as a reader would, in an empty folder.

| On the page | What happens |
|---|---|
| ```yaml title="stage.yaml" | The text is saved as that file. With `append`, it is added to the file's end. |
| ```yaml from="tools.yaml" | The text must be a part of that file, which is in the reader's folder or the repository. |
| ```yaml broken | The contract has a mistake on purpose, so `test_mutation.py` leaves it out. |
| ```python | The code runs, in one namespace for the page. It must print what its `# > ` comments show. |
| ```console | Each `$ ` line runs, and must print the lines under it. It must exit 0, or as `# exits 1` says. |
| ```python skip | The code is only parsed. A `console` block with `skip` is left alone, as is any `sh` block. |
| <!-- $ COMMAND --> | The command runs as in a `console` block, but readers do not see it. |
| <!-- needs: MODULE --> | Without that module, the page is skipped. |

`…` in shown output stands for any text, and an approval's id for the one that was really printed.
A page that names `examples/` gets a copy of that folder.

`ptcc simulate FILE` serves a scripted model and points the SDKs at it. A FILE that the reader's folder lacks is taken
from `scenarios/`, and may be Python that defines `model`. A command that ends in `&` is a server too. Servers get free
ports, and each `127.0.0.1:PORT` on the page is rewritten to the server that was started with `--port PORT`.
"""

import ast
import asyncio
import os
import re
import runpy
import shlex
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

import pytest
from markdown_it import MarkdownIt

from ptc_contracts.cli import main
from ptc_contracts.testing import Simulator, load_scenario
from ptc_contracts.testing.scenarios.fixtures import ScenarioFakes

from support import EXAMPLES, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
SCENARIOS = Path(__file__).with_name("scenarios")
APPROVAL = re.compile(r"\bap_[0-9a-f]{12}\b")


class Block(NamedTuple):
    language: str
    marks: dict
    text: str


def blocks(page):
    """The fenced blocks of a page, and the comments that tell the tests something."""
    for token in MarkdownIt().parse(page.read_text(encoding="utf-8")):
        if token.type == "fence":
            language, *marks = shlex.split(token.info) or [""]
            yield Block(language, dict(mark.partition("=")[::2] for mark in marks), token.content)
        elif token.type == "html_block":
            for comment in re.findall(r"<!-- (.*) -->", token.content):
                if comment.startswith("$ "):
                    yield Block("console", {}, comment + "\n")
                elif comment.startswith("needs: "):
                    yield Block("needs", {}, comment.removeprefix("needs: "))


def assert_shown(shown, printed):
    """Each shown line was printed, in this order."""
    rest = printed
    for line in shown:
        found = re.search(".*?".join(map(re.escape, line.strip().split("…"))), rest)
        assert found, f"the page shows\n{line}\nbut this was printed:\n{printed}"
        rest = rest[found.end() :]


class Reader(ExitStack):
    """One reader of one page. Leaving the `with` block stops the servers that the page started."""

    def __init__(self, folder, monkeypatch, capsys):
        super().__init__()
        self.folder, self.monkeypatch, self.capsys = folder, monkeypatch, capsys
        self.names, self.ports, self.approvals = {"__name__": "page"}, {}, {}
        monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
        self.change_folder(folder)
        self.callback(self.forget_imports)

    def follow(self, page):
        found = list(blocks(page))
        if any("examples/" in block.text for block in found):
            shutil.copytree(EXAMPLES, self.folder / "examples", ignore=shutil.ignore_patterns(".ptcc", "__pycache__"))
        for language, marks, text in found:
            if "title" in marks:
                Path(marks["title"]).parent.mkdir(parents=True, exist_ok=True)
                with Path(marks["title"]).open("a" if "append" in marks else "w", encoding="utf-8") as file:
                    file.write(text)
            elif "from" in marks:
                file = Path(marks["from"]) if Path(marks["from"]).exists() else ROOT / marks["from"]
                assert text in file.read_text(encoding="utf-8")
            elif language == "needs" and not os.environ.get("CI_FULL"):
                pytest.importorskip(text)
            elif language == "python":
                self.run_python(text, only_parse="skip" in marks)
            elif language == "console" and "skip" not in marks:
                for line, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text.replace("\\\n", ""), re.MULTILINE):
                    self.run_command(line, shown.splitlines())

    def with_real_ports(self, text):
        """A port that the page has not started is a `KeyError`, so that no test reaches another server."""
        return re.sub(r"(127\.0\.0\.1|localhost):(\d+)", lambda found: f"127.0.0.1:{self.ports[found[2]]}", text)

    def with_real_approvals(self, text):
        return APPROVAL.sub(lambda found: self.approvals.get(found[0], found[0]), text)

    def run_python(self, text, only_parse):
        source = text if only_parse else self.with_real_ports(text)
        code = compile(source, "<page>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        if not only_parse:
            self.capsys.readouterr()
            if awaitable := eval(code, self.names):
                asyncio.run(awaitable)
            assert_shown(re.findall(r"# ?> (.*)", text), self.capsys.readouterr().out)

    def run_command(self, line, shown):
        expected = int(said[1]) if (said := re.search(r"# exits (\d)", line)) else 0
        match shlex.split(self.with_real_ports(self.with_real_approvals(line)), comments=True):
            case ["cd", folder]:
                self.change_folder(Path(folder).resolve())
            case ["export", *settings]:
                for setting in settings:
                    self.monkeypatch.setenv(*setting.split("=", 1))
            case ["ptcc", "simulate", file, *options]:
                self.simulate(Path(file), options)
            case [*command, "--port", port, "&"]:
                self.start_server(command, port)
            case command:
                status, printed = self.run_to_end(command)
                assert status == expected, f"$ {line}\n{printed}"
                self.approvals |= zip(APPROVAL.findall("\n".join(shown)), APPROVAL.findall(printed), strict=False)
                assert_shown(map(self.with_real_approvals, shown), printed)

    def run_to_end(self, command):
        if command[0] == "ptcc":  # In this process, which saves the time that imports take.
            self.capsys.readouterr()
            status = main(command[1:])
            out, err = self.capsys.readouterr()
            return status, err + out
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=120)
        return done.returncode, done.stderr + done.stdout

    def change_folder(self, folder):
        self.monkeypatch.chdir(folder)
        self.monkeypatch.syspath_prepend(folder)

    def simulate(self, file, options):
        if not file.exists():
            shutil.copy(SCENARIOS / file, file)
        if file.suffix == ".py":
            simulator = Simulator(runpy.run_path(str(file))["model"])
        else:
            simulator = ScenarioFakes(load_scenario(file)).simulator()
        server = self.enter_context(self.enter_context(simulator).serve())
        for name, value in server.variables.items():
            self.monkeypatch.setenv(name, value)
        if "--port" in options:
            self.ports[options[options.index("--port") + 1]] = server.origin.rpartition(":")[2]

    def start_server(self, command, shown_port):
        with socket.create_server(("127.0.0.1", 0)) as free:
            address = free.getsockname()
        self.ports[shown_port] = address[1]
        server = self.enter_context(subprocess.Popen([*command, "--port", str(address[1])]))
        self.callback(server.kill)
        deadline = time.monotonic() + 60
        while server.poll() is None and time.monotonic() < deadline:
            with suppress(OSError), socket.create_connection(address):
                return
            time.sleep(0.05)
        pytest.fail(f"`{shlex.join(command)}` did not start")

    def forget_imports(self):
        """The next page may have a `handlers.py` of its own."""
        for name, module in list(sys.modules.items()):
            if str(getattr(module, "__dict__", {}).get("__file__")).startswith(str(self.folder)):
                del sys.modules[name]
