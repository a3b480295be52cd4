import math

import pytest

from taskmill import JobNotFound, task
from taskmill._stores.procedures.pruning import BATCH
from tests.durable.fleet import broken, clock_fixture, drain, echo, eventually, fleet, queue_fixture  # noqa: F401

DAY = 86400


async def test_workers_prune_completed_jobs_after_a_week_and_keep_failed_ones(queue, store_url, clock):
    old = await queue.submit_many(echo, range(2 * BATCH + 500))
    failed = await queue.submit(broken)
    await drain(store_url, echo, broken)
    clock.advance(2 * DAY)
    young = await queue.submit(echo)
    await drain(store_url, echo)
    clock.advance(5.5 * DAY)
    async with fleet(store_url, echo):
        await eventually(queue.count, 2)
    assert [job.id for job in await queue.jobs()] == [young.id, failed.id]
    with pytest.raises(JobNotFound, match="pruned"):
        await queue.get(old[0].id)
    with pytest.raises(JobNotFound):
        await old[1]


async def test_age_counts_from_the_finish(queue, store_url, clock):
    await queue.submit(echo)
    clock.advance(30 * DAY)
    await drain(store_url, echo)
    assert await queue.prune() == 0


async def test_a_key_keeps_its_job_and_result_for_as_long_as_it_holds(queue, store_url, clock):
    @task(name="charge", key=str)
    async def charge(order: int) -> int:
        return order

    month = await queue.options(unique_for="30d").submit(charge, 1)
    always = await queue.options(unique_for=math.inf).submit(charge, 2)
    await drain(store_url, charge)
    clock.advance(29 * DAY)
    assert await queue.prune() == 0
    repeat = await queue.submit(charge, 1)
    assert (repeat.id, await repeat) == (month.id, 1)
    clock.advance(2 * DAY)
    assert await queue.prune() == 1
    assert [job.id for job in await queue.jobs()] == [always.id]


async def test_a_result_stays_while_a_dependant_is_unfinished_or_may_be_retried(queue, store_url):
    parent = await queue.submit(echo, 1)
    await queue.options(depends_on=[parent]).submit(broken)
    await drain(store_url, echo)
    assert await queue.prune(0) == 0
    await drain(store_url, broken)
    assert await queue.prune(0) == 0
    assert await queue.prune(0, status=["completed", "failed"]) == 2


async def test_one_call_prunes_a_whole_failed_chain(queue, store_url):
    last = await queue.submit(broken)
    for _ in range(4):
        last = await queue.options(depends_on=[last]).submit(echo)
    await drain(store_url, echo, broken)
    assert await queue.prune(0, status="failed") == 5


async def test_unfinished_jobs_cannot_be_pruned(queue):
    await queue.submit(echo)
    with pytest.raises(ValueError, match="only finished jobs"):
        await queue.prune(0, status="waiting")
    assert (await queue.prune(0), await queue.count()) == (0, 1)
