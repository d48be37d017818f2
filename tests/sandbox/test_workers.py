"""The worker processes: what they may do, and how programs share them."""

import asyncio
import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from ptc_contracts import UsageError
from ptc_contracts.sandbox import pipes, pool, process, program
from ptc_contracts.sandbox.program import End, RunningProgram

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
ADD = "let n = 0; for (const i of [1, 2]) n += await tools.echo(Math.random()); text(n)"


@pytest.fixture(autouse=True)
def workers(monkeypatch):
    fresh = pool.WorkerPool()
    monkeypatch.setattr(program, "POOL", fresh)
    yield fresh
    for worker in (*fresh.shared, *fresh.private):
        worker.stop()


def paused(code=ADD):
    """A program that gives 42 when its second call is answered with 22."""
    running = RunningProgram(code, ["echo"])
    running.start()
    running.resume({0: "20"})
    return running


def python(script, *arguments):
    done = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    return done.stdout


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@on_linux
def test_a_worker_has_no_secret_and_no_file_and_all_its_threads_are_confined(workers, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")
    paused()
    for each in workers.processes():
        folder = Path(f"/proc/{each.pid}")
        assert b"sk-secret" not in (folder / "environ").read_bytes()
        assert all("Seccomp:\t2" in status.read_text() for status in folder.glob("task/*/status"))
        assert psutil.Process(each.pid).open_files() == []
    assert workers.processes()


@on_linux
def test_the_kernel_denies_a_worker_files_sockets_processes_and_new_code(tmp_path):
    script = """
import json, mmap, os, socket, subprocess, sys, threading
from ptc_contracts.sandbox.worker import serving
folder, port = sys.argv[1], int(sys.argv[2])
attempts = {
    "read": lambda: open(f"{folder}/mine"),
    "create": lambda: open(f"{folder}/new", "w"),
    "delete": lambda: os.remove(f"{folder}/mine"),
    "list": lambda: os.listdir(folder),
    "connect": lambda: socket.socket().connect(("127.0.0.1", port)),
    "fork": lambda: os.fork() or os._exit(0),
    "exec": lambda: os.execv(sys.executable, [sys.executable, "-c", ""]),
    "signal": lambda: os.kill(os.getppid(), 0),
    "code": lambda: mmap.mmap(-1, 4096, prot=mmap.PROT_WRITE | mmap.PROT_EXEC),
}
denied = []
def attempt_all():
    for name, attempt in attempts.items():
        try:
            attempt()
        except PermissionError:
            denied.append(name)
serving.prepare(confined=True)
thread = threading.Thread(target=attempt_all)
thread.start()
thread.join()
print(json.dumps([denied, list(attempts), dict(os.environ)]), flush=True)
os._exit(0)
"""
    (tmp_path / "mine").write_text("mine")
    with socket.create_server(("127.0.0.1", 0)) as server:
        denied, attempted, environment = json.loads(python(script, str(tmp_path), str(server.getsockname()[1])))
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert denied == attempted
    assert environment.keys() == {"TZ", "LC_ALL"}
    assert [file.name for file in tmp_path.iterdir()] == ["mine"]


@on_linux
def test_a_worker_that_cannot_be_confined_runs_nothing_unless_that_is_asked_for(workers, monkeypatch):
    other_processor = "import os; os.uname = lambda: os.uname_result(['', '', '', '', 'vax']); "
    monkeypatch.setattr(process, "_BOOT", other_processor + process._BOOT)
    with pytest.raises(UsageError, match=r"cannot start the JavaScript sandbox: .*vax.*PTCC_SANDBOX_UNCONFINED=1"):
        RunningProgram("text(1)", []).start()
    monkeypatch.setenv("PTCC_SANDBOX_UNCONFINED", "1")
    assert RunningProgram("text(1)", []).start() == End("1")


@pytest.mark.parametrize(
    ("obstacle", "why"),
    [
        ("import sys; sys.modules['tree_sitter'] = None; ", "tree_sitter"),
        pytest.param(
            "import resource; resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30)); ", "ulimit -v", marks=on_linux
        ),
    ],
)
def test_a_sandbox_that_cannot_start_says_why_and_blames_no_program(obstacle, why, monkeypatch):
    monkeypatch.setattr(process, "_BOOT", obstacle + process._BOOT)
    with pytest.raises(UsageError, match=f"cannot start the JavaScript sandbox: .*{why}"):
        RunningProgram("text(1)", []).start()


def test_programs_that_loop_leave_the_shared_worker_to_the_others(workers):
    waiting, shared = paused(), workers.shared[0].process
    loops = [RunningProgram("await null; for (;;) {}", [], seconds=600) for _ in range(4)]
    with ThreadPoolExecutor(4) as threads:
        ends = threads.map(RunningProgram.start, loops)
        try:
            until(lambda: len(workers.processes()) == 5)
            assert waiting.resume({1: "22"}) == End("42")
        finally:
            for each in loops:
                each.close()
        assert {end.error for end in ends} == {"the program was stopped"}
    assert workers.processes() == [shared]


def test_heavy_programs_take_turns_in_the_private_workers(workers, monkeypatch):
    monkeypatch.setattr(pool, "_LONG_PAUSE", 0)
    monkeypatch.setattr(program, "SHARED_SECONDS", 0)
    del workers.private[1:]
    first, second = paused(), paused()
    assert [first.resume({1: "22"}), second.resume({1: "23"})] == [End("42"), End("43")]
    assert workers.private[0].process is None


def test_a_paused_program_survives_the_loss_of_its_worker(workers):
    waiting = [paused(), paused()]
    workers.kill()
    assert [each.resume({1: "22"}) for each in waiting] == [End("42")] * 2


@on_linux
def test_the_deadline_holds_when_the_worker_cannot_keep_it(workers, monkeypatch):
    monkeypatch.setattr(process, "_PATIENCE", 0.3)
    waiting = paused()
    os.kill(workers.shared[0].process.pid, signal.SIGSTOP)
    assert waiting.resume({1: "22"}) == End("42")


def test_many_paused_programs_share_a_few_processes(workers, monkeypatch):
    monkeypatch.setattr(pool, "PAUSED", 8)
    del workers.shared[2:]
    programs = [RunningProgram(f"text({n} + await tools.echo({{}}))", ["echo"]) for n in range(60)]
    with ThreadPoolExecutor(20) as threads:
        list(threads.map(RunningProgram.start, programs))
        assert sum(len(worker.loaded) for worker in workers.shared) <= 16
        ends = list(threads.map(lambda each: each.resume({0: "1"}), programs))
    assert ends == [End(str(n + 1)) for n in range(60)]


def test_closed_programs_are_freed(workers):
    for _ in range(20):
        paused().close()
    assert paused().resume({1: "22"}) == End("42")
    until(lambda: psutil.Process(workers.shared[0].process.pid).num_threads() < 10)
    assert (workers.shared[0].loaded, workers.shared[0].assigned) == ({}, set())


def test_a_slow_step_blocks_neither_the_event_loop_nor_many_threads():
    threads = set()

    async def in_thread(work):
        return await asyncio.to_thread(lambda: threads.add(threading.get_ident()) or work())

    async def main():
        hung = RunningProgram("for (;;) {}", [], seconds=600)
        looping = asyncio.create_task(hung.aadvance(None, in_thread))
        ends = await asyncio.gather(*(RunningProgram(f"text({n})", []).aadvance(None, in_thread) for n in range(50)))
        assert not looping.done()
        hung.close()
        await looping
        return ends

    assert asyncio.run(main()) == [End(str(n)) for n in range(50)]
    assert len(threads) <= 4


def test_a_step_that_gets_no_thread_leaves_the_worker_to_others():
    async def no_thread(work):
        raise UsageError("no thread")

    with pytest.raises(UsageError, match="no thread") as raised:
        asyncio.run(RunningProgram("for (;;) {}", []).aadvance(None, no_thread))
    assert RunningProgram("text(1)", []).start() == End("1"), raised  # Its traceback keeps the step alive.


def test_the_pipes_that_windows_uses_carry_large_values(monkeypatch):
    monkeypatch.setattr(process, "Pipes", pipes.ThreadedPipes)
    running = RunningProgram("text((await tools.echo('x'.repeat(2e5))).length)", ["echo"])
    [call] = running.start().calls
    assert running.resume({0: call.arguments}) == End("200000")


@on_linux
def test_a_paused_program_goes_on_in_both_sides_of_a_fork():
    script = f"""
import os, sys
from ptc_contracts.sandbox import pool, program
running = program.RunningProgram({ADD!r}, ["echo"])
running.start()
running.resume({{0: "20"}})
[worker] = pool.POOL.processes()
if os.fork() == 0:
    print(running.resume({{1: "1"}}).text)
    sys.exit()
os.wait()
print(running.resume({{1: "22"}}).text, pool.POOL.processes() == [worker])
"""
    assert python(script).split() == ["21", "42", "True"]


def test_no_worker_outlives_its_parent():
    script = """
import threading, time
from ptc_contracts.sandbox import pool, program
threading.Thread(target=program.RunningProgram("for (;;) {}", [], seconds=600).start).start()
while len(pool.POOL.processes()) < 2:
    time.sleep(0.01)
time.sleep(0.5)
print(*(each.pid for each in pool.POOL.processes()), flush=True)
"""

    def has_ended(worker):
        try:
            return worker.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        children = [psutil.Process(int(pid)) for pid in parent.stdout.readline().split()]
        parent.kill()
    assert len(children) == 2
    until(lambda: all(map(has_ended, children)))
