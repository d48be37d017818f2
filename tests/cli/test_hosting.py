import os
import select
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from ptc_contracts.integrations.mcp.addresses import without_secrets

from support import SHOP, charge, message, pay, serving

HANDLERS = """
import os, sys, time

def price(id): ...

def charge(id, cents):
    if id == "lost":
        raise TimeoutError
    if id == "slow":
        print("charging", file=sys.stderr, flush=True)
        while not os.path.exists("go"):
            time.sleep(0.01)
    return {"receipt": id}
"""
RUN = ("run", "stage.yaml", "--input", "input.json", "--handlers", "handlers.py", "--run-id", "one")


@pytest.fixture
def charging(ptcc, monkeypatch):
    @contextmanager
    def start(id, approval):
        head = "ptc: 1\nname: shop\nmodel: gpt-5.6-terra\n"
        Path("stage.yaml").write_text(head + SHOP.format(stages=pay(f"approval: {approval}"), price="", charge=""))
        Path("input.json").write_text('{"ids": []}')
        Path("handlers.py").write_text(HANDLERS)
        with serving([charge(id)], [message("Done.")]) as api:
            monkeypatch.setenv("OPENAI_BASE_URL", api.url)
            monkeypatch.setenv("OPENAI_API_KEY", "none")
            yield

    return start


class Terminal:
    def __init__(self, typed_ahead=b"", words=RUN):
        self.fd, theirs = pytest.importorskip("pty").openpty()
        self.screen = ""
        os.write(self.fd, typed_ahead)
        command = [sys.executable, "-m", "ptc_contracts", *words]
        self.process = subprocess.Popen(command, stdin=theirs, stderr=theirs, stdout=subprocess.PIPE, text=True)
        self._theirs = theirs

    def wait_for(self, text):
        while text not in self.screen:
            assert select.select([self.fd], [], [], 60)[0], self.screen
            self.screen += os.read(self.fd, 1 << 16).decode(errors="replace")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()
        os.close(self.fd)
        os.close(self._theirs)


@pytest.mark.parametrize(("typed_ahead", "answer", "written"), [(b"y\ny", b"n\n", False), (b"n\n", b"y\n", True)])
def test_a_terminal_shows_progress_and_takes_only_what_is_typed_after_it_asks(charging, typed_ahead, answer, written):
    with charging("a", "always"), Terminal(typed_ahead) as terminal:
        terminal.wait_for("approve? ")
        os.write(terminal.fd, answer)
        assert terminal.process.wait(60) == 0
        assert ("write done: charge" in terminal.process.stdout.read()) == written
    assert "charge needs approval" in terminal.screen
    assert "pay: 1 response" in terminal.screen


def test_ctrl_c_during_a_write_says_why_it_waits(charging, ptcc):
    with charging("slow", "never"), Terminal() as terminal:
        terminal.wait_for("charging")
        terminal.process.send_signal(signal.SIGINT)
        terminal.wait_for("a write that has started is waited for")
        Path("go").touch()
        terminal.wait_for("go on with: ptcc resume one")
        assert terminal.process.wait(60) == 130
        assert "write done: charge" in ptcc("resume", "one", "--handlers", "handlers.py").out


@pytest.mark.parametrize(("words", "kept"), [(["--stream"], "stream"), (["--transport", "websocket"], "websocket")])
def test_the_hint_keeps_the_transport(charging, ptcc, words, kept):
    with charging("a", "always"):
        assert f"--handlers handlers.py --transport {kept} --approve " in ptcc(*RUN, *words).out


def test_the_hint_for_an_unknown_write_asks_for_its_result(charging, ptcc):
    with charging("lost", "never"):
        command = ptcc(*RUN).out.partition("then: ptcc ")[2].partition("   ")[0].split()
        assert command[-1].endswith("=done:RESULT.json")
        Path("RESULT.json").write_text('{"receipt": "found"}')
        assert ptcc(*command).status == 0


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ("mcp.json#time", None),
        ("uvx mcp-server-time", None),
        ("npx -y @acme/server --read-only", None),
        ("TOKEN=${TOKEN} server --key=${KEY}", None),
        ("http://127.0.0.1:8000/mcp", None),
        ("https://example.com/v1/mcp?key=${KEY}", None),
        ("TOKEN=hunter server", "… server"),
        ("server --token hunter -phunter --key=hunter", "server --token … … …"),
        ("npx db postgres://ada:hunter@db/shop", "npx db …"),
        ("https://example.com/s/hunter/mcp", "https://example.com/…"),
        ("https://example.com/mcp?k=hunter", "https://example.com/…"),
        ("https://ada:hunter@example.com/mcp", "https://…@example.com/mcp"),
    ],
)
def test_the_hint_leaves_out_what_may_be_secret(given, shown):
    assert without_secrets(given) == (shown or given)
