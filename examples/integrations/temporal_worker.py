"""A worker. Start as many as you like, each with the same PTCC_JOURNAL and TEMPORAL_ADDRESS."""

import asyncio
import os
import signal
from pathlib import Path

from temporalio.client import Client

from ptc_contracts.integrations.temporal import Fleet

EXAMPLE = Path(__file__).parent.parent / "build_status"


async def main() -> None:
    temporal = await Client.connect(os.environ["TEMPORAL_ADDRESS"])
    fleet = Fleet(temporal, journal=os.environ["PTCC_JOURNAL"], task_queue="builds")
    stop = asyncio.Event()
    for each in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(each, stop.set)
    async with fleet.worker(handlers=EXAMPLE / "handlers.py"):
        await stop.wait()  # Leaving the block lets writes in flight finish, and hands the runs to other workers.


asyncio.run(main())
