"""Work that needs no endpoint."""

import asyncio
import json
import time
from pathlib import Path

import arms
import endpoint
import work
from measure import ms, row, table, times

import ptc_contracts as ptc

_ROWS = """
ptc: 1
name: rows
model: gpt-5.6-terra
types:
  Row: {id: string, team: string, cents: integer}
tools:
  rows: {effect: read, returns: {rows: list<Row>}}
stages:
  copy:
    mode: direct
    goal: Copy the rows.
    tools: [rows]
    output: {rows: list<Row>, cents: integer}
    let:
      real: calls.rows[0].result.rows
    ensure:
      holds: >-
        %s
"""
RULES = {
    "No rule but the shape": "len(real) > 0",
    "Sum": "output.cents == sum(real[*].cents)",
    "`same`": "same(output.rows, real)",
    "Membership": "all(r.id in real[*].id for r in output.rows)",
    "Equality join": "all(a.cents == b.cents for a in output.rows for b in real if a.id == b.id)",
    "`counts`": "counts(output.rows[*].team) == counts(real[*].team)",
}


def _completed(result):
    return result.status == "completed"


def _transcript(bench, count):
    job, exchanges = arms.Job(bench.folder, "batch", count), []

    async def send(request):
        response, _ = endpoint.response_to(request)
        exchanges.append(json.dumps({"request": request, "response": response}))
        return response["output"]

    bench.runner.run(arms.plain_loop(job.request(), send))
    file = job.folder / f"{count}.jsonl"
    file.write_text("\n".join(exchanges), encoding="utf-8")
    return lambda: ptc.verify(job.contract, file, job.input)


def verify(bench):
    """Verifying a transcript"""
    table("CPU for `ptc.verify` on a JSON Lines file of exchanges.", "Calls", "Time")
    for count in bench.sizes(500, 5000):
        row(f"{count:,}", *map(ms, bench.medians([_transcript(bench, count)], _completed)))


def _judging(bench, rule, count):
    contract = work.loaded(bench.folder, _ROWS % rule)
    rows = [{"id": f"row-{n}", "team": f"team-{n % 50}", "cents": n} for n in range(count)]
    output = json.dumps({"rows": rows[::-1], "cents": sum(range(count))})
    asked = {"type": "function_call", "call_id": "c", "name": "rows", "arguments": "{}"}

    def run():
        guard = contract.guard()
        for call in guard.observe({"output": [asked]}):
            guard.record(call, {"rows": rows})
        guard.observe({"output": [{"role": "assistant", "content": output}]})
        return guard.result

    return run


def rules(bench):
    """Rules over many rows"""
    counts = bench.sizes(1000, 10_000)
    note = "CPU for the guard to take in one result with this many rows, and to judge an output with as many."
    table(note, "Rule", *(f"{count:,} rows" for count in counts))
    for name, rule in RULES.items():
        row(name, *map(ms, bench.medians([_judging(bench, rule, count) for count in counts], _completed)))


def _pinned_and_bare(bench, contract, count):
    repos, get_build_status = work.repos(count), work.get_build_status

    async def pinned():
        return (await ptc.arun(contract, {"repos": repos}, handlers=[get_build_status])).output

    async def bare():
        return work.counted(await asyncio.gather(*map(get_build_status, repos)))

    expected = work.counted([*map(work.status_of, repos)])
    return bench.medians([bench.waited(pinned), bench.waited(bare)], expected.__eq__, time.perf_counter)


def pinned(bench):
    """A pinned program beside plain Python"""
    (Path(bench.folder) / "pin.js").write_text(work.JAVASCRIPT["batch"], encoding="utf-8")
    contract = work.loaded(bench.folder, work.COUNTING.read_text(encoding="utf-8") + "    program: pin.js\n")
    note = "Wall time, with a warm V8 worker and handlers that do nothing. `asyncio.gather` checks nothing."
    table(note, "Calls", "Pinned", "`asyncio.gather`", "Ratio")
    for count in bench.sizes(100, 1000, 5000):
        ours, bare = _pinned_and_bare(bench, contract, count)
        row(f"{count:,}", ms(ours), ms(bare), times(ours / bare))
