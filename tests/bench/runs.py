"""Whole runs against the scripted endpoint."""

import asyncio
import resource
import subprocess
import sys
from pathlib import Path

import arms
import work
from measure import ms, row, table, times

MAIN = (arms.ours, arms.ours_on_sqlite, arms.agents_sdk, arms.bare)
INTERFACES = {
    "Bare `client.post` loop, no guard": arms.bare,
    "`arun`": arms.ours,
    "`arun`, sync handlers": arms.sync_handlers,
    "`arun`, streamed": arms.streaming,
    "`arun`, WebSocket": arms.websocket,
    "`arun`, OpenTelemetry on": arms.traced,
    "`contract.guard()` around `client.post`": arms.own_loop,
    "Agents SDK, guarded": arms.guarded_agent,
    "`responses.create` loop, no guard": arms.unwrapped,
    "`responses.create` loop under `wrap`": arms.wrapped,
}


def label(shape, count):
    return f"{count:,} calls in one batch" if shape == "batch" else f"{count:,} sequential pauses"


def jobs(bench, batches, pauses):
    for shape, counts in (("batch", batches), ("pauses", pauses)):
        for count in bench.sizes(*counts):
            yield label(shape, count), arms.Job(bench.folder, shape, count)


def timed(bench, job, ways):
    return bench.medians([bench.waited(way(job)) for way in ways], work.expected(job.count).__eq__)


def main(bench):
    """Our runner beside the Agents SDK and a bare loop"""
    note = "Client CPU per run. Our arms check every rule; the others check nothing."
    table(note, "Work", "Ours", "Ours, SQLite", "Agents SDK", "Bare loop", "SDK ÷ ours", "SQLite ÷ memory")
    for name, job in jobs(bench, (10, 100, 1000, 5000), (50, 100)):
        ours, sqlite, sdk, _ = seconds = timed(bench, job, MAIN)
        row(name, *map(ms, seconds), times(sdk / ours), times(sqlite / ours))


def ours(bench):
    """The main table without the Agents SDK, which takes most of its time"""
    table("Client CPU per run.", "Work", "Ours", "Ours, SQLite", "Bare loop")
    for name, job in jobs(bench, (10, 100, 1000, 5000), (50, 100)):
        row(name, *map(ms, timed(bench, job, (arms.ours, arms.ours_on_sqlite, arms.bare))))


def interfaces(bench):
    """Every way to run a contract"""
    columns = dict(jobs(bench, (100, 1000), (10, 100)))
    table("Client CPU per run.", "Interface", *columns)
    seconds = [timed(bench, job, INTERFACES.values()) for job in columns.values()]
    for name, *found in zip(INTERFACES, *seconds, strict=True):
        row(name, *map(ms, found))


def memory(bench):
    """Peak memory"""
    [count] = bench.sizes(5000)
    note = f"Resident memory of a fresh process that does one run of {label('batch', count)}."
    table(note, "Arm", "Peak", "Of that, added by the run")
    for name, arm in zip(("Ours", "Ours, SQLite", "Agents SDK", "Bare loop"), MAIN, strict=True):
        words = [sys.executable, __file__, arm.__name__, bench.folder, str(count)]
        before, peak = map(float, subprocess.run(words, check=True, stdout=subprocess.PIPE).stdout.split())
        row(name, f"{peak:,.0f} MB", f"{peak - before:,.0f} MB")


def _peak_megabytes():
    status = Path("/proc/self/status")
    if status.exists():  # On Linux, `ru_maxrss` starts from the parent's size.
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) / 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


async def _weigh(arm, folder, count):
    await getattr(arms, arm)(arms.Job(folder, "batch", 1))()
    run = getattr(arms, arm)(arms.Job(folder, "batch", int(count)))
    before = _peak_megabytes()
    if await run() != work.expected(int(count)):
        raise SystemExit(f"{arm} gave a wrong result")
    print(before, _peak_megabytes())


if __name__ == "__main__":
    asyncio.run(_weigh(*sys.argv[1:]))
