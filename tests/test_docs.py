"""The manual's examples run, its links lead somewhere, and its tables match the code."""

import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack

import pytest
from markdown_it import MarkdownIt

import ptc_contracts as ptc
from ptc_contracts.cli import main

from support import EXAMPLES, ROOT, contract

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    """Each fenced block's language and text, and the paragraph before it."""
    before = ""
    for token in MarkdownIt().parse((ROOT / page).read_text(encoding="utf-8")):
        if token.type == "fence":
            yield token.info, token.content, before
        before = " ".join(token.content.split()) if token.type == "inline" else before * (token.type != "fence")


@pytest.fixture
def simulate(monkeypatch):
    with ExitStack() as stack:

        def start(scenario):
            command = [sys.executable, "-m", "ptc_contracts", "simulate", scenario]
            server = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
            stack.callback(server.kill)
            for setting in server.stdout.readline().split()[1:]:
                monkeypatch.setenv(*setting.split("="))

        yield start


def assert_shown(shown, printed):
    for line in shown.splitlines():
        assert line.removesuffix("…") in printed


def test_the_tutorial(tmp_path, monkeypatch, capsys, simulate):
    monkeypatch.chdir(tmp_path)
    for language, text, before in blocks("docs/tutorial.md"):
        if saved := re.search(r"(as|end of) `([\w.]+)`:$", before):
            file = tmp_path / saved[2]
            kept = "" if saved[1] == "as" else file.read_text()
            file.write_text((kept.partition("    answer:")[0] if "in place of" in before else kept) + text)
        elif language == "python":
            exec(text, {})
        for line, shown in re.findall(r"^\$ ptcc (.*)\n((?:[^$].*\n)*)", text, re.MULTILINE):
            if line.startswith("simulate"):
                simulate(line.split()[1])
            else:
                assert main(shlex.split(line)) == 0
                assert_shown(shown, capsys.readouterr().out)


def test_the_python_page(tmp_path, simulate):
    folder = shutil.copytree(EXAMPLES / "build_status", tmp_path / "example")
    simulate(folder / "scenarios/repair.scenario.yaml")
    code = "\n".join(text for language, text, _ in blocks("docs/python.md") if language == "python")
    done = subprocess.run([sys.executable, "-c", code], cwd=folder, env=os.environ, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_the_handlers_page(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, text, before in blocks("docs/handlers.md"):
        if saved := re.search(r"Save this as `([\w.]+)`:$", before):
            (tmp_path / saved[1]).write_text(text)
        elif written := re.search(r"written this in `([\w.]+)`:$", before):
            assert text in (tmp_path / written[1]).read_text()
        elif language == "python":
            exec(text, names)
        elif language == "yaml":
            assert contract(text).checked.tools
        for line, shown in re.findall(r"^\$ ptcc (.*)\n((?:[^$].*\n)*)", text, re.MULTILINE):
            assert main(shlex.split(line)) == 0
            assert_shown(shown, capsys.readouterr().out)
    assert ptc.load("stage.yaml").warnings == ()


def test_the_tool_kinds_page():
    found = [contract(text) for language, text, _ in blocks("docs/tool-kinds.md") if language == "yaml"]
    assert [each.warnings for each in found] == [(), ()]


def test_the_readme_shows_what_the_demo_does(capsys):
    shown = {language: text for language, text, _ in blocks("README.md")}
    assert_shown(shown["yaml"], (EXAMPLES / "build_status/stage.yaml").read_text(encoding="utf-8"))
    assert main(["test", "--verbose", str(EXAMPLES / "build_status/scenarios/repair.scenario.yaml")]) == 0
    assert_shown(shown["text"], capsys.readouterr().out)


def test_the_reference_is_current():
    tables = runpy.run_path(str(ROOT / "docs/tables.py"))
    assert tables["PAGE"].read_text(encoding="utf-8") == tables["page"](), "run `make docs`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    tokens = MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))
    links = [each.attrs["href"] for token in tokens for each in token.children or () if each.type == "link_open"]
    for file, _, anchor in (link.partition("#") for link in links if "://" not in link):
        target = page.parent / file if file else page
        assert target.exists(), file
        headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
    assert page.name == "README.md" or f"docs/{page.name}" in (ROOT / "README.md").read_text(encoding="utf-8")
