"""A worker to be killed. Each write is logged as it starts, and then takes a while."""

import asyncio
import os
import sys
from pathlib import Path

import openai
from temporalio.client import Client

from ptc_contracts.integrations.temporal import Fleet

address, journal, queue, api, log, seconds = sys.argv[1:]


def record(line):
    with Path(log).open("a") as file:
        file.write(f"<{os.getpid()}> {line}\n")


async def charge(id, cents, call):
    record(f"writes {call.run_id} {id}")
    await asyncio.sleep(float(seconds))
    return {"receipt": id}


async def main():
    fleet = Fleet(await Client.connect(address), journal=journal, task_queue=queue, heartbeat_timeout=3)
    handlers = {"price": lambda id: {"cents": 100}, "charge": charge}
    async with fleet.worker(handlers=handlers, client=openai.AsyncOpenAI(base_url=api, api_key="none"), max_runs=10):
        record("ready")
        await asyncio.to_thread(sys.stdin.read)


asyncio.run(main())
