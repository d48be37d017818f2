"""Workers in processes of their own, which die without warning."""

import asyncio
import sys
from collections import Counter
from contextlib import asynccontextmanager
from pathlib import Path
from subprocess import PIPE

from support import IDS, codes, pay, raises, shop


@asynccontextmanager
async def mortal(around, log, seconds):
    """A worker whose writes take so many seconds. It is killed at the end of the block."""
    log.touch()
    words = [Path(__file__).with_name("worker.py"), *around.words, log, str(seconds)]
    worker = await asyncio.create_subprocess_exec(sys.executable, *words, stdin=PIPE)

    async def writing(count=1, word="writes", *, unless=lambda: False):
        while log.read_text().count(f"<{worker.pid}> {word}") < count and not unless():
            assert worker.returncode is None
            await asyncio.sleep(0.01)

    try:
        await writing(word="ready")
        yield writing
    finally:
        worker.kill()
        await worker.wait()


def test_200_runs_through_two_workers_while_one_is_killed_again_and_again(with_fleet, tmp_path):
    log, contract, results = tmp_path / "writes", shop(pay("approval: args.id == 'b'")), []

    async def test(fleet, around):
        async def one():
            result = await fleet.wait(await fleet.start(contract, IDS))
            if result.approvals:
                result = await fleet.resume(result, approved=result.approvals)
            results.append(result)

        async with mortal(around, log, 0.05), asyncio.TaskGroup() as runs:
            for wave in range(5):
                async with mortal(around, log, 0.2) as writing:
                    tasks = [runs.create_task(one()) for _ in range(40)]
                    await writing(1 + 2 * wave, unless=lambda tasks=tasks: all(each.done() for each in tasks))

    with_fleet(test)
    written = Counter(tuple(line.split()[2:]) for line in log.read_text().splitlines() if "writes" in line)
    assert set(written.values()) == {1}
    outcomes = Counter((result.status, *codes(result)) for result in results)
    assert outcomes.keys() == {("completed",), ("failed", "write-outcome-unknown")}
    assert outcomes.total() == 200
    reported = {(result.run_id, write.args["id"]): write.outcome for result in results for write in result.writes}
    assert {write for write, outcome in reported.items() if outcome == "done"} <= written.keys() <= reported.keys()
    assert all(len(result.writes) == 2 for result in results if result.status == "completed")
    print(outcomes)


def test_a_retry_whose_worker_dies_is_not_sent_again(with_fleet, tmp_path):
    async def test(fleet, around):
        async with around.worker(raises(OSError())):
            stopped = await fleet.wait(await fleet.start(shop(pay()), IDS))
        async with mortal(around, tmp_path / "writes", 60) as writing:
            retrying = asyncio.create_task(fleet.resume(stopped, resolved={stopped.writes[0].id: "retry"}))
            await writing()
        ran = []
        async with around.worker(lambda id, cents: ran.append(id)):
            result = await retrying
        assert (result.status, result.writes[0].outcome, ran) == ("failed", "unknown", [])

    with_fleet(test)
