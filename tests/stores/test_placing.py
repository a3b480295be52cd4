import contextlib

import asyncpg
import pytest

from taskmill import DurableQueue, task
from taskmill._stores.procedures import control, dependencies, finishing, placing, pruning, submitting
from taskmill._stores.procedures.common import FINAL
from taskmill._stores.sql import drive_async
from tests.durable.fleet import echo, eventually, fleet
from tests.stores.bench import ids_of, new_jobs, open_bench, verdict


async def test_a_group_admits_its_limit_in_order_and_a_retry_keeps_its_place(bench):
    ids = await bench.add(6, group="g", group_limit=2)
    await bench.place()
    first, second = await bench.claim()
    assert [first.id, second.id] == ids[:2]
    await bench.end([first], "retry", delay=1000.0)
    await bench.place()
    assert await bench.claim() == []
    await bench.end([second], "failed")
    await bench.place()
    assert ids_of(await bench.claim()) == ids[2:3]


async def test_aborting_the_holder_of_a_group_admits_the_next(bench):
    ids = await bench.add(3, group="g")
    await bench.place()
    await bench.run(control.abort, ids[:1])
    await bench.place()
    assert await bench.statuses(ids) == ["cancelled", "ready", "held"]


@pytest.mark.parametrize(("ending", "expected"), [("completed", "ready"), ("failed", "failed")])
async def test_many_dependants_are_dealt_with_over_several_turns(bench, monkeypatch, ending, expected):
    monkeypatch.setattr(dependencies, "EDGES_PER_TURN", 7)
    parents = await bench.add(4)
    children = [
        id for parent, n in zip(parents, (30, 7, 2, 16), strict=True) for id in await bench.add(n, after=[parent] * 2)
    ]
    await bench.place()
    await bench.end(await bench.claim(), ending)
    await bench.run(placing.place_jobs, delays=False)
    assert 0 < (await bench.statuses(children)).count(expected) <= 7
    await bench.place()
    assert set(await bench.statuses(children)) == {expected}


async def test_of_failed_jobs_with_one_key_only_the_newest_is_retried(bench):
    ids = []
    for _ in range(2):
        ids += await bench.add(key="k")
        await bench.end(await bench.claim(), "failed")
    assert await bench.run(control.retry, ids) == {ids[0]: f"its key 'k' is now held by job {ids[1]}", ids[1]: None}


async def test_a_retried_job_is_filed_under_the_order_that_its_queue_has_now(bench):
    (short,) = await bench.add(cost=1.0)
    await bench.end(await bench.claim(), "failed")
    await bench.run(control.configure, "q", {"ordering": "shortest"})
    (long,) = await bench.add(cost=9.0)
    await bench.run(control.retry, [short])
    await bench.place()
    assert ids_of(await bench.claim()) == [short, long]


# SQLite has one writer at a time, so the races below exist only on PostgreSQL.


@pytest.fixture
async def server(postgres_url):
    async with open_bench(postgres_url) as bench:
        yield bench


@contextlib.asynccontextmanager
async def uncommitted(url, procedure):
    """Runs the procedure in a transaction that commits when the block ends."""
    connection = await asyncpg.connect(url)

    def execute(query):
        text, values = query[0].bind("dollar", query[1])
        return connection.fetch(text, *values)

    try:
        async with connection.transaction():
            await drive_async(procedure, execute)
            yield
    finally:
        await connection.close()


async def test_a_parent_that_finishes_before_its_dependant_commits_is_not_missed(server, postgres_url):
    child = new_jobs(after=await server.add())
    async with uncommitted(postgres_url, submitting.insert(child)):
        await server.end(await server.claim())
        await server.place()
        assert await server.run(pruning.delete, [child[0][4].edges[0][0]], "completed", 0.0, FINAL) == 0
    await server.place()
    assert ids_of(await server.claim()) == [child[0][0]]


async def test_a_dependant_that_arrives_before_its_parents_finish_commits_is_not_missed(server, postgres_url):
    parents = await server.add()
    (parent,) = await server.claim()
    async with uncommitted(postgres_url, finishing.write_verdicts([verdict(parent)])):
        children = await server.add(after=parents)
        for _ in range(3):
            await server.run(placing.place_jobs, delays=False)
        assert await server.statuses(children) == ["held"]
    await server.place()
    assert ids_of(await server.claim()) == children


@pytest.mark.parametrize("held_by", ["group", "dependency"])
async def test_a_job_locked_by_a_users_transaction_holds_up_no_other(server, postgres_url, held_by):
    options = {"group": "g"} if held_by == "group" else {"after": await server.add()}
    await server.end(await server.claim())
    locked = await server.add(key="k", **options)
    other = await server.add(group="other")
    async with uncommitted(postgres_url, submitting.insert(new_jobs(key="k", rerun=True))):
        await server.store.write(placing.place_jobs(delays=False))
        assert ids_of(await server.claim()) == other
    await server.place()
    assert ids_of(await server.claim()) == locked


async def test_a_job_by_name_whose_key_is_in_a_users_transaction_holds_up_no_group(server, postgres_url):
    @task(name="a", key="k")
    async def keyed() -> None:
        pass

    async with DurableQueue(postgres_url) as queue, contextlib.AsyncExitStack() as workers:
        async with uncommitted(postgres_url, submitting.insert(new_jobs(queue="default", key="k"))):
            named = await queue.submit("a")
            await workers.enter_async_context(fleet(postgres_url, keyed, echo, size=1))
            grouped = await queue.options(group="g").submit_many(echo, range(3))
            await eventually(lambda: queue.count(status="completed"), len(grouped))
        await named
