"""Programs that run in our own sandbox: beside pydantic-ai's code mode, many at once, and beside the hosted runtime."""

import asyncio
import compileall
import math
import os
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from pathlib import Path

import arms
import endpoint
import psutil
import work
from measure import SAMPLE_SECONDS, ms, row, table
from work import label

import ptc_contracts as ptc
from ptc_contracts.sandbox.program import End, RunningProgram
from ptc_contracts.util.threads import Threads

AIMS = {("batch", 10): 8, ("batch", 100): 10, ("batch", 1000): 12, ("pauses", 100): 4, ("pauses", 1000): 3}
COLD_AIM = 2
REQUEST_SECONDS = 1.0
"""An assumption. Users of the hosted runtime report 0.7 to 1.5 seconds for each round trip."""


class Contender:
    def __init__(self, bench, name):
        python = bench.peers if name == "pydantic_ai" else sys.executable
        self._child = subprocess.Popen(
            [python, Path(__file__).with_name("contenders.py"), name],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | {"PYDANTIC_AI_NO_BANNER": "1", "OTEL_SDK_DISABLED": "true"},
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._child.communicate()

    def cpu(self):
        """Seconds that the process and its workers have used, with those that have ended."""
        process = psutil.Process(self._child.pid)
        return sum(sum(each.cpu_times()[:4]) for each in (process, *process.children(recursive=True)))

    def run(self, shape, calls, runs=1, at_once=1):
        """Wall seconds for each run."""
        print(shape, calls, runs, at_once, file=self._child.stdin, flush=True)
        if not (answer := self._child.stdout.readline()):
            raise SystemExit("a contender failed")
        return float(answer) / runs

    def sampler(self, shape, calls, at_once=1):
        """Warm up, and give a function that measures the CPU of one run."""
        self.run(shape, calls)
        runs = at_once * math.ceil(SAMPLE_SECONDS / at_once / self.run(shape, calls, at_once, at_once))

        def sample():
            before = self.cpu()
            self.run(shape, calls, runs, at_once)
            return (self.cpu() - before) / runs

        return sample


def _cold(bench, name):
    with Contender(bench, name) as contender:
        contender.run("pauses", 10)
        return contender.cpu()


def code_mode(bench):
    """A program in our sandbox beside pydantic-ai's code mode"""
    if bench.peers is None:
        print("\nSkipped: `--peers` should name a Python that has the packages in tests/bench/peers.txt.")
        return
    note = "CPU per run, workers included. Ours checks every rule; pydantic-ai checks only shapes."
    table(note, "Work", "Ours", "pydantic-ai", "Ratio", "Aim")
    compileall.compile_dir(work.ROOT / "src", quiet=1)  # As pip does for an install, and has done for the peer.
    bench.compare("Cold start", COLD_AIM, lambda: _cold(bench, "ours"), lambda: _cold(bench, "pydantic_ai"))
    with Contender(bench, "ours") as ours, Contender(bench, "pydantic_ai") as peer:
        for (shape, calls), aim in list(AIMS.items())[: 1 if bench.quick else None]:
            bench.compare(label(shape, calls), aim, ours.sampler(shape, calls), peer.sampler(shape, calls))


def concurrent(bench):
    """Many runs at once"""
    table("CPU per run of 10 calls in sequence, workers included.", "Runs at once", "Time")
    with ExitStack() as stack:
        sizes = bench.sizes(1, 10, 100, 1000)
        samplers = [stack.enter_context(Contender(bench, "ours")).sampler("pauses", 10, size) for size in sizes]
        turns = [[sample() for sample in samplers] for _ in range(1 if bench.quick else 2)]
    for size, *seconds in zip(sizes, *turns, strict=True):
        row(f"{size:,}", ms(statistics.median(seconds)))
    table("Wall time of a short program that starts just after others which loop for ever.", "Looping", "Time")
    for count in bench.sizes(0, 4, 32):
        row(count, ms(bench.runner.run(_behind_loops(count))))


async def _behind_loops(count):
    await RunningProgram("text(1)", []).aadvance(None, _in_thread)
    loops = [RunningProgram("for (;;) {}", []) for _ in range(count)]
    running = asyncio.gather(*(each.aadvance(None, _in_thread) for each in loops))
    began = time.perf_counter()
    await asyncio.sleep(0)
    state = await RunningProgram("text(1)", []).aadvance(None, _in_thread)
    seconds = time.perf_counter() - began
    for each in loops:
        each.close()
    await running
    if state != End("1"):
        raise SystemExit(f"a wrong result: {state}")
    return seconds


async def _in_thread(step):
    with closing(Threads()) as threads:
        return await threads.run(step)


def runtimes(bench):
    """The hosted runtime beside the local one, modelled"""
    note = (
        f"Modelled, not measured on a live API: the measured wall time on loopback, plus {REQUEST_SECONDS:g} s for "
        "each request. The time that a model takes to write the program is the same for both, and is left out."
    )
    table(note, "Work", "Hosted requests", "Local requests", "Hosted, modelled", "Local, modelled")
    contract = work.loaded(bench.folder, work.source().partition("    answer:")[0])
    with Contender(bench, "ours") as ours:
        for shape, calls in [("batch", 10), ("pauses", 10), ("batch", 100), ("pauses", 100)][: 2 if bench.quick else 4]:
            job = arms.Job(bench.folder, shape, calls)
            options = {"handlers": [work.get_build_status], "model": job.model}
            began = time.perf_counter()
            result = bench.runner.run(ptc.arun(contract, job.input, **options))
            hosted = result.usage.requests, time.perf_counter() - began
            if result.status != "completed":
                raise SystemExit(f"a wrong result: {result}")
            ours.run(shape, calls)
            before = endpoint.chat_requests(bench.url)
            seconds = ours.run(shape, calls)
            local = endpoint.chat_requests(bench.url) - before, seconds
            modelled = (f"{requests * REQUEST_SECONDS + seconds:,.1f} s" for requests, seconds in (hosted, local))
            row(label(shape, calls), hosted[0], local[0], *modelled)
