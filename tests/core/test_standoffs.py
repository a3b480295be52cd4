"""Jobs that wait for jobs of other queues."""

import asyncio

import pytest

from taskmill import JobDeadlock, Router, TaskQueue, current_job
from tests.core.helpers import echo, forever, outcomes, until


def other_pool():
    job = current_job()
    return job.queue.options(queue="b" if job.queue_name == "a" else "a")


async def bounce(depth, width=1):
    if not depth:
        return 1
    return sum(await asyncio.gather(*[await other_pool().submit(bounce, depth - 1, width) for _ in range(width)]))


def bounce_blocking(depth, width=1):
    if not depth:
        return 1
    futures = [other_pool().blocking().submit(bounce_blocking, depth - 1, width) for _ in range(width)]
    return sum(future.result() for future in futures)


@pytest.mark.parametrize("fn", [bounce, bounce_blocking])
@pytest.mark.parametrize(("slots", "max_waiting"), [(1, 0), (1, 100), (3, 1)])
async def test_pools_may_wait_for_each_other(fn, max_waiting, slots):
    async with Router({name: TaskQueue(slots, max_waiting=max_waiting) for name in "ab"}) as router:

        async def root(pool):
            return await (await router.options(queue=pool).submit(fn, 3, 2))

        assert await outcomes(map(root, "abababab")) == [8] * 8


async def test_a_standoff_ends_while_the_other_pool_is_busy_with_something_else():
    async with Router({"a": TaskQueue(1), "b": TaskQueue(8)}, default="a") as router:
        unrelated = await router.options(queue="b").submit(forever)
        assert await outcomes([await router.submit(bounce, 6)]) == [1]
        unrelated.cancel()


async def test_a_standoff_behind_a_group_or_a_delay_ends_too():
    async with TaskQueue(1) as first, TaskQueue(1) as second:

        async def middle():
            await first.options(group="g").submit(echo)
            grouped = await first.options(group="g").submit(echo, 1)
            return await grouped + await (await first.options(delay=0.01).submit(echo, 2))

        async def outer():
            return await (await second.submit(middle))

        assert await outcomes([await first.submit(outer)]) == [3]


async def test_a_slow_later_stage_still_holds_the_earlier_one_back(gate, monkeypatch):
    checks = []
    monkeypatch.setattr("taskmill._core.standoffs._RECHECK_SECONDS", 0.001)
    monkeypatch.setattr("taskmill._core.standoffs.monotonic", lambda: checks.append(1) or 0.0)
    async with TaskQueue(2) as outer, TaskQueue(2) as narrow:

        async def stage(item):
            return await (await outer.submit(gate.job, item))

        async def driver():
            return await asyncio.gather(*await narrow.submit_many(stage, range(10)))

        future = await outer.submit(driver)
        await gate.reached()
        checks.clear()
        await until(lambda: len(checks) > 20)
        assert (outer.stats().running, narrow.stats().running) == (2, 2)
        gate.open()
        assert await future == list(range(10))


async def test_a_ring_of_waits_across_queues_raises():
    async with TaskQueue() as first, TaskQueue() as second:

        async def outer():
            return await (await second.submit(inner))

        async def inner():
            return await (await first.options(key="k").submit(outer))

        (error,) = await outcomes([await first.options(key="k").submit(outer)])
        assert isinstance(error, JobDeadlock)
