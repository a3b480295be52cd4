"""Stored jobs that wait for stored jobs."""

import asyncio
import contextlib

import pytest

from taskmill import DurableQueue, JobDeadlock, JobFailed, Worker, current_job, task
from taskmill._durable.deadlocks import find_deadlock
from tests.durable.worker_helpers import soon, sql


@pytest.fixture
async def queue(store_url):
    async with DurableQueue(store_url) as queue:
        yield queue


@task
async def leaf() -> int:
    return 1


@task
async def tree(depth: int, width: int = 2) -> int:
    if not depth:
        return 1
    children = [await current_job().queue.submit(tree, depth - 1, width) for _ in range(width)]
    return sum(await asyncio.gather(*children))


async def test_parents_that_fill_every_slot_get_their_children(store_url, queue):
    handles = await queue.submit_many(tree, [2] * 6)
    async with Worker(store_url, tasks=[tree], queues={"default": 2}):
        assert await soon(asyncio.gather(*handles)) == [4] * 6


async def test_a_deep_chain_runs_in_one_slot(store_url, queue):
    async with Worker(store_url, tasks=[tree], queues={"default": 1}):
        assert await soon(await queue.submit(tree, 30, 1)) == 1


async def test_few_parents_are_alive_at_once(store_url, queue):
    await queue.submit_many(tree, [1] * 40)
    worker, alive = Worker(store_url, tasks=[tree], queues={"default": 2}), []
    worker.subscribe(lambda event: alive.append(len(worker.pools["default"]._backend.engine.running)))
    await soon(worker.drain())
    assert await queue.count(status="completed") == 120
    assert max(alive) <= 4


async def test_a_parent_on_a_thread_lends_its_slot(store_url, queue):
    @task
    def countdown(number: int) -> int:
        return number and 1 + current_job().queue.blocking().submit(countdown, number - 1).result()

    async with Worker(store_url, tasks=[countdown], queues={"default": 1}):
        assert await soon(await queue.submit(countdown, 3)) == 3


@contextlib.asynccontextmanager
async def serving(url, tasks, *queues):
    async with contextlib.AsyncExitStack() as stack:
        for slots in queues:
            await stack.enter_async_context(Worker(url, tasks=tasks, queues=slots, grace=0))
        yield


@pytest.mark.parametrize("queues", [[{"a": 1, "b": 1}], [{"a": 1}, {"b": 1}]], ids=["one worker", "two workers"])
async def test_two_queues_full_of_parents_run_each_others_children(store_url, queue, queues):
    @task
    async def hop(route: str) -> int:
        if not route:
            return 0
        return 1 + await (await current_job().queue.options(queue=route[0]).submit(hop, route[1:]))

    starts = [("a", "b"), ("b", "a"), ("a", "bab"), ("b", "aba")]
    handles = [await queue.options(queue=name).submit(hop, route) for name, route in starts]
    async with serving(store_url, [hop], *queues):
        assert await soon(asyncio.gather(*handles)) == [1, 1, 3, 3]


async def test_a_child_behind_a_group_and_a_dependency_gets_a_slot(store_url, queue):
    @task
    async def parent() -> int:
        jobs = current_job().queue
        await jobs.options(group="g").submit(leaf)
        grouped = await jobs.options(group="g").submit(leaf)
        return await (await jobs.options(depends_on=grouped, delay=0.02).submit(leaf))

    async with Worker(store_url, tasks=[parent, leaf], queues={"default": 1}):
        assert await soon(await queue.submit(parent)) == 1


async def test_parents_on_two_workers_share_a_limit_without_deadlock(store_url, queue):
    together, active, peak = asyncio.Barrier(2), set(), 0

    @task
    async def descend(depth: int) -> int:
        nonlocal peak
        job = current_job()
        active.add(job.id)
        peak = max(peak, len(active))
        if depth > 1:
            await together.wait()
        child = await job.queue.submit(descend, depth - 1) if depth else None
        active.remove(job.id)
        return 0 if child is None else 1 + await child

    await queue.configure("default", limit=2)
    handles = await queue.submit_many(descend, [3, 3])
    async with serving(store_url, [descend], {"default": 1}, {"default": 1}):
        assert await soon(asyncio.gather(*handles)) == [3, 3]
    assert peak == 2


async def test_a_suspect_parent_gets_its_suspect_child(store_url, queue):
    @task
    async def parent(id: str) -> int:
        return await (await current_job().queue.get(id))

    await queue.pause("default")
    child = await queue.submit(leaf)
    handle = await queue.submit(parent, child.id)
    sql(store_url, "UPDATE taskmill_jobs SET status = 'suspect', crashes = 4")
    sql(store_url, f"UPDATE taskmill_jobs SET id = 'z' || id WHERE id = '{child.id}'")  # so that it is not first
    sql(store_url, f"""UPDATE taskmill_jobs SET payload = '[["z{child.id}"], {{}}]' WHERE id = '{handle.id}'""")
    await queue.resume("default")
    async with Worker(store_url, tasks=[parent, leaf], queues={"default": 1}):
        assert await soon(handle) == 1


@pytest.mark.parametrize("cause", ["key", "group", "depends_on"])
async def test_a_wait_that_can_never_end_raises(store_url, queue, cause):
    @task
    async def knot(is_first: bool) -> None:
        if is_first:
            job = current_job()
            option = await job.queue.get(job.id) if cause == "depends_on" else "same"
            await (await job.queue.options(**{cause: option}).submit(knot, False))

    @task
    async def grandparent() -> None:
        await (await current_job().queue.options(key="same", group="same").submit(knot, True))

    async with Worker(store_url, tasks=[knot, grandparent], queues={"default": 1}):
        with pytest.raises(JobFailed, match="JobDeadlock"):
            await soon(await queue.submit(grandparent))


async def test_of_parents_that_fill_their_childrens_group_only_one_gives_way(store_url, queue):
    together = asyncio.Barrier(2)

    @task(group="pair", group_limit=2)
    async def member(is_parent: bool) -> str:
        if is_parent:
            await together.wait()
            try:
                await (await current_job().queue.submit(member, False))
            except JobDeadlock:
                return "gave way"
        return "done"

    handles = await queue.submit_many(member, [True, True])
    async with Worker(store_url, tasks=[member]):
        assert sorted(await soon(asyncio.gather(*handles))) == ["done", "gave way"]


async def test_a_wait_that_was_given_up_is_no_part_of_a_deadlock(store_url, queue):
    gave_up, release = asyncio.Event(), asyncio.Event()

    @task
    async def slow() -> None:
        await release.wait()

    @task
    async def child(parent_id: str) -> str:
        await gave_up.wait()
        parent = await current_job().queue.get(parent_id)
        await parent.wait(0.2)
        release.set()
        return await parent

    @task
    async def parent() -> str:
        job = current_job()
        handle = await job.queue.submit(child, job.id)
        await handle.wait(0.2)
        other = await job.queue.submit(slow)
        gave_up.set()
        await other
        return handle.id

    async with Worker(store_url, tasks=[parent, child, slow], queues={"default": 3}):
        child_id = await soon(await queue.submit(parent))
        assert await soon(await queue.get(child_id)) == child_id


def test_a_group_with_one_holder_that_can_finish_is_no_deadlock():
    waits = {"a": ["child"], "b": ["c"], "c": ["elsewhere"]}
    assert find_deadlock(waits, {"child": ["a", "b"]}) == []
    ring = find_deadlock({**waits, "c": ["child"]}, {"child": ["a", "b"]})
    assert "child" in ring
    assert ring[0] == ring[-1]
