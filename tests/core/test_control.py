import asyncio

import pytest

from taskmill import Status, TaskQueue
from tests.core.helpers import echo, fail, forever, outcomes, turns, until


async def test_pause_stops_starts_but_not_submissions(gate):
    async with TaskQueue() as queue:
        running = await queue.submit(gate.job, 1)
        await gate.reached()
        queue.pause()
        waiting = await queue.submit(gate.job, 2)
        gate.open()
        await running
        await turns()
        assert (waiting.status, queue.stats().paused) == (Status.WAITING, True)
        queue.resume()
        assert await waiting == 2


@pytest.mark.parametrize("kind", ["job", "blocking_job"])
async def test_resize_grows_at_once_and_shrinks_as_jobs_finish(gate, kind):
    async with TaskQueue(1) as queue:
        await queue.submit_many(getattr(gate, kind), range(3))
        queue.resize(3)
        await gate.reached(3)
        endless = await queue.submit_many(forever, range(3))
        queue.resize(1)
        with pytest.raises(ValueError, match="concurrency must be at least 1, got 0"):
            queue.resize(0)
        gate.open()
        await until(lambda: queue.stats().completed == 3)
        await turns()
        assert (queue.concurrency, queue.stats().running) == (1, 1)
        for future in endless:
            future.cancel()


async def test_jobs_lists_and_clear_cancels_every_kind_of_waiting_job(gate):
    async with TaskQueue(1) as queue:
        running = await queue.options(group="g", key="k").submit(gate.job)
        await gate.reached()
        kinds = [{}, {"priority": 1}, {"delay": 600}, {"group": "g"}, {"key": "k", "rerun": True, "delay": 600}]
        waiting = [await queue.options(**options).submit(gate.job) for options in kinds]
        first, *rest = queue.jobs()
        assert (first.id, first.run_time > 0, len(queue.jobs(2))) == (running.id, True, 2)
        assert {job.id for job in rest} == {future.id for future in waiting}
        assert queue.clear() == 5
        assert all(future.cancelled() for future in waiting)
        gate.open()
    assert running.status is Status.COMPLETED


async def test_stats_count_each_outcome():
    queue = TaskQueue(1, max_waiting=5, name="io")
    await outcomes([await queue.submit(echo), await queue.submit(fail, KeyError())])
    await outcomes([await queue.options(timeout=0.01).submit(forever)])
    (await queue.submit_many(forever, range(3)))[2].cancel()
    await turns()
    stats = await asyncio.to_thread(queue.stats)
    assert (stats.running, stats.waiting, stats.free_slots, stats.free_capacity) == (1, 1, 0, 4)
    assert repr(queue) == "<TaskQueue 'io' running=1/1 waiting=1>"
    await queue.close(0)
    stats = queue.stats()
    assert (stats.completed, stats.failed, stats.timed_out, stats.cancelled, stats.interrupted) == (1, 1, 1, 1, 2)
    assert 0 < stats.run_time.mean < stats.run_time.max >= 0.01
    assert 0 < stats.wait_time.mean <= stats.wait_time.max


@pytest.mark.parametrize("kind", ["job", "blocking_job"])
async def test_a_slow_job_is_reported_once_while_it_runs(gate, caplog, kind):
    async with TaskQueue(warn_after=0.005) as queue:
        slow = []
        queue.subscribe(lambda event: event.kind == "slow" and slow.append((event.job.id, event.job.status)))
        futures = []
        for count in (1, 2):
            futures.append(await queue.submit(getattr(gate, kind)))
            await until(lambda: len(slow) >= count)  # noqa: B023
        gate.open()
    assert slow == [(future.id, Status.RUNNING) for future in futures]
    assert caplog.text.count("is still running") == 2


async def test_subscribers_hear_each_step_until_they_leave():
    heard, error = [], KeyError()
    async with TaskQueue(retries=1, backoff=0) as queue:
        leave = queue.subscribe(lambda event: heard.append((event.kind, event.error)))
        await outcomes([await queue.submit(fail, error)])
        leave()
        leave()
        await queue.submit(echo)
    assert heard == [("submitted", None), ("started", None), ("retrying", error), ("started", None), ("failed", error)]


async def test_a_failing_subscriber_is_logged_and_harms_nothing(caplog):
    async with TaskQueue() as queue:
        queue.subscribe(lambda event: 1 / 0)
        assert await (await queue.submit(echo, 1)) == 1
        with pytest.raises(TypeError, match="plain function"):
            queue.subscribe(echo)
    assert "ZeroDivisionError" in caplog.text


@pytest.mark.parametrize("moment", ["submitted", "started", "retrying"])
@pytest.mark.parametrize("options", [{}, {"key": "k", "group": "g"}], ids=str)
async def test_a_subscriber_may_cancel_the_job(moment, options):
    async with TaskQueue(retries=1, backoff=600, **options) as queue:
        queue.subscribe(lambda event: event.kind == moment and event.job.cancel())
        future = await queue.submit(fail, KeyError())
    assert future.cancelled()
