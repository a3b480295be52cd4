import asyncio
import contextlib

import aiosqlite
import asyncpg
import pytest

from taskmill import JobFailed, JobNotFound, current_job, task
from tests.durable.fleet import broken, drain, echo, eventually, fleet, queue_fixture  # noqa: F401


@task(name="add")
async def add(own: int = 0) -> int:
    return own + sum(parent.result() for parent in await current_job().dependencies())


@task(name="collect")
def collect() -> list[int]:
    return current_job().dependency_results()


async def chain(queue, first, length):
    futures = [first]
    for _ in range(length):
        futures.append(await queue.options(depends_on=[futures[-1]]).submit(add, 1))
    return futures


async def test_a_chain_passes_results_along_and_holds_no_slot_while_waiting(queue, store_url):
    futures = await chain(queue, await queue.options(queue="late").submit(echo, 100), 15)
    async with fleet(store_url, echo, add, size=2, queues={"default": 1}) as workers:
        assert await (await queue.submit(echo, 7)) == 7
        assert (await futures[-1].refresh()).waiting_for == "dependency"
        workers[0].resize("late", 1)
        assert await futures[-1] == 115


async def test_a_fan_out_joins_again_with_results_in_the_order_given(queue, store_url):
    async with fleet(store_url, echo, add, collect):
        root = await queue.submit(echo, 1000)
        branches = await queue.options(depends_on=[root.id]).submit_many(add, range(100))
        joined = await queue.options(depends_on=[*branches[::-1], root, root]).submit(collect)
        assert await joined == [*range(1099, 999, -1), 1000, 1000]


async def test_a_job_waits_for_ten_thousand_parents(queue, store_url):
    total = await queue.options(depends_on=await queue.submit_many(echo, range(10_000))).submit(add)
    async with fleet(store_url, echo, add, size=2):
        assert await total == sum(range(10_000))
    assert total.info().attempts == 1


async def test_a_failure_spreads_with_its_cause_and_a_retry_revives_the_dependants(queue, store_url):
    mended = []

    @task(name="fragile")
    async def fragile() -> int:
        return mended[0]

    async with fleet(store_url, fragile, add, size=2):
        root, child, _, last = await chain(queue, await queue.submit(fragile), 3)
        with pytest.raises(JobFailed, match=rf"{root.id} of fragile, which ended as failed \(IndexError\)"):
            await child
        with pytest.raises(JobFailed, match="DependencyFailed"):
            await last
        assert last.info().attempts == 0
        mended.append(10)
        await queue.retry(root.id)
        assert await (await queue.get(last.id)) == 13


async def test_a_dependant_with_two_failed_parents_needs_both_retried(queue, store_url):
    parents = await queue.submit_many(echo, [1, 2])
    child = await queue.options(depends_on=parents).submit(add)
    for parent in parents:
        await parent.abort()
    await drain(store_url, echo, add)
    await queue.retry(parents[0].id)
    await drain(store_url, echo, add)
    assert f"{parents[1].id} of echo, which ended as cancelled" in (await queue.details(child.id)).info.error.message
    await queue.retry(parents[1].id)
    await drain(store_url, echo, add)
    assert await child == 3


async def test_a_retry_does_not_revive_a_dependant_that_was_aborted(queue, store_url):
    root, child = await chain(queue, await queue.submit(broken), 1)
    await child.abort()
    await drain(store_url, broken, add)
    await queue.retry(root.id)
    assert (await queue.details(child.id)).info.status == "cancelled"


async def test_parents_that_finish_while_their_dependants_go_in_are_not_missed(queue, store_url):
    async def pair(number):
        parent = await queue.submit(echo, number)
        await asyncio.sleep(number % 20 * 0.001)
        return await (await queue.options(depends_on=[parent]).submit(add))

    async def pairs(start):
        return [await pair(number) for number in range(start, start + 8)]

    async with fleet(store_url, echo, add):
        batches = await asyncio.gather(*map(pairs, range(0, 160, 8)))
    assert [number for batch in batches for number in batch] == list(range(160))


@contextlib.asynccontextmanager
async def transaction(url):
    if url.startswith("sqlite"):
        async with aiosqlite.connect(url.removeprefix("sqlite:///"), timeout=30) as connection:
            yield connection
            await connection.commit()
    else:
        connection = await asyncpg.connect(url)
        try:
            async with connection.transaction():
                yield connection
        finally:
            await connection.close()


async def test_a_whole_graph_goes_in_with_the_callers_transaction(queue, store_url):
    async with fleet(store_url, echo, add, size=2):
        outside = await queue.submit(echo, 10)
        async with transaction(store_url) as connection:
            inside = await queue.options(connection=connection).submit(echo, 5)
            child = await queue.options(connection=connection, depends_on=[outside, inside]).submit(add)
        assert await child == 15


async def test_a_dependant_keeps_its_delay_and_its_group_and_may_go_by_name(queue, store_url):
    parent = await queue.submit(echo, 1)
    delayed = await queue.options(depends_on=[parent], delay="1h").submit(add)
    named = await queue.options(depends_on=[parent], group="g").submit("add", 1)
    async with fleet(store_url, echo, add, size=1):
        assert await named == 2

        async def waiting_for():
            return (await delayed.refresh()).waiting_for

        await eventually(waiting_for, "time")


async def test_an_unknown_parent_is_refused_and_nothing_is_stored(queue):
    with pytest.raises(JobNotFound, match="depends_on names the job 'nope'"):
        await queue.options(depends_on=["nope"]).submit(add)
    assert await queue.count() == 0


@pytest.mark.parametrize("retried", [0, 1], ids=["the holder", "the duplicate"])
async def test_a_duplicate_by_name_is_retried_together_with_the_holder_of_its_key(queue, store_url, retried):
    mended = []

    @task(name="keyed", key="k")
    async def keyed() -> int:
        return mended.pop()

    ids = [(await queue.submit("keyed")).id for _ in range(2)]
    await drain(store_url, keyed)
    assert await queue.count(status="failed") == 2
    mended.append(7)
    await queue.retry(ids[retried])
    await drain(store_url, keyed)
    assert [await (await queue.get(id)) for id in ids] == [7, 7]
