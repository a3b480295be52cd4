import asyncio
import gc
import traceback
from datetime import UTC, datetime

import anyio
import pytest

from taskmill import JobCrashed, JobTimeout, Status, TaskQueue, current_job
from tests.core.helpers import echo, fail, fail_blocking, forever, outcomes, turns, until, until_stopped


async def test_status_and_times_follow_the_job(gate):
    async with TaskQueue(1, name="io") as queue:
        first, second = await queue.submit_many(gate.job, [1, 2])
        await gate.reached()
        assert (first.status, second.status) == (Status.RUNNING, Status.WAITING)
        assert (second.info().started_at, second.info().attempts, first.info().finished_at) == (None, 0, None)
        gate.open()
    info = await second.refresh()
    assert (info.id, info.queue, info.status, info.attempts) == (second.id, "io", Status.COMPLETED, 1)
    assert info.submitted_at <= info.started_at <= info.finished_at
    assert abs((datetime.now(UTC) - info.finished_at).total_seconds()) < 60
    assert first.id != second.id
    assert "Gate.job" in repr(second)


async def test_it_works_with_asyncios_own_tools():
    async with TaskQueue() as queue:
        futures = await queue.submit_many(echo, range(3))
        assert sorted([await next_one for next_one in asyncio.as_completed(futures)]) == [0, 1, 2]
        endless = await queue.submit(forever)
        assert await asyncio.wait([endless, *futures], timeout=0.001) == (set(futures), {endless})
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(asyncio.shield(endless), 0.001)
        assert not endless.done()
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(endless, 0.001)
        assert endless.status is Status.CANCELLED


@pytest.mark.parametrize("sharers", [0, 1])
async def test_an_anyio_cancel_scope_catches_its_own_cancellation(sharers):
    async with TaskQueue(key="k") as queue:
        futures = [await queue.submit(forever) for _ in range(1 + sharers)]
        for future in futures:
            with anyio.move_on_after(0.001) as scope:
                await future
            assert scope.cancelled_caught


@pytest.mark.parametrize("fn", [fail, fail_blocking])
async def test_the_jobs_own_error_arrives_with_its_traceback(fn):
    async with TaskQueue(timeout=30) as queue:
        future = await queue.submit(fn, TimeoutError("mine"))
        with pytest.raises(TimeoutError, match="mine") as caught:
            await future
    assert future.status is Status.FAILED
    assert traceback.extract_tb(caught.value.__traceback__)[-1].name == fn.__name__


@pytest.mark.parametrize("fn", [fail, fail_blocking])
@pytest.mark.parametrize("options", [{}, {"before": int}], ids=["bare", "hooked"])
@pytest.mark.parametrize(
    ("error", "told", "status"),
    [
        (asyncio.CancelledError, asyncio.CancelledError, Status.CANCELLED),
        (SystemExit, JobCrashed, Status.FAILED),
        (GeneratorExit, JobCrashed, Status.FAILED),
        (StopIteration, RuntimeError, Status.FAILED),
    ],
)
async def test_a_special_exception_ends_only_its_job(fn, options, error, told, status):
    async with TaskQueue(1, **options) as queue:
        future, following = await queue.submit(fn, error), await queue.submit(echo, 1)
        with pytest.raises(told):
            await future
        assert (future.status, await following) == (status, 1)


@pytest.mark.parametrize("through", ["task", "handle"])
async def test_a_job_may_cancel_itself(through):
    async def quit_():
        (asyncio.current_task() if through == "task" else future).cancel()
        await forever()

    async with TaskQueue(1, retries=3) as queue:
        future = await queue.submit(quit_)
        assert await (await queue.submit(echo, 1)) == 1
    assert (future.status, future.info().attempts) == (Status.CANCELLED, 1)


async def test_wait_neither_raises_nor_cancels():
    async with TaskQueue() as queue:
        endless, failing = await queue.submit(forever), await queue.submit(fail, KeyError())
        assert await failing.wait() is True
        assert await endless.wait(0) is False
        waiter = asyncio.create_task(endless.wait())
        await turns()
        waiter.cancel()
        await outcomes([waiter, failing])
        assert endless.cancel()


async def test_only_the_job_sets_the_outcome():
    async with TaskQueue() as queue:
        future = await queue.submit(echo, 1)
        for setter in (future.set_result, future.set_exception):
            with pytest.raises(RuntimeError, match="only the job"):
                setter(ValueError())
        assert await future == 1
        assert not future.cancel()


async def test_a_cancelled_waiting_job_never_runs(gate):
    async with TaskQueue() as queue:
        future = await queue.submit(gate.job)
        assert future.cancel("no need")
        with pytest.raises(asyncio.CancelledError, match="no need"):
            future.result()
    assert gate.started == []


