"""The keys of `once_per … across: runs`."""

import json
import subprocess
import sys
import time
from contextlib import ExitStack, closing

import pytest

import ptc_contracts as ptc
from ptc_contracts.journal.base import KeyClaim

from support import DONE, charge

MINE = KeyClaim(None, False)
BRIEFLY = 0.3


def test_a_key_has_one_holder_who_may_claim_it_again(journal):
    assert [journal.claim_key("k", "one", "a", None) for _ in range(2)] == [MINE, MINE]
    assert (
        journal.claim_key("k", "two", "b", None) == journal.claim_key("k", "one", "c", None) == KeyClaim("one", False)
    )
    assert journal.claim_key("other", "two", "b", None) == MINE


def test_only_the_holder_settles_a_key_and_only_once(journal):
    journal.settle_key("k", "a", "written")
    assert journal.claim_key("k", "one", "a", None) == MINE
    journal.settle_key("k", "b", "unused")
    for outcome in ("written", "unused", "denied"):
        journal.settle_key("k", "a", outcome)
        assert journal.claim_key("k", "two", "b", None) == KeyClaim("one", False)
        assert journal.claim_key("k", "one", "a", None) == MINE


def test_a_denial_is_reported_until_a_write_is_made(journal):
    reported = []
    for holder, outcome in zip("abcde", ("unused", "denied", "unused", "written", "unused"), strict=True):
        reported.append(journal.claim_key("k", "one", holder, 0))
        journal.settle_key("k", holder, outcome)
    assert reported == [KeyClaim(None, after_denial) for after_denial in (False, False, True, True, False)]


def test_a_key_expires_from_when_it_was_first_written(journal):
    for key, keep_for in (("held", 0), ("written", BRIEFLY), ("longer", 3600), ("always", None)):
        journal.claim_key(key, "one", key, keep_for)
        if key != "held":
            journal.settle_key(key, key, "written")
    time.sleep(BRIEFLY + 0.01)
    assert journal.claim_key("written", "one", "written", BRIEFLY) == MINE  # A resume, which begins no new period.
    journal.settle_key("written", "written", "written")
    taken = [journal.claim_key(key, "two", "b", None).taken_by for key in ("held", "written", "longer", "always")]
    assert taken == ["one", None, "one", "one"]
    assert journal.claim_key("written", "one", "written", BRIEFLY).taken_by == "two"


def test_pruning_frees_no_key_even_for_a_new_run_of_the_same_id(journal, start):
    start(journal, DONE, run_id="one")
    start(journal, [charge("a")], run_id="paused")
    for key, keep_for in (("written", None), ("held", None), ("held briefly", 0), ("denied", None)):
        journal.claim_key(key, "one", key, keep_for)
    journal.settle_key("written", "written", "written")
    journal.settle_key("denied", "denied", "denied")
    for run_id in ("paused", "not yet committed"):
        journal.claim_key(run_id, run_id, run_id, 0)
    assert journal.prune(0) == 1
    for key in ("written", "held"):
        journal.settle_key(key, key, "unused")
        assert journal.claim_key(key, "one", key, None) == KeyClaim("one", False)
    assert journal.claim_key("held briefly", "two", "b", None) == MINE
    assert journal.claim_key("denied", "two", "b", None) == KeyClaim(None, True)
    for run_id in ("paused", "not yet committed"):
        assert journal.claim_key(run_id, "two", "b", None).taken_by == run_id
        assert journal.claim_key(run_id, run_id, run_id, 0) == MINE


RACER = """
import json, os, sys, ptc_contracts as ptc
place, me = sys.argv[1:]
journal = ptc.open_journal(place)
print(flush=True); input()
print(json.dumps([journal.claim_key(f"k{n}", me, f"{me}{n}", None).taken_by or me for n in range(60)]), flush=True)
os._exit(0)
"""


@pytest.mark.parametrize("format", [1, 2])
def test_processes_that_race_agree_on_one_holder_and_their_claims_outlive_them(place, format, load_format_1):
    if format == 1:
        load_format_1(place)
    else:
        with closing(ptc.open_journal(place)) as journal:
            for n, outcome in enumerate(["unused", "denied", "written"] * 10):
                journal.claim_key(f"k{n}", "earlier", "a", 0)
                journal.settle_key(f"k{n}", "a", outcome)
    with ExitStack() as stack:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        racers = [
            stack.enter_context(subprocess.Popen([sys.executable, "-c", RACER, place, me], **pipes)) for me in "wxyz"
        ]
        for racer in racers:
            racer.stdout.readline()
        for racer in racers:
            racer.stdin.write(b"\n")
        holders = [json.loads(racer.stdout.read()) for racer in racers]
    with closing(ptc.open_journal(place)) as journal:
        stored = [journal.claim_key(f"k{n}", "later", "b", None).taken_by for n in range(60)]
    assert holders == [stored] * 4
    assert set(stored) <= set("wxyz")
