"""Journals that earlier releases wrote. If a change fails here, it would strand users' paused runs.

`formats/record.py` recorded whole runs. Here each is cut after every commit, as a crash or a pause would leave it, and
resumed. What is expected is read from the stored JSON, so it does not depend on the code under test.
"""

import json
import lzma
import sqlite3
from contextlib import closing
from pathlib import Path

import httpx2
import openai
import pytest
from journal.formats.runs import RUNS, A, pay
from journal.formats.shop import WRITES, Job, Shop, as_written, next_turn

import ptc_contracts as ptc
from ptc_contracts.cli import main

from support import HANDLERS, message, response, serving

FORMATS = Path(__file__).parent / "formats"
DUMP = (FORMATS / "1.sql").read_text(encoding="utf-8").splitlines()
STORED = {
    run["name"]: run for run in map(json.loads, lzma.decompress((FORMATS / "0.1.0.jsonl.xz").read_bytes()).splitlines())
}
ITEMS = "Program Call HostedCall ToolSearch ProgramOutput Answer Refusal"
EVENTS = """RunStarted StageEntered ModelResponded ProgramAdvanced RequestFailed CallReturned CallFailed
ApprovalAnswered WriteResolved DeadlinePassed Interrupted Resumed"""
"""`ConversationBroke` and `ConversationEnded` are never stored: only a watcher sends them, and it has no journal."""
DECISIONS = "AskModel RunProgram Unpin Execute Grant Offer Reply AskApproval Report Accept EndStage Pause Finish"


class Cut:
    """A stored run up to one of its commits."""

    def __init__(self, name, length=None):
        self.name, self.commits = name, STORED[name]["commits"][:length]
        self.state = self.commits[-1]["state"]
        self.steps = [step for commit in self.commits for step in json.loads(commit["row"][2])]

    def events(self, kind):
        return [step["event"] for step in self.steps if step["event"]["type"] == kind]

    def decisions(self, kind):
        return [each for step in self.steps for each in step["decisions"] if each["type"] == kind]

    def store(self, path):
        """Write it to a journal with the tables of format 1."""
        with closing(sqlite3.connect(path)) as db, db:
            db.execute("PRAGMA synchronous = OFF")
            for statement in DUMP:
                if statement.startswith(("CREATE", 'INSERT INTO "ptcc_format"')):
                    db.execute(statement)
            run = self.name, self.state, self.steps[0]["at"], self.steps[-1]["at"], len(self.steps)
            db.execute("INSERT INTO ptcc_runs VALUES (?, 'shop', ?, ?, ?, ?)", run)
            for row in (STORED[self.name]["header"], *(commit["row"] for commit in self.commits)):
                db.execute("INSERT INTO ptcc_log VALUES (?, ?, ?, ?)", (self.name, *row))
        return path

    def approvals(self, granted):
        """The approvals that were asked for and then granted (True), denied (False) or left waiting (None)."""
        answers = {each["id"]: each["granted"] for each in self.events("ApprovalAnswered")}
        asked = [ptc.Approval(**each["approval"]) for each in self.decisions("AskApproval")]
        return [approval for approval in asked if answers.get(approval.id) is granted]

    def writes_in_doubt(self):
        """The writes that may have started and have no outcome, less those that are safe to send again."""
        started = {}
        for step in self.steps:
            for id in step["event"].get("unstarted", ()):
                started.pop(id, None)
            for each in step["decisions"]:
                if each["type"] in ("Execute", "Grant") and each["tool"] in set(WRITES) - {"book"}:
                    started[each["id"]] = as_written(each["tool"], each["args"])
                elif each["type"] == "Reply":
                    started.pop(each["id"], None)
        return list(started.values())


class Resumption:
    """The current release, a model and a person, who between them take a stored run to its end."""

    def __init__(self, cut, written, path, jobs=None):
        self.cut, self.run, self.shop, self.journal = cut, RUNS[cut.name], Shop(written), cut.store(path)
        self.jobs, self.requests, self.asked, self.retried = jobs or self.run.jobs, 0, [], []
        http = httpx2.Client(transport=httpx2.MockTransport(self._respond))
        self.client = openai.OpenAI(api_key="none", base_url="http://model.invalid/v1", http_client=http)

    def _respond(self, request):
        self.requests += 1
        return httpx2.Response(200, json=response(*next_turn(self.jobs, self.shop, json.loads(request.content))))

    def _grants(self, approval):
        self.asked.append(approval)
        return as_written(approval.tool, approval.args) not in self.run.denied

    def resume(self, **answers):
        host = {"handlers": self.shop.handlers(), "client": self.client, "journal": self.journal}
        return ptc.resume(self.cut.name, approve=self._grants, **host, **answers)

    def answer_what_was_asked(self):
        """The person answers under the ids that the earlier release gave out."""
        answers = {"approved": [], "denied": []}
        for approval in self.cut.approvals(None) if self.cut.state == "awaiting_approval" else ():
            answers["approved" if self._grants(approval) else "denied"].append(approval.id)
        return self.resume(**answers)

    def resolve(self, result, unknown):
        happened = len(self.shop.written) > sum(write.outcome == "done" for write in result.writes)
        self.retried = [] if happened else seen([unknown])
        return self.resume(resolved={unknown.id: "done" if happened else "retry"})


def seen(writes):
    return [as_written(write.tool, write.args) for write in writes]


