"""The manual's examples run and its links lead somewhere. `pages.py` says how to mark up an example."""

import re
import runpy

import pytest
from docs.pages import PAGES, Reader
from markdown_it import MarkdownIt

from support import ROOT

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def links(page):
    """The file and the anchor of each link within the repository."""
    tokens = MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))
    found = [each.attrs["href"] for token in tokens for each in token.children or () if each.type == "link_open"]
    parts = [link.partition("#") for link in found if "://" not in link]
    return [((page.parent / file).resolve() if file else page, anchor) for file, _, anchor in parts]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


@each_page
def test_the_examples_run(page, tmp_path, monkeypatch, capsys):
    with Reader(tmp_path, monkeypatch, capsys) as reader:
        reader.follow(page)


@each_page
def test_links_lead_somewhere(page):
    broken = [
        f"{file.name}#{anchor}"
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert not broken, " ".join(broken)


def test_the_table_of_contents_has_every_page():
    contents = [page for page in PAGES if page.name == "README.md"]
    listed = {file for page in contents for file, _ in links(page)}
    assert [page.name for page in PAGES if page not in listed and page != ROOT / "README.md"] == []


def test_the_reference_is_current():
    tables = runpy.run_path(str(ROOT / "docs/tables.py"))
    assert tables["PAGE"].read_text(encoding="utf-8") == tables["page"](), "run `make docs`"
