"""Hand a run to the workers of temporal_worker.py, and approve its write. This needs no handlers and no API key."""

import asyncio
import os
from pathlib import Path

from temporalio.client import Client

import ptc_contracts as ptc
from ptc_contracts.integrations.temporal import Fleet

EXAMPLE = Path(__file__).parent.parent / "build_status"


async def main() -> None:
    temporal = await Client.connect(os.environ["TEMPORAL_ADDRESS"])
    fleet = Fleet(temporal, journal=os.environ["PTCC_JOURNAL"], task_queue="builds")
    run_id = await fleet.start(ptc.load(EXAMPLE / "stage.yaml"), {"repos": ["acme/web"]})
    result = await fleet.wait(run_id)
    while result.approvals:
        print("approving", *(f"{each.tool} {each.args}" for each in result.approvals))
        result = await fleet.resume(run_id, approved=result.approvals, by="ada")
    print(result.status, result.output)


asyncio.run(main())
