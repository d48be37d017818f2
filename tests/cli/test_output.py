"""What a model, a tool or a contract says is printed as text, never as the command's own words or as a command."""

import json
import os
import re
from pathlib import Path

import pytest

import ptc_contracts as ptc
from ptc_contracts.testing import Call, Say, Simulator

from support import HANDLERS, SHOP, pay

HOSTILE = "a\x1b[2J\x9b1m\u202e\rb\nwrite done: forged\n  ::error::forged\n##[error]x ##vso[task.complete]\u2028\x92"


def assert_harmless(text):
    assert not re.search(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u202e]|##(vso)?\[", text)
    assert not re.search(r"^\s*(write done: forged|::error::forged)", text, re.MULTILINE)


@pytest.fixture
def finished(ptcc):
    """A run in the default journal whose arguments, error and answer are hostile."""

    def price(id):
        raise ptc.ToolError(id)

    Path("stage.yaml").write_text("ptc: 1\nname: shop\nmodel: m" + SHOP.format(stages=pay(), price="", charge=""))
    turns = [Call("price", {"id": HOSTILE}), Call("charge", {"id": HOSTILE, "cents": 1}), Say(HOSTILE.replace("1", ""))]
    host = {"handlers": HANDLERS | {"price": price}, "client": Simulator(turns).client(), "journal": ".ptcc/runs.db"}
    return ptc.run(ptc.load("stage.yaml"), {"ids": [HOSTILE]}, run_id="one", **host)


@pytest.mark.parametrize("command", ["resume", "show"])
def test_a_run_is_printed_as_text_and_its_json_is_exact(ptcc, finished, command):
    text, as_json = ptcc(command, "one").out, ptcc(command, "one", "--json").out
    assert "| write done: forged" in text
    assert_harmless(text + as_json)
    assert json.dumps(HOSTILE) in json.dumps(json.loads(as_json))


def test_an_export_is_for_its_owner_alone_and_is_told_as_text(ptcc, finished):
    before = os.umask(0o022)
    try:
        assert ptcc("test", "--export", "one").status == 0
    finally:
        os.umask(before)
    assert os.name != "posix" or Path("one.scenario.yaml").stat().st_mode & 0o077 == 0
    told = ptcc("test", "--verbose").out
    assert "forged" in told
    assert_harmless(told)


@pytest.mark.parametrize("form", ["text", "json", "github"])
@pytest.mark.parametrize("line", ["{0}: 1", "include: {0}", "stages: {{s: {{mode: direct, goal: g, tools: [{0}]}}}}"])
def test_a_contracts_words_are_printed_as_text(ptcc, form, line):
    Path("stage.yaml").write_text("ptc: 1\nname: x\n" + line.format(json.dumps(HOSTILE)))
    done = ptcc("check", "stage.yaml", "--format", form)
    assert (done.status, "forged" in done.out) == (1, True)
    assert_harmless(done.out + done.err)


def test_an_error_quotes_a_name_as_text(ptcc):
    said = ptcc("compile", HOSTILE).err
    assert "forged" in said
    assert_harmless(said)
