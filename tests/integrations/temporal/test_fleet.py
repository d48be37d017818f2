import asyncio
import json
from urllib.parse import urlsplit

import pytest

import ptc_contracts as ptc
from ptc_contracts.testing import Call, Say, Simulator

from support import HANDLERS, IDS, SHOP, codes, pay, raises, shop, total


class Writes:
    """A write handler that can be held up."""

    def __init__(self, *, held=False):
        self.ran, self.started, self.may_end = [], asyncio.Event(), asyncio.Event()
        if not held:
            self.may_end.set()

    async def charge(self, id, cents):
        self.ran.append(id)
        self.started.set()
        await self.may_end.wait()
        return {"receipt": "private"}


async def history(handle):
    return b"".join([event.SerializeToString() async for event in handle.fetch_history_events()])


def test_approvals_are_updates_and_the_history_holds_no_data(with_fleet, postgres):
    from temporalio.worker import Replayer

    from ptc_contracts.integrations.temporal import RunWorkflow

    async def test(fleet, around):
        writes = Writes()
        async with around.worker(writes.charge):
            run_id = await fleet.start(shop(pay("")), {"ids": ["private"]}, context={"tenant": "private"})
            a, b = (await fleet.wait(run_id)).approvals
            assert (await around.handle(run_id).query("standing"))["approvals"] == [a.id, b.id]
            with pytest.raises(ptc.UsageError, match="no approval `nope`"):
                await fleet.resume(run_id, approved=["nope"])
            await asyncio.gather(fleet.resume(run_id, approved=[a], by="ada"), fleet.resume(run_id, denied=b.id))
            done = await fleet.wait(run_id)
            assert (done.status, done.answer, writes.ran) == ("completed", "Done, privately.", ["a"])
            assert (await around.handle(run_id).result())["state"] == "completed"
            kept = await history(around.handle(run_id))
            await Replayer(workflows=[RunWorkflow]).replay_workflow(await around.handle(run_id).fetch_history())
            assert await fleet.resume(run_id, approved=[a]) == done
        assert a.id.encode() in kept
        assert [each for each in ("private", "cents", urlsplit(postgres).password) if each.encode() in kept] == []

    with_fleet(test)


def test_any_temporal_client_can_approve(with_fleet):
    from temporalio.client import WorkflowUpdateFailedError

    async def test(fleet, around):
        async with around.worker():
            handle = around.handle(await fleet.start(shop(pay("")), IDS))
            waiting = (await handle.execute_update("wait"))["approvals"]
            for bad in ({"approved": waiting}, {"approved": 1, "by": "ada"}, {"resolved": {"w": "?"}, "by": "ada"}):
                with pytest.raises(WorkflowUpdateFailedError):
                    await handle.execute_update("answer", bad)
            assert (await handle.execute_update("answer", {"approved": waiting, "by": "ada"}))["state"] == "completed"

    with_fleet(test)


@pytest.mark.parametrize(
    ("resolution", "ran", "status"),
    [
        ("done", ["b"], "completed"),
        (("done", {"receipt": "private"}), ["b"], "completed"),
        ("retry", ["a", "b"], "completed"),
        ("failed", [], "failed"),
    ],
)
def test_an_unknown_write_waits_to_be_resolved(with_fleet, resolution, ran, status):
    async def test(fleet, around):
        async with around.worker(raises(OSError("private"))):
            stopped = await fleet.wait(await fleet.start(shop(pay()), IDS))
        assert codes(stopped) == ["write-outcome-unknown"]
        writes = Writes()
        async with around.worker(writes.charge):
            result = await fleet.resume(stopped, resolved={stopped.writes[0].id: resolution})
            assert (result.status, writes.ran) == (status, ran)
            assert b"private" not in await history(around.handle(stopped))
            if resolution != "retry":
                assert await fleet.resume(stopped, resolved={stopped.writes[0].id: resolution}) == result

    with_fleet(test)


def test_a_slow_write_keeps_its_worker_and_cancelling_lets_it_finish(with_fleet):
    async def test(fleet, around):
        writes = Writes(held=True)
        async with around.worker(writes.charge):
            run_id = await fleet.start(shop(pay()), IDS)
            waiting = asyncio.create_task(fleet.wait(run_id))
            await writes.started.wait()
            with pytest.raises(ptc.UsageError, match="cannot be retried now"):
                await fleet.resume(run_id, resolved={"any": "retry"})
            cancelling = asyncio.create_task(fleet.cancel(run_id))
            await asyncio.sleep(4)  # Longer than the heartbeat timeout.
            assert not cancelling.done()
            writes.may_end.set()
            await cancelling
            for each in (waiting, fleet.wait(run_id)):
                with pytest.raises(ptc.UsageError, match="nobody is driving"):
                    await each
            assert ((await around.handle(run_id).describe()).status.name, writes.ran) == ("CANCELED", ["a"])
            result = await fleet.resume(run_id)
        assert (result.status, result.violations, writes.ran) == ("completed", [], ["a", "b"])

    with_fleet(test)


