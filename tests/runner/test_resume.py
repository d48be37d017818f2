import asyncio
import json
import os
import signal
import subprocess
import sys
import threading

import pytest

import ptc_contracts as ptc

from support import DONE, HANDLERS, IDS, ROOT, call, charge, codes, pay, raises, serving, shop


def test_approvals_can_be_answered_one_at_a_time_and_twice(journal):
    with serving([charge("a"), charge("b")], DONE) as api:
        host = {"handlers": HANDLERS, "client": api.client(), "journal": journal}
        paused = ptc.run(shop(pay("")), IDS, **host)
        a, b = paused.approvals
        with pytest.raises(ptc.UsageError, match="no approval `nope`"):
            ptc.resume(paused.run_id, approved=[a, "nope"], **host)
        assert ptc.resume(paused.run_id, approved=[a], by="ada", **host).approvals == [b]
        done = ptc.resume(paused.run_id, approved=[a], denied=[b.id], **host)
        assert (done.status, [write.args["id"] for write in done.writes]) == ("completed", ["a"])
        assert ptc.resume(paused.run_id, journal=journal) == done
        with pytest.raises(ptc.UsageError, match="both approved and denied"):
            ptc.resume(paused.run_id, approved=[b], **host)


@pytest.mark.parametrize(
    ("resolution", "runs", "outcome", "status"),
    [
        ("done", 0, "done", "completed"),
        (("done", {"receipt": "r"}), 0, "done", "completed"),
        ("failed", 0, "failed", "failed"),
        ("retry", 1, "done", "completed"),
    ],
)
def test_an_unknown_write_waits_to_be_resolved(journal, resolution, runs, outcome, status):
    ran = []
    with serving([charge("a")], DONE) as api:
        stopped = ptc.run(
            shop(pay()), IDS, handlers=HANDLERS | {"charge": raises(OSError())}, client=api.client(), journal=journal
        )
        host = {
            "handlers": HANDLERS | {"charge": lambda **args: ran.append(args) or {"receipt": "r"}},
            "client": api.client(),
        }
        assert codes(ptc.resume(stopped, **host)) == ["write-outcome-unknown"]
        result = ptc.resume(stopped, resolved={stopped.writes[0].id: resolution}, **host)
    assert (len(ran), result.writes[0].outcome, result.status) == (runs, outcome, status)


def test_a_run_that_is_being_driven_is_left_alone(journal):
    def handler(id, cents):
        with pytest.raises(ptc.RunBusy):
            ptc.resume("one", journal=journal)
        return {"receipt": ""}

    with serving([charge("a")], DONE) as api:
        host = {"handlers": HANDLERS | {"charge": handler}, "client": api.client(), "journal": journal, "run_id": "one"}
        assert ptc.run(shop(pay()), IDS, **host).status == "completed"
        with pytest.raises(ptc.JournalError, match="already has a run"):
            ptc.run(shop(pay()), IDS, **host)


def test_cancelling_lets_the_write_in_flight_finish_and_starts_no_other(journal):
    ran = []

    async def main(api):
        async def handler(id, cents):
            if id == "a":
                task.cancel()
                await asyncio.sleep(0.02)
            ran.append(id)
            return {"receipt": ""}

        host = {"handlers": HANDLERS | {"charge": handler}, "client": api.client(), "journal": journal}
        task = asyncio.create_task(ptc.arun(shop(pay()), IDS, run_id="one", **host))
        with pytest.raises(asyncio.CancelledError):
            await task
        assert ran == ["a"]
        return await ptc.aresume("one", **host)

    with serving([charge("a"), charge("b")], DONE) as api:
        result = asyncio.run(main(api))
    assert (result.status, result.violations, ran) == ("completed", [], ["a", "b"])


def test_leaving_a_stream_early_leaves_a_run_that_resumes(journal):
    with serving([charge("a"), charge("b")], DONE) as api:
        host = {"handlers": HANDLERS, "client": api.client(), "journal": journal}
        stream = ptc.stream(shop(pay()), IDS, **host)
        next(update for update in stream if update.kind == "call")
        assert ptc.resume(stream.run_id, **host).status == "completed"


def test_ctrl_c_leaves_a_run_that_resumes(journal):
    if os.name != "posix":
        pytest.skip("needs POSIX signals")
    release = threading.Event()

    def interrupting(id):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        release.wait()

    with serving([call("price", {"id": "a"})], DONE) as api:
        host = {"client": api.client(), "journal": journal}
        with pytest.raises(KeyboardInterrupt):
            ptc.run(shop(pay()), IDS, handlers=HANDLERS | {"price": interrupting}, run_id="one", **host)
        release.set()
        assert ptc.resume("one", handlers=HANDLERS, **host).status == "completed"


