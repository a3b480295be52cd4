import asyncio

import pytest

from taskmill import TaskQueue, current_job
from taskmill._core.backlog import ORDERS
from tests.core.helpers import echo, outcomes, turns


async def test_a_busy_group_holds_up_no_other(gate):
    async with TaskQueue(3, group=lambda name: name[0], group_limit=2) as queue:
        futures = await queue.submit_many(gate.job, ["a1", "a2", "a3", "a4"])
        assert await (await queue.submit(echo, "b1")) == "b1"
        assert (gate.started, futures[3].info().group) == (["a1", "a2"], "a")
        gate.open()
    assert gate.peak == 2


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("limit", [1, 3])
async def test_a_group_starts_in_the_order_submitted(gate, order, limit):
    async with TaskQueue(order=order, group="g", group_limit=limit) as queue:
        futures = [queue.options(cost=n % 4, priority=n % 3).submit_nowait(gate.job, n) for n in range(12)]
        futures[0].cancel()
        futures[5].cancel()
        await gate.reached(limit)
        gate.open()
    assert (gate.started, gate.peak) == ([1, 2, 3, 4, *range(6, 12)], limit)


async def test_a_retry_is_not_overtaken_in_its_group():
    async def flaky(name):
        attempts.append(name)
        if current_job().attempt == 1:
            raise ValueError

    attempts = []
    async with TaskQueue(group="g", retries=1, backoff=0.002) as queue:
        await queue.submit_many(flaky, "ab")
    assert attempts == list("aabb")


async def test_more_slots_do_not_widen_a_group(gate):
    async with TaskQueue(1, group="g", group_limit=2) as queue:
        await queue.submit_many(gate.job, range(5))
        await gate.reached()
        queue.resize(5)
        await turns()
        assert gate.started == [0, 1]
        gate.open()


async def test_empty_groups_are_forgotten():
    async with TaskQueue(group=lambda n: n // 2 if n else None) as queue:
        futures = await queue.submit_many(echo, range(2000))
        for future in futures[::3]:
            future.cancel()
        await outcomes(futures)
        assert not queue._backend.engine.groups


async def test_a_cancelled_job_keeps_its_place_until_it_has_unwound(gate):
    async with TaskQueue(group="g") as queue:
        first, second = await queue.submit_many(gate.stubborn_job, [1, 2])
        await gate.reached()
        first.cancel()
        await asyncio.wait([second], timeout=0.01)
        gate.open()
    assert (gate.started, gate.peak) == ([1, 2], 1)
