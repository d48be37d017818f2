import json
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from ptc_contracts import UsageError
from ptc_contracts.sandbox import pool
from ptc_contracts.sandbox.program import End, RunningProgram, Waiting

from support import recording


def play(code, tools=("echo",), reply=lambda call: call.arguments, **options):
    batches = []
    with RunningProgram(code, tools, **options) as program:
        step = program.start()
        while isinstance(step, Waiting):
            batches.append([(call.tool, call.arguments) for call in step.calls])
            step = program.resume({call.id: reply(call) for call in step.calls})
    return batches, step


@pytest.mark.parametrize("name", ["ptc-sequential", "ptc-sequential-stream"])
def test_a_recorded_program_gives_its_recorded_calls_and_result(name):
    outputs = [(each.get("response") or each["events"][-1]["response"])["output"] for each in recording(name)]
    results = {
        "getInventory": '{"sku":"sku_123","availableUnits":42}',
        "getDemand": '{"sku":"sku_123","requestedUnits":31}',
    }
    if name.endswith("stream"):  # That run's results came back with their keys in alphabetical order.
        results = {tool: json.dumps(json.loads(text), sort_keys=True) for tool, text in results.items()}
    batches, end = play(outputs[0][1]["code"], results, lambda call: results[call.tool])
    assert batches == [[(output[-1]["name"], output[-1]["arguments"])] for output in outputs[:2]]
    assert end == End(outputs[2][0]["result"])


def test_calls_started_together_arrive_together():
    code = "const r = await Promise.all([1, 2].map(n => tools.echo({n}))); text(await tools.echo(r)); text('é😀')"
    batches, end = play(code)
    assert batches == [[("echo", '{"n":1}'), ("echo", '{"n":2}')], [("echo", '[{"n":1},{"n":2}]')]]
    assert end == End('[{"n":1},{"n":2}]\né😀')


def test_a_program_has_no_console_network_files_timers_or_state():
    play("globalThis.left = 1; Array.prototype.left = 1")
    names = ["console", "fetch", "require", "process", "setTimeout", "WebAssembly", "Atomics", "left", "[].left"]
    assert (
        play(f"text([{', '.join(f'typeof {name}' for name in names)}].every(t => t == 'undefined'))")[1].text == "true"
    )
    assert "Not supported" in play("await import('fs')")[1].error


@pytest.mark.parametrize(
    ("code", "error"),
    [
        ("\nconst = 1", "SyntaxError: Unexpected token '=' (line 2)"),
        ("await tools.echo({});\n\nnull.x", "TypeError: Cannot read properties of null (reading 'x') (line 3)"),
        ("await tools.other({})", "TypeError: tools.other is not a function (line 1)"),
        ("throw {code: 7}", 'the program threw {"code":7}'),
        ("await new Promise(() => {})", "the program waits for a promise that nothing can settle"),
        ("await tools.echo({n: 1n})", "TypeError: Do not know how to serialize a BigInt (line 1)"),
        ("const f = () => f(); f()", "RangeError: Maximum call stack size exceeded (line 1)"),
        ("text('x'.repeat(11e6))", "the program emitted more than the limit of 10485760 characters"),
    ],
)
def test_a_fault_is_reported_with_its_line(code, error):
    assert play(code)[1].error == error


@pytest.mark.parametrize("loop", ["for (;;) {}", "for (;;) await null"])
def test_a_loop_after_await_is_stopped(loop):
    assert "longer than the limit of 0.1s" in play(f"await tools.echo({{}}); {loop}", seconds=0.1)[1].error


@pytest.mark.parametrize("block", ["new Array(1e6).fill(1.5)", "new Uint8Array(1e7).fill(1)"])
def test_a_memory_bomb_is_stopped(block, monkeypatch):
    monkeypatch.setattr(pool, "MEMORY_BYTES", 200 * 2**20)
    pool.POOL.close()
    assert "more memory" in play(f"await tools.echo({{}}); const all = []; for (;;) all.push({block})")[1].error


def test_the_clock_and_random_numbers_repeat():
    code = "text([Date.now(), new Date(), Date(), new Intl.DateTimeFormat().format(), new Date(5), Math.random()])"
    first, second = (play(code, now=86400)[1] for _ in range(2))
    assert first == second
    assert json.loads(first.text)[:2] == [86400000, "1970-01-02T00:00:00.000Z"]


def test_killing_one_program_does_not_spoil_a_paused_one():
    paused = RunningProgram(
        "let n = 0; for (const i of [1, 2]) n += await tools.echo(Math.random()); text(n)", ["echo"]
    )
    paused.start()
    paused.resume({0: "20"})
    hung = RunningProgram("for (;;) {}", [], seconds=60)
    threading.Timer(0.1, hung.close).start()
    assert hung.start().error == "the program was stopped"
    assert paused.resume({1: "22"}) == End("42")


def test_many_paused_programs_share_a_few_processes(monkeypatch):
    monkeypatch.setattr(pool, "PAUSED", 8)
    programs = [RunningProgram(f"text({n} + await tools.echo({{}}))", ["echo"]) for n in range(60)]
    with ThreadPoolExecutor(20) as threads:
        list(threads.map(RunningProgram.start, programs))
        assert len(pool.POOL.workers) <= pool.WORKERS
        ends = list(threads.map(lambda program: program.resume({0: "1"}), programs))
    assert ends == [End(str(n + 1)) for n in range(60)]


def test_every_call_needs_a_reply():
    with RunningProgram("await Promise.all([tools.echo(1), tools.echo(2)])", ["echo"]) as program:
        program.start()
        with pytest.raises(UsageError, match="call 1 of the program has no reply"):
            program.resume({0: "1"})


def test_no_worker_outlives_its_parent():
    script = """
from ptc_contracts.sandbox import pool, program
hung = program.RunningProgram("await tools.a({}); for (;;) {}", ["a"], seconds=60)
hung.start()
print(pool.POOL.workers[0].process.pid, flush=True)
hung.resume({0: "1"})
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        worker = psutil.Process(int(parent.stdout.readline()))
        time.sleep(0.1)
        parent.kill()
    with pytest.raises(psutil.NoSuchProcess):
        for _ in range(200):
            if worker.status() == psutil.STATUS_ZOMBIE:
                raise psutil.NoSuchProcess(worker.pid)
            time.sleep(0.05)
