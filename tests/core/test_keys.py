import asyncio
import functools
import gc

import pytest

from taskmill import Status, TaskQueue, task
from tests.core.helpers import Gate, echo, echo_blocking, fail, outcomes, turns, until


async def test_a_key_is_shared_while_waiting_or_running_and_the_first_arguments_win(gate):
    async with TaskQueue(key="k") as queue:
        futures = await queue.submit_many(gate.job, ["first", "while waiting"])
        await gate.reached()
        futures.append(await queue.submit(gate.job, "while running"))
        assert {(f.id, f.status, f.info().key) for f in futures} == {(futures[0].id, Status.RUNNING, "k")}
        gate.open()
        assert await outcomes(futures) == ["first"] * 3
        assert await (await queue.submit(gate.job, "afterwards")) == "afterwards"
    assert not queue._backend.engine.keys


async def test_a_key_belongs_to_one_task():
    one, other = Gate(), Gate()
    async with TaskQueue(key="k") as queue:
        functions = [echo, echo_blocking, one.job, other.job, functools.partial(echo), one.job]
        ids = [queue.submit_nowait(fn).id for fn in functions]
        assert (len(set(ids)), ids[4], ids[5]) == (4, ids[0], ids[2])
        assert len({queue.submit_nowait(lambda: echo()).id for _ in range(2)}) == 1
        assert len({queue.submit_nowait(echo(1)).id for _ in range(2)}) == 1
        queue.clear()


async def test_a_key_function_gets_the_arguments_and_may_decline():
    @task(key=lambda user, page=0: user)
    async def load(user, page=0):
        return page

    async with TaskQueue() as queue:
        futures = [queue.submit_nowait(load, user, page=n) for n, user in enumerate([7, 7, 8, None, None])]
        assert await outcomes(futures) == [0, 0, 2, 3, 4]
        with pytest.raises(TypeError, match="key must be a string"):
            await queue.submit(load, object())


async def test_sharing_needs_no_room(gate):
    async with TaskQueue(1, max_waiting=0, when_full="reject", key="k") as queue:
        assert (await queue.submit(gate.job)).id == (await queue.submit(gate.job)).id
        gate.open()


async def test_rerun_queues_one_more_run_after_the_running_one(gate):
    async with TaskQueue(key="k", rerun=True) as queue:
        futures = [queue.submit_nowait(gate.job, n) for n in (1, 2)]
        await gate.reached()
        queue.submit_nowait(gate.job, "withdrawn").cancel()
        futures += await queue.submit_many(gate.job, [3, 4])
        await turns()
        gate.open()
        assert await outcomes(futures) == [1, 1, 3, 3]
    assert (gate.started, gate.peak) == ([1, 3], 1)


@pytest.mark.parametrize("stays", range(3))
async def test_a_shared_job_goes_on_while_one_handle_wants_it(gate, stays):
    heard = []
    async with TaskQueue(key="k") as queue:
        queue.subscribe(lambda event: heard.append((event.kind, event.job.status)))
        leaving = [queue.submit_nowait(gate.job, 1) for _ in range(3)]
        staying = leaving.pop(stays)
        assert all(handle.cancel() for handle in leaving)
        await gate.reached()
        assert [job.status for job in queue.jobs()] == [staying.status] == [Status.RUNNING]
        gate.open()
        assert await staying == 1
    assert {handle.status for handle in leaving} == {Status.CANCELLED}
    assert heard[1:] == [("started", Status.RUNNING), ("completed", Status.COMPLETED)]


@pytest.mark.parametrize("how", ["cancel", "cancel_reversed", "abort", "abort_after_leaving", "clear"])
async def test_a_shared_job_stops_for_everyone(how):
    async with TaskQueue(key="k", delay=600) as queue:
        handles = await queue.submit_many(echo, range(3))
        if how in ("abort_after_leaving", "clear"):
            handles[0].cancel()
        if how == "clear":
            assert queue.clear() == 1
        elif how.startswith("abort"):
            await handles[0 if how == "abort_after_leaving" else 1].abort()
        else:
            for handle in handles if how == "cancel" else reversed(handles):
                handle.cancel()
        assert all(handle.cancelled() for handle in handles)
    assert queue.stats().cancelled == 1


async def test_a_new_job_waits_for_a_cancelled_one_with_its_key_to_unwind(gate):
    async with TaskQueue(key="k") as queue:
        first = await queue.submit(gate.stubborn_job, 1)
        await gate.reached()
        first.cancel()
        second = await queue.submit(gate.stubborn_job, 2)
        await turns()
        gate.open()
        assert await second == 2
    assert gate.peak == 1


async def test_a_key_holds_through_backoff():
    async with TaskQueue(key="k", retries=1, backoff=600) as queue:
        first = await queue.submit(fail, KeyError())
        await until(lambda: queue.stats().retried)
        assert (await queue.submit(fail, KeyError())).id == first.id
        await first.abort()


@pytest.mark.parametrize("first_leaves", [False, True])
@pytest.mark.parametrize("retrieved", [False, True])
async def test_a_shared_error_is_logged_only_if_no_handle_retrieves_it(loop_errors, first_leaves, retrieved):
    async with TaskQueue(key="k") as queue:
        handles = [queue.submit_nowait(fail, KeyError) for _ in range(3)]
        if first_leaves:
            handles[0].cancel()
    if retrieved:
        with pytest.raises(KeyError):
            await handles[2]
    del handles
    await asyncio.sleep(0)
    gc.collect()
    assert len(loop_errors) == (not retrieved)
    loop_errors.clear()


async def test_cancelling_a_delayed_rerun_leaves_other_delayed_jobs_counted(gate):
    async with TaskQueue() as queue:
        await queue.options(key="k").submit(gate.job)
        await gate.reached()
        other = await queue.options(delay=600).submit(echo)
        (await queue.options(key="k", rerun=True, delay=600).submit(gate.job)).cancel()
        counted = queue._backend.engine.delays.count
        other.cancel()
        gate.open()
    assert counted == 1