async def test_a_running_job_is_cancelled_once_and_keeps_its_slot_while_it_unwinds(gate):
    async def tidy():
        try:
            await forever()
        finally:
            await gate.job()
            tidied.append(current_job().stop_requested)

    tidied = []
    async with TaskQueue(1) as queue:
        future, following = await queue.submit(tidy), await queue.submit(echo)
        await turns()
        assert future.cancel()
        assert future.cancelled()
        await gate.reached()
        aborting = asyncio.create_task(future.abort())
        await turns()
        assert (aborting.done(), following.status) == (False, Status.WAITING)
        gate.open()
        await aborting
        assert tidied == [True]


@pytest.mark.parametrize("fn", [echo, lambda: echo()], ids=["async", "returns_awaitable"])
@pytest.mark.parametrize("turns_before", range(6))
async def test_cancelling_at_any_moment_gives_one_outcome(fn, turns_before):
    async with TaskQueue(1) as queue:
        future = await queue.submit(fn)
        await turns(turns_before)
        cancelled = future.cancel()
    assert future.status is (Status.CANCELLED if cancelled else Status.COMPLETED)
    assert (queue.stats().cancelled, queue.stats().completed) == (cancelled, not cancelled)


@pytest.mark.parametrize("cancel_first", [True, False])
async def test_a_waiter_cancelled_in_the_tick_of_completion_is_told_so(gate, cancel_first):
    async def wait_for_it():
        await future

    async with TaskQueue() as queue:
        future = await queue.submit(gate.job)
        waiter = asyncio.create_task(wait_for_it())
        await gate.reached()
        if cancel_first:
            waiter.cancel()
        gate.open()
        if not cancel_first:
            asyncio.get_running_loop().call_soon(waiter.cancel)
        await outcomes([waiter])
    assert waiter.cancelled()
    assert future.status is (Status.CANCELLED if cancel_first else Status.COMPLETED)


async def test_an_error_raised_while_being_cancelled_is_logged(caplog):
    async def clumsy():
        try:
            await forever()
        finally:
            raise OSError("cleanup broke")

    async with TaskQueue() as queue:
        future = await queue.submit(clumsy)
        await turns()
        await future.abort()
    assert "cleanup broke" in caplog.text


@pytest.mark.parametrize(
    ("fn", "options", "copies"),
    [
        (fail, {}, 1),
        (fail, {"before": int, "group": "g", "retries": 1, "backoff": 0.001}, 1),
        (fail, {"key": "k"}, 3),
        (fail_blocking, {}, 1),
        (fail_blocking, {"before": int}, 1),
        (fail_blocking, {"run_in": "process"}, 1),
        (forever, {"timeout": 0.001}, 1),
        (until_stopped, {"timeout": 0.001}, 1),
        (until_stopped, {"timeout": 0.001, "before": int}, 1),
    ],
)
async def test_an_unretrieved_error_is_logged_once_without_waiting_for_the_collector(loop_errors, fn, options, copies):
    gc.disable()
    try:
        async with TaskQueue(**options) as queue:
            for _ in range(copies):
                queue.submit_nowait(fn, KeyError)
            await until(lambda: loop_errors)
    finally:
        gc.enable()
    assert fn.__name__ in loop_errors.pop().getMessage()


async def test_a_timeout_is_reported_after_the_job_has_unwound(gate):
    async def tidy():
        try:
            await forever()
        finally:
            await gate.job()

    async with TaskQueue(timeout=0.05) as queue:
        future = await queue.submit(tidy)
        await gate.reached()
        assert not future.done()
        gate.open()
        with pytest.raises(JobTimeout, match=r"tidy did not finish within 0\.05 s") as caught:
            await future
    assert isinstance(caught.value, TimeoutError)
    assert future.status is Status.TIMED_OUT


async def test_swallowing_a_timeout_does_not_complete_the_job():
    async def swallow():
        try:
            await forever()
        except asyncio.CancelledError:
            return "late"

    async with TaskQueue(timeout=0.005) as queue:
        with pytest.raises(JobTimeout):
            await (await queue.submit(swallow))


async def test_each_job_has_its_own_deadline_counted_from_its_start():
    async with TaskQueue(3, timeout=60) as queue:
        patient = await queue.submit(forever)
        futures = [await queue.options(timeout=limit).submit(forever) for limit in (0.03, 0.001, 0.02, 0.01, 1e-9)]
        assert {type(error) for error in await outcomes(futures)} == {JobTimeout}
        assert all(f.info().run_time >= limit for f, limit in zip(futures, (0.03, 0.001, 0.02, 0.01, 0), strict=True))
        assert patient.cancel()
