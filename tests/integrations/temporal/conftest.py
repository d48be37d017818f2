import asyncio
import os
from types import SimpleNamespace

import openai
import pytest

from ptc_contracts.testing.server import Reply, Server

from support import HANDLERS, charge, message, response


def model(request, socket):
    """Charges `a` and `b`, then says so. It keeps no state, so any worker may ask at any point."""
    answered = any(item.get("type") == "function_call_output" for item in request["input"])
    return Reply(response(message("Done, privately.")) if answered else response(charge("a", 4711), charge("b", 4711)))


@pytest.fixture
def with_fleet(temporal_address, postgres):
    """Runs an async function, which is given a fleet of its own and what is around it."""
    from temporalio.client import Client

    from ptc_contracts.integrations.temporal import Fleet

    async def main(test, url):
        client, queue = await Client.connect(temporal_address), os.urandom(6).hex()
        fleet = Fleet(client, journal=postgres, task_queue=queue, heartbeat_timeout=3)
        async with openai.AsyncOpenAI(base_url=url, api_key="none") as api, asyncio.timeout(300):

            def worker(write=HANDLERS["charge"], **options):
                return fleet.worker(**{"handlers": HANDLERS | {"charge": write}, "client": api} | options)

            def handle(run):
                return client.get_workflow_handle(fleet.workflow_id(run))

            words = [temporal_address, postgres, queue, url]
            await test(fleet, SimpleNamespace(worker=worker, handle=handle, api=api, words=words))

    def run(test):
        with Server(model) as server:
            asyncio.run(main(test, server.url))

    return run