def check_unknown_outcomes_stay_unknown(resumption, result, before):
    for _ in range(2):
        unknown = [write for write in result.writes if write.outcome == "unknown"]
        assert seen(unknown) == resumption.cut.writes_in_doubt()
        if not unknown:
            return result
        assert (result.status, result.resumable, resumption.shop.written) == ("failed", True, before)
        result = resumption.resume()
    return resumption.resolve(result, *unknown)


def check_no_write_is_repeated_or_lost(resumption, result, before):
    after = resumption.shop.written
    new = after[len(before) + len(resumption.retried) :]  # A write that the person asked for comes first.
    assert [write for write in new if after.count(write) > 1] == []
    assert sorted(seen(write for write in result.writes if write.outcome == "done")) == sorted(after)


def check_passed_stages_stand(cut, result):
    for ended in cut.decisions("EndStage"):
        if ended["result"]:
            assert ended["result"].items() <= result.to_dict()["stages"][ended["stage"]].items()


def check_approvals_hold(resumption, new_writes):
    cut, asked = resumption.cut, seen(resumption.asked)
    granted, denied = seen(cut.approvals(True)), seen(cut.approvals(False))
    assert [write for write in asked if write in granted + denied or asked.count(write) > 1] == []
    needs_approval = [
        as_written(each.tool, each.args) for how in (True, False) for each in Cut(cut.name).approvals(how)
    ]
    for write in new_writes:
        assert write not in resumption.run.denied
        assert write not in needs_approval or write in granted + asked


def check_spending_is_kept(resumption, usage):
    cut = resumption.cut
    responses = [each["usage"] for each in cut.events("ModelResponded")]
    assert usage.requests == len(responses) + resumption.requests
    assert (usage.input_tokens, usage.output_tokens) == (100 * usage.requests, 10 * usage.requests)
    assert usage.cost >= sum(each["cost"] for each in responses) - 1e-12
    assert usage.calls >= len(cut.events("CallReturned"))


def resume_and_check(cut, before, path):
    resumption = Resumption(cut, before, path)
    result = check_unknown_outcomes_stay_unknown(resumption, resumption.answer_what_was_asked(), before)
    ends = [cut.state] if cut.state in ("completed", "rejected") else resumption.run.ends
    assert (result.status in ends, result.resumable) == (True, False), result.violations
    check_no_write_is_repeated_or_lost(resumption, result, before)
    check_passed_stages_stand(cut, result)
    check_approvals_hold(resumption, resumption.shop.written[len(before) :])
    check_spending_is_kept(resumption, result.usage)
    assert resumption.resume() == result
    assert main(["show", cut.name, "--all", "--journal", str(path)]) == 0


@pytest.mark.parametrize("name", STORED)
def test_a_released_run_resumes_from_every_commit(name, tmp_path):
    commits = STORED[name]["commits"]
    for length, commit in enumerate(commits, 1):
        # The process may have died at once, or just before its next commit, when a write had taken effect.
        moments = {len(each["written"]): each["written"] for each in commits[length - 1 : length + 1]}
        for count, written in moments.items():
            try:
                resume_and_check(Cut(name, length), written, tmp_path / f"{length}-{count}.db")
            except Exception as error:
                error.add_note(
                    f"cut after commit {length} of {len(commits)}, {commit['state']}, with {written} written"
                )
                raise


@pytest.mark.parametrize("name", ["repair", "repeated-write", "reworded-write", "float-residue-allowed"])
def test_a_stored_approval_covers_no_other_arguments(name, tmp_path):
    commits = STORED[name]["commits"]
    cut = Cut(name, 1 + [commit["state"] for commit in commits].index("awaiting_approval"))
    jobs = RUNS[name].jobs | {"settle": Job([A, pay("b", 11)])}
    resumption = Resumption(cut, cut.commits[-1]["written"], tmp_path / "runs.db", jobs)
    assert resumption.answer_what_was_asked().status == "completed"
    assert seen(resumption.asked) == [["pay", "b", 10], ["pay", "b", 11]]


def test_the_released_runs_hold_every_kind_of_step_and_every_stop():
    runs = [Cut(name) for name in STORED]
    steps = [step for run in runs for step in run.steps]
    assert {item["type"] for step in steps for item in step["event"].get("items", ())} == set(ITEMS.split())
    assert {step["event"]["type"] for step in steps} == set(EVENTS.split())
    assert {each["type"] for step in steps for each in step["decisions"]} == set(DECISIONS.split())
    states = {commit["state"] for run in runs for commit in run.commits}
    assert states == {"running", "awaiting_approval", "stopped", "completed", "rejected"}
    assert any(each["unstarted"] for run in runs for each in run.events("Interrupted"))


def test_a_whole_journal_of_format_1_is_shown_and_resumed(place, load_format_1, capsys):
    load_format_1(place)
    ran = []
    handlers = HANDLERS | {"charge": lambda id, cents, call: ran.append((call.run_id, id)) or {"receipt": id}}
    for run_id in ("completed", "repaired", "pinned", "unknown"):
        assert main(["show", run_id, "--journal", place]) == 0
        assert "rules held: covered, adds_up" in capsys.readouterr().out
        with serving([message("Done.")]) as api:
            host = {"handlers": handlers, "client": api.client(), "journal": place}
            found = ptc.resume(run_id, **host)
            resolved = {write.id: "done" for write in found.writes if write.outcome == "unknown"}
            done = ptc.resume(run_id, approved=found.approvals, resolved=resolved, **host)
        assert (done.status, done.output, done.answer) == ("completed", {"cents": 200}, "Done.")
    assert sorted(ran) == [("pinned", "b"), ("repaired", "b")]
