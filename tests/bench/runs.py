"""Whole runs against the scripted endpoint."""

import asyncio
import gc
import resource
import subprocess
import sys
import time
from pathlib import Path

import arms
import work
from measure import SAMPLE_SECONDS, ms, row, table
from work import label

AIMS = {("batch", 10): 5, ("batch", 100): 12, ("batch", 1000): 30, ("pauses", 50): 15}
WEIGHED = {
    "Ours": arms.ours,
    "Ours, SQLite": arms.ours_on_sqlite,
    "Agents SDK": arms.agents_sdk,
    "Bare loop": arms.bare,
}
INTERFACES = {
    "Bare `client.post` loop, no guard": arms.bare,
    "`arun`": arms.ours,
    "`arun`, your own client": arms.own_client,
    "`arun`, SQLite journal": arms.ours_on_sqlite,
    "`arun`, sync handlers": arms.sync_handlers,
    "`arun`, streamed": arms.streaming,
    "`arun`, WebSocket": arms.websocket,
    "`arun`, OpenTelemetry on": arms.traced,
    "`contract.guard()` around `client.post`": arms.own_loop,
    "Agents SDK, guarded": arms.guarded_agent,
    "`responses.create` loop, no guard": arms.unwrapped,
    "`responses.create` loop under `wrap`": arms.wrapped,
}


def _sampler(bench, job, way):
    """Warm up, and give a function that measures the CPU of one run. Collecting its garbage is part of that."""
    run, expected = way(job), work.expected(job.count)

    async def sample(seconds=0 if bench.quick else SAMPLE_SECONDS):
        began, runs = time.process_time(), 0
        while not runs or time.process_time() - began < seconds:
            if (answer := await run()) != expected:
                raise SystemExit(f"a wrong result: {str(answer)[:500]}")
            runs += 1
        gc.collect()
        return (time.process_time() - began) / runs

    bench.runner.run(sample(0))
    gc.freeze()  # So that neither side pays the garbage collector for the other's imports.
    return bench.waited(sample)


def main(bench):
    """Our runner beside the Agents SDK"""
    table(
        "Client CPU per run. Ours checks every rule; the SDK checks only types.",
        "Work",
        "Ours",
        "Agents SDK",
        "Ratio",
        "Aim",
    )
    for (shape, count), aim in list(AIMS.items())[: 1 if bench.quick else None]:
        job = arms.Job(bench.folder, shape, count)
        bench.compare(label(shape, count), aim, _sampler(bench, job, arms.ours), _sampler(bench, job, arms.agents_sdk))


def interfaces(bench):
    """Every way to run a contract"""
    sizes = {"batch": bench.sizes(10, 1000), "pauses": bench.sizes(50)}
    jobs = {label(shape, count): arms.Job(bench.folder, shape, count) for shape in sizes for count in sizes[shape]}
    table("Client CPU per run.", "Interface", *jobs)
    seconds = [
        bench.medians([bench.waited(way(job)) for way in INTERFACES.values()], work.expected(job.count).__eq__)
        for job in jobs.values()
    ]
    for name, *found in zip(INTERFACES, *seconds, strict=True):
        row(name, *map(ms, found))


def memory(bench):
    """Peak memory"""
    [count] = bench.sizes(5000)
    note = f"Resident memory of a fresh process that does one run of {label('batch', count)}."
    table(note, "Arm", "Peak", "Of that, added by the run")
    for name, arm in WEIGHED.items():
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