# The driver forks once for each point at which it could die: before and after every commit and every write.
CRASHES = """
import itertools, json, os, signal, sys
import openai, ptc_contracts as ptc
from ptc_contracts.journal.sqlite import SqliteJournal
from support import *

url, idempotent, runtime = sys.argv[1:]
stages = total(more="handoff: [{to: pay}]") + pay("approval: args.id == 'b'")
if runtime == "local":  # One program makes all the calls.
    stages = total().replace("price: {", "charge: {in_program: true, approval: args.id == 'b'}\\n      price: {")
contract = shop(stages, charge=f"idempotent: {idempotent}").using(runtime=runtime)
client = openai.OpenAI(base_url=url, api_key="none")
ptc.resume, ptc.wrap

def attempt(point, action):
    if pid := os.fork():
        return os.waitpid(pid, 0)[1] == 0
    countdown = itertools.count()
    def maybe_die():
        if next(countdown) == point and action == "run":
            os.kill(os.getpid(), signal.SIGKILL)
    class Mortal(SqliteJournal):
        def append(self, *args):
            maybe_die(); super().append(*args); maybe_die()
    def write(id, cents, idempotency_key):
        maybe_die()
        with open(f"{point}.log", "a") as log:
            print(id, idempotency_key, file=log)
        maybe_die()
        return {"receipt": id}
    host = dict(handlers=HANDLERS | {"charge": write}, client=client, approve=lambda _: True)
    host["journal"] = Mortal(f"{point}.db")
    if action == "run":
        ptc.run(contract, IDS, run_id="r", **host)
    elif host["journal"].runs():
        first = result = ptc.resume("r", **host)
        log = open(f"{point}.log", "a+"); log.seek(0); written = log.read()
        for each in first.writes:
            if each.outcome == "unknown":
                result = ptc.resume("r", resolved={each.id: "done" if each.id in written else "retry"}, **host)
        log.seek(0)
        print(json.dumps([first.to_dict(), written, result.status, log.read()]), flush=True)
    os._exit(0)

for point in itertools.count():
    if attempt(point, "run"):
        break
    assert attempt(point, "resume")
"""


WRITING_PROGRAM = """const prices = await Promise.all(["a", "b"].map((id) => tools.price({ id })));
await Promise.all(["a", "b"].map((id) => tools.charge({ id, cents: 100 })));
await tools.charge({ id: "c", cents: 100 });
return { cents: prices[0].cents + prices[1].cents };"""


@pytest.mark.parametrize(("idempotent", "runtime"), [(False, "hosted"), (True, "hosted"), (False, "local")])
def test_a_kill_at_any_step_neither_repeats_nor_loses_a_write(tmp_path, idempotent, runtime):
    if not hasattr(os, "fork"):
        pytest.skip("needs fork")
    from support import honest

    def model(request):
        if runtime == "local":
            return [call("run_program", {"code": WRITING_PROGRAM})]
        answered = sum(item.get("type") == "function_call_output" for item in request["input"])
        if request["tools"][0]["type"] != "function":
            return honest()[bool(answered)]
        return {0: [charge("a"), charge("b")], 2: [charge("c")], 3: DONE}[answered]

    with serving(*[model] * 2000) as api:
        command = [sys.executable, "-c", CRASHES, api.url, str(idempotent), runtime]
        env = os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT / "tests"), *sys.path])}
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    trials = [json.loads(line) for line in done.stdout.splitlines()]
    assert len(trials) > 20
    for first, written, status, log in trials:
        reported = {write["args"]["id"]: write["outcome"] for write in first["writes"]}
        assert {line[0] for line in written.splitlines()} <= reported.keys()
        assert first["status"] == "completed" or (not idempotent and "unknown" in reported.values())
        executions = set(log.splitlines()) if idempotent else log.splitlines()
        assert (status, sorted(line[0] for line in executions)) == ("completed", ["a", "b", "c"])
    assert idempotent or any(first["status"] == "failed" for first, *_ in trials)


def test_a_run_on_a_server_of_your_own_is_not_resumed_at_the_vendor(tmp_path, monkeypatch):
    host = {"handlers": HANDLERS, "journal": tmp_path / "runs.db"}
    with serving([charge("a")], DONE) as api:
        paused = ptc.run(shop(pay("")), IDS, client=api.client(), **host)
        with pytest.raises(ptc.UsageError, match="a server of your own"):  # With no key set, nothing could be sent.
            ptc.resume(paused.run_id, approved=paused.approvals, **host)
        monkeypatch.setenv("OPENAI_BASE_URL", api.url)
        monkeypatch.setenv("OPENAI_API_KEY", "none")
        assert ptc.resume(paused.run_id, approved=paused.approvals, **host).status == "completed"
