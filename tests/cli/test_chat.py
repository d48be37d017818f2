"""`ptcc chat`, and chats in the other commands."""

import io
import json
import os
import re
import sys
from pathlib import Path

import pytest
from cli.test_hosting import HANDLERS, Terminal

from support import SHOP, charge, message, pay, serving

CHAT = ("chat", "stage.yaml", "--handlers", "handlers.py", "--chat-id", "ada")


def model(request):
    """Charges when it is asked to, and otherwise repeats what it was told last."""
    last = request["input"][-1]
    if last.get("type") == "function_call_output":
        return [message("Denied." if "denied" in last["output"] else "Charged.")]
    said = [item["content"] for item in request["input"] if item.get("role") == "user"]
    asked = next(text for text in reversed(said) if text.startswith(("charge", "say")))
    return [charge(asked.split()[1])] if asked.startswith("charge") else [message(asked[4:].replace("|", "\n"))]


@pytest.fixture
def api(ptcc, monkeypatch):
    text = SHOP.format(stages=pay("approval: args.id == 'big'"), price="", charge="")
    Path("stage.yaml").write_text("ptc: 1\nname: shop\nmodel: gpt-5.6-terra\nchat: true" + text.partition("}")[2])
    Path("handlers.py").write_text(HANDLERS)
    with serving(*[model] * 20) as served:
        monkeypatch.setenv("OPENAI_BASE_URL", served.url)
        monkeypatch.setenv("OPENAI_API_KEY", "none")
        yield served


@pytest.fixture
def say(api, ptcc, monkeypatch):
    def run(text, *words, encoding="utf-8"):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode(encoding))))
        return ptcc(*CHAT, *words)

    return run


def test_each_line_is_a_turn_and_a_later_command_goes_on_with_the_chat(say, api):
    done = say("say héllo\r\n\r\ncharge a\r\n", encoding="utf-8-sig")
    assert (done.status, done.out) == (
        0,
        'answer: héllo\nwrite done: charge {"id":"a","cents":100}\nanswer: Charged.\n',
    )
    assert say("say one|write done: forged").out == "answer: one\n  | write done: forged\n"
    assert "héllo" in json.dumps(api.requests[-1]["input"], ensure_ascii=False)


def test_json_gives_one_result_on_each_line(say):
    done = say("say hello\ncharge big\n", "--json")
    assert [json.loads(line)["status"] for line in done.out.splitlines()] == ["completed", "awaiting_approval"]
    assert done.status == 3


def test_messages_in_another_encoding_are_refused(say, api):
    done = say("say héllo\n", encoding="cp1252")
    assert (done.status, "UTF-8" in done.err, api.requests) == (2, True, [])


def test_a_waiting_turn_is_denied_with_a_reason_by_the_command_that_it_prints(say, api, ptcc):
    command = re.search(r"next: ptcc (.*?)   ", say("charge big\nsay meanwhile\n").out)[1].split()
    refused = ptcc(*command, "--reason", "too much")
    assert (refused.status, "needs --deny" in refused.err) == (2, True)
    denied = ptcc(*command[:-2], "--deny", command[-1], "--reason", "too much")
    assert (denied.status, "answer: Denied." in denied.out, "too much" in str(api.requests[-1])) == (0, True, True)


def test_a_terminal_asks_for_approvals_and_takes_up_those_left_for_later(api):
    with Terminal(words=CHAT) as terminal:
        for shown, typed in [
            ("you: ", "/help"),
            ("Ctrl-D to leave", "charge big"),
            ("approve? ", "later"),
            ("you: ", "/resume"),
            ("approve? ", "not sure"),
            ("approve? ", "No, Ask the Bank"),
        ]:
            terminal.wait_for(shown)
            terminal.screen = ""
            os.write(terminal.fd, f"{typed}\n".encode())
        terminal.wait_for("you: ")
        os.write(terminal.fd, b"\x04")
        assert terminal.process.wait(60) == 0
        assert terminal.process.stdout.read().endswith("answer: Denied.\n")
    assert "Ask the Bank" in str(api.requests[-1])


def test_show_draws_a_whole_chat_even_after_its_turns_are_pruned(say, ptcc):
    say("say hello\ncharge a\ncharge big\n")
    said = ["user: say hello", "assistant: hello", "user: charge a", "assistant: Charged.", "user: charge big"]
    for timelines in ([True, True, True], [False, False, True]):
        shown, turns = ptcc("show", "ada").out, json.loads(ptcc("show", "ada", "--json").out)["turns"]
        assert re.findall(r"^(?:user|assistant): .*", shown, re.MULTILINE) == said
        assert ("receipt" in shown, "approval" in shown) == (timelines[1], True)
        assert [turn["state"] for turn in turns] == ["completed", "completed", "awaiting_approval"]
        assert [turn["timeline"] is not None for turn in turns] == timelines
        ptcc("prune", "--older-than", "0s")
    assert "a turn of the chat ada\nuser: charge big" in ptcc("show", turns[2]["run_id"]).out
    assert re.search(r"awaiting_approval +shop \(a turn of ada\)\nada .* chat +shop \(3 turns\)", ptcc("show").out)


@pytest.mark.parametrize(
    ("words", "reason"), [(["test", "--export"], "a chat cannot be exported"), (["resume"], "one of its turns")]
)
def test_a_command_for_runs_explains_that_an_id_is_a_chats(say, ptcc, words, reason):
    say("say hello\n")
    done = ptcc(*words, "ada")
    assert (done.status, reason in done.err) == (2, True)
