import json

import pytest

from ptc_contracts import UsageError
from ptc_contracts.sandbox import process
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
        (
            "await tools.echo('x'.repeat(11e6))",
            "the program's calls have arguments that are longer than the limit of 10485760 characters",
        ),
    ],
)
def test_a_fault_is_reported_with_its_line(code, error):
    assert play(code)[1].error == error


@pytest.mark.parametrize("loop", ["for (;;) {}", "for (;;) await null", "/(a+)+$/.test('a'.repeat(60) + 'b')"])
def test_a_loop_after_await_is_stopped(loop):
    assert "longer than the limit of 0.1s" in play(f"await tools.echo({{}}); {loop}", seconds=0.1)[1].error


@pytest.mark.parametrize("block", ["new Array(1e6).fill(1.5)", "new Uint8Array(1e7).fill(1)"])
def test_a_memory_bomb_is_stopped(block, monkeypatch):
    monkeypatch.setattr(process, "MEMORY_BYTES", 200 * 2**20)
    assert "more memory" in play(f"await tools.echo({{}}); const all = []; for (;;) all.push({block})")[1].error


def test_the_clock_and_random_numbers_repeat():
    code = "text([Date.now(), new Date(), Date(), new Intl.DateTimeFormat().format(), new Date(5), Math.random()])"
    first, second = (play(code, now=86400)[1] for _ in range(2))
    assert first == second
    assert json.loads(first.text)[:2] == [86400000, "1970-01-02T00:00:00.000Z"]


def test_every_call_needs_a_reply():
    with RunningProgram("await Promise.all([tools.echo(1), tools.echo(2)])", ["echo"]) as program:
        program.start()
        with pytest.raises(UsageError, match="call 1 of the program has no reply"):
            program.resume({0: "1"})


@pytest.mark.parametrize("habit", ["return 1", "1", "(async () => text(await tools.echo(1)))()"])
def test_the_hosted_runtime_forgives_no_habit(habit):
    assert play(habit) == ([], End(""))


@pytest.mark.parametrize(
    "tampering",
    [
        "String.prototype.toWellFormed = () => undefined",
        "Array.prototype.reduce = null",
        "$$sandbox.resume(['1'])",
        "tools.echo(1); $$sandbox.state(); await tools.echo(2)",
    ],
)
def test_a_program_that_tampers_with_the_runtime_only_fails(tampering):
    assert play(f"{tampering}; text(1)")[1].error
    assert play("text(1)")[1] == End("1")


def test_large_values_pass_both_ways():
    batches, end = play("text((await tools.echo('é'.repeat(3e6))).length)")
    assert (len(batches), end) == (1, End("3000000"))