def test_a_worker_that_shuts_down_finishes_its_write_and_hands_the_run_on(with_fleet):
    async def test(fleet, around):
        first, second = Writes(held=True), Writes()
        async with around.worker(first.charge):
            run_id = await fleet.start(shop(pay()), IDS)
            await first.started.wait()
            asyncio.get_running_loop().call_later(1.5, first.may_end.set)
        async with around.worker(second.charge):
            result = await fleet.wait(run_id)
        assert (result.status, result.violations, first.ran, second.ran) == ("completed", [], ["a"], ["b"])

    with_fleet(test)


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"handlers": {}}, "`charge` has no handler"),
        ({"on_update": lambda _: json.loads("private")}, "JSONDecodeError"),
    ],
)
def test_a_worker_that_cannot_drive_says_why_and_loses_nothing(with_fleet, options, error):
    async def test(fleet, around):
        async with around.worker(**options):
            run_id = await fleet.start(shop(pay()), IDS)
            with pytest.raises(ptc.UsageError, match=error):
                await fleet.wait(run_id)
        async with around.worker():
            assert (await fleet.resume(run_id)).status == "completed"
        assert b"private" not in await history(around.handle(run_id))

    with_fleet(test)


def test_runs_pass_between_the_fleet_and_the_plain_runner(with_fleet, postgres):
    async def test(fleet, around):
        host = {"handlers": HANDLERS, "client": around.api, "journal": postgres}
        async with around.worker():
            paused = await ptc.arun(shop(pay("")), IDS, **host)
            assert await fleet.wait(paused) == paused
            assert (await fleet.resume(paused, approved=paused.approvals)).status == "completed"

            paused = await fleet.wait(await fleet.start(shop(pay("")), IDS))
            done = await ptc.aresume(paused.run_id, approved=paused.approvals, **host)
            assert await fleet.wait(paused) == done
            assert (await around.handle(done).result())["state"] == "completed"

    with_fleet(test)


def test_a_long_history_is_begun_anew(with_fleet, monkeypatch):
    from temporalio import workflow

    def suggested(info):
        return info.get_current_history_length() > 12

    monkeypatch.setattr(workflow.Info, "is_continue_as_new_suggested", suggested)

    async def test(fleet, around):
        async with around.worker():
            paused = await fleet.wait(await fleet.start(shop(pay("")), IDS))
            for approval in paused.approvals:
                await fleet.resume(paused, approved=[approval])
                result = await fleet.wait(paused)
        first = (await around.handle(paused).fetch_history()).events[0].workflow_execution_started_event_attributes
        assert (result.status, bool(first.continued_execution_run_id)) == ("completed", True)

    with_fleet(test)


def test_mistakes_are_refused_before_any_workflow(with_fleet):
    async def test(fleet, around):
        with pytest.raises(ptc.InputError, match="does not fit the contract"):
            await fleet.start(shop(pay()), {"ids": 1})
        await fleet.start(shop(pay()), IDS, run_id="one")
        with pytest.raises(TimeoutError):  # There is no worker.
            await asyncio.wait_for(fleet.wait("one"), 0.2)
        with pytest.raises(ptc.JournalError, match="already has a run"):
            await fleet.start(shop(pay()), IDS, run_id="one")
        for act in (fleet.wait, fleet.resume, fleet.cancel):
            with pytest.raises(ptc.JournalError, match="did you mean `one`"):
                await act("onee")
        with pytest.raises(TypeError, match="'handler'"):
            fleet.worker(handler=HANDLERS)
        await around.handle("one").terminate()

    with_fleet(test)


def test_a_pinned_program_reaches_the_worker_through_the_journal(with_fleet, tmp_path):
    code = """const { input } = await tools.stage_input({});
const found = await Promise.all(input.ids.map((id) => tools.price({ id })));
text(JSON.stringify({ cents: found.reduce((sum, each) => sum + each.cents, 0) }));"""
    (tmp_path / "total.js").write_text(code)
    stages = SHOP.format(stages=total(more="program: total.js"), price="", charge="")
    (tmp_path / "stage.yaml").write_text(f"ptc: 1\nname: pinned\n{stages}")
    contract = ptc.load(tmp_path / "stage.yaml")
    (tmp_path / "total.js").unlink()

    async def test(fleet, around):
        async with around.worker(client=None):
            result = await fleet.wait(await fleet.start(contract, IDS))
        assert (result.output, result.stages["total"].route) == ({"cents": 200}, "pinned")

    with_fleet(test)


def test_a_run_takes_a_provider_and_a_denial_takes_a_reason(with_fleet):
    async def test(fleet, around):
        with Simulator([Call("charge", {"id": "a", "cents": 1}), Say("Not paid.")]) as simulator:
            async with around.worker(client=simulator.client("anthropic")):
                run_id = await fleet.start(shop(pay("")), IDS, provider="anthropic", model="claude-opus-5-5")
                done = await fleet.resume(run_id, denied=(await fleet.wait(run_id)).approvals, reason="Too early.")
        assert (done.answer, done.writes) == ("Not paid.", [])
        assert "Too early." in json.dumps(simulator.requests[-1]["messages"][-1])

    with_fleet(test)
