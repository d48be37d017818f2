"""The mistakes of a first day get one message that names the fix."""

import io
import json
import re
import socket
import sys
from pathlib import Path
from types import SimpleNamespace

import openai
import pytest

from ptc_contracts.providers.failures import read_exception

from support import charge, message, serving

TOOLS = """ptc: 1
tools:
  charge: {effect: write, args: {member: string, id: string, cents: integer}, bind: {member: context.member}}
"""
DESK = """ptc: 1
name: desk
model: gpt-5.6-terra
chat: true
include: tools.yaml
context: {member: string}
stages:
  help:
    mode: direct
    goal: Help.
    tools:
      charge:
        approval: true
"""
CHAT = ("chat", "desk.yaml", "--handlers", "desk.py", "--chat-id", "ana")
CONTEXT = '{"member": "https://library.example//ana"}'


@pytest.fixture(autouse=True)
def files(ptcc, monkeypatch):
    Path("tools.yaml").write_text(TOOLS)
    Path("desk.yaml").write_text(DESK)
    Path("desk.py").write_text("def charge(member, id, cents): ...")
    monkeypatch.setattr(sys, "stdin", io.StringIO("Hello\n"))
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)


@pytest.fixture
def api(monkeypatch):
    with serving(lambda request: [charge("a")], lambda request: [message("Done.")]) as served:
        monkeypatch.setenv("OPENAI_BASE_URL", served.url)
        monkeypatch.setenv("OPENAI_API_KEY", "none")
        yield served


def findings(ptcc, text, file="desk.yaml"):
    Path(file).write_text(text)
    return json.loads(ptcc("check", file, "--format", "json").out)


@pytest.mark.parametrize(
    ("words", "has_key", "named"),
    [
        (CHAT, True, "member"),
        (("chat", "desk.yaml", "--context", CONTEXT), True, "--handlers"),
        ((*CHAT, "--context", CONTEXT), False, "OPENAI_API_KEY"),
    ],
)
def test_a_chat_that_cannot_start_says_so_before_anything_is_typed(ptcc, monkeypatch, words, has_key, named):
    if has_key:
        monkeypatch.setenv("OPENAI_API_KEY", "none")
    monkeypatch.setattr(sys, "stdin", SimpleNamespace(isatty=lambda: True, readline=lambda: ""))
    done = ptcc(*words)
    assert (done.status, named in done.err, "you:" in done.err) == (2, True, False)


def test_a_folder_is_not_taken_for_a_contract(ptcc):
    assert "it is a folder; name a file in it" in ptcc("check", ".").err


def test_the_bare_command_lists_the_commands(ptcc):
    done = ptcc()
    assert (done.status, "write a starter contract" in done.err) == (2, True)


@pytest.mark.parametrize(
    ("added", "help"),
    [
        ("        bind: {id: context.member}\n", "where `charge` is defined"),
        ("    answer: Thank you.\n", "`template`"),
        ("tools: {charge: {effect: write}}\n", "move its keys here"),
    ],
)
def test_a_key_in_the_wrong_place_is_shown_the_right_one(ptcc, added, help):
    assert any(help in each["help"] for each in findings(ptcc, DESK + added))


def test_a_file_of_tools_may_bind_to_the_context_of_the_contract_that_includes_it(ptcc):
    assert findings(ptcc, TOOLS, "tools.yaml") == []
    assert findings(ptcc, TOOLS.replace("context.", "input."), "tools.yaml") == []
    assert (ptcc("compile", "tools.yaml").status, ptcc("check", "build/tools/guard.json").status) == (0, 0)
    [undeclared] = findings(ptcc, DESK)
    assert undeclared["message"].startswith("`input`")
    assert [each["code"] for each in findings(ptcc, TOOLS + "context: {id: string}", "tools.yaml")] == ["unknown-field"]


def test_a_scenario_that_is_checked_as_a_contract_gets_one_error(ptcc):
    [error] = findings(ptcc, "contract: desk.yaml\nmodel: [{say: Hi}]\nexpect: {}\n", "a.scenario.yaml")
    assert "`ptcc test`" in error["help"]


def test_a_contract_that_is_served_as_a_scenario_gets_one_error(ptcc):
    done = ptcc("simulate", "desk.yaml")
    assert ("not a scenario" in done.err, done.err.endswith("1 error\n")) == (True, True)


@pytest.mark.parametrize(
    ("first", "help"), [("", "add `contract: FILE`"), ("contract: desk.yaml", "`approvals: approve`")]
)
def test_a_first_scenario_is_told_what_it_lacks(ptcc, first, help):
    moves = "[{call: {charge: {id: a, cents: 1}}}, {say: Done.}]"
    Path("a.scenario.yaml").write_text(f"{first}\ncontext: {CONTEXT}\nchat: [{{user: Pay, model: {moves}}}]")
    assert help in ptcc("test").out


def test_the_rule_that_a_warning_suggests_for_a_chat_ends_the_warning(ptcc):
    [warning] = findings(ptcc, DESK)  # `approval: true` always asks, so `once_per` is not missed.
    rule = re.search("as in `(.*?)`", warning["help"])[1]
    assert findings(ptcc, f"{DESK}    answer:\n      ensure:\n        honest: {rule}\n") == []


def test_the_context_may_be_written_on_the_command_line(ptcc, api):
    done = ptcc(*CHAT, "--context", CONTEXT, "--json")
    assert json.loads(done.out)["approvals"][0]["args"]["member"] == "https://library.example//ana"


def test_a_file_is_read_even_if_its_name_starts_like_json(ptcc, api):
    Path("[test].json").write_text(CONTEXT)
    assert ptcc(*CHAT, "--context", "[test].json").status == 3


def test_json_whose_quotes_the_shell_removed_is_refused(ptcc):
    done = ptcc(*CHAT, "--context", "{member: ana}")
    assert (done.status, "--context:1:2: not valid JSON" in done.err) == (2, True)


def test_resuming_a_chat_names_the_turns_that_wait(ptcc, api):
    turn = json.loads(ptcc(*CHAT, "--context", CONTEXT, "--json").out)["run_id"]
    assert turn in ptcc("resume", "ana").err


def test_a_turn_that_could_not_start_is_not_counted(ptcc):
    assert "no API key" in ptcc(*CHAT, "--context", CONTEXT).err
    assert "(0 turns)" in ptcc("show").out


def test_the_address_of_a_model_is_not_given_with_base_url(ptcc):
    assert "OPENAI_BASE_URL" in ptcc(*CHAT, "--base-url", "http://127.0.0.1:8080/v1").err


def failure_at(url):
    with (
        openai.OpenAI(base_url=url, api_key="none", max_retries=0) as client,
        pytest.raises(openai.APIConnectionError) as raised,
    ):
        client.responses.create(model="m", input="Hello")
    return read_exception(raised.value)


def test_a_server_that_is_not_running_is_named_without_its_password():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        failed, without_scheme = failure_at(f"http://ana:sesame@{address}/v1"), failure_at(f"{address}/v1")
    assert (failed.kind, f"at {address} " in failed.message, "sesame" in failed.message) == ("transient", True, False)
    assert (without_scheme.kind, "http://" in without_scheme.message) == ("permanent", True)
