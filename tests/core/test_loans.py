import asyncio
import concurrent.futures

import pytest

from taskmill import JobDeadlock, JobTimeout, Status, TaskQueue, current_job
from taskmill._core.backlog import ORDERS
from tests.core.helpers import echo, forever, outcomes, turns, until


async def one_by_one(futures):
    return [await future for future in futures]


async def by_gather(futures):
    return await asyncio.gather(*futures)


async def by_wait(futures):
    await asyncio.wait(futures)
    return [future.result() for future in futures]


async def by_own_wait(futures):
    return [await future.wait() and future.result() for future in futures]


async def by_as_completed(futures):
    return [await next_one for next_one in asyncio.as_completed(futures)]


async def by_wait_for(futures):
    return [await asyncio.wait_for(asyncio.shield(future), 60) for future in futures]


async def by_task_group(futures):
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(one_by_one([future])) for future in futures]
    return [task.result()[0] for task in tasks]


async def result_of(queue, fn, *args):
    return (await outcomes([await queue.submit(fn, *args)]))[0]


@pytest.mark.parametrize(
    "collect", [one_by_one, by_gather, by_wait, by_own_wait, by_as_completed, by_wait_for, by_task_group]
)
@pytest.mark.parametrize("when_full", ["wait", "reject"])
async def test_jobs_wait_for_jobs_in_one_slot_of_a_full_queue(collect, when_full):
    async def leaves(depth):
        return sum(await collect(await queue.submit_many(leaves, [depth - 1] * 2))) if depth else 1

    async with TaskQueue(1, max_waiting=0, when_full=when_full) as queue:
        assert await result_of(queue, leaves, 4) == 16


@pytest.mark.parametrize("ordered", [True, False])
async def test_a_job_may_map_on_its_own_queue(ordered):
    async def total():
        return sum([n async for n in queue.map(echo, range(100), ordered=ordered)])

    async with TaskQueue(1, max_waiting=0) as queue:
        assert await result_of(queue, total) == 4950


@pytest.mark.parametrize("collect", ["result", "wait", "as_completed", "map"])
async def test_jobs_on_threads_wait_for_jobs(collect):
    def leaves(depth):
        blocking = current_job().queue.blocking()
        if not depth:
            return 1
        if collect == "map":
            return sum(blocking.map(leaves, [depth - 1] * 2))
        futures = blocking.submit_many(leaves, [depth - 1] * 2)
        if collect == "wait":
            concurrent.futures.wait(futures)
        elif collect == "as_completed":
            futures = list(concurrent.futures.as_completed(futures))
        return sum(future.result() for future in futures)

    async with TaskQueue(1, max_waiting=1) as queue:
        assert await result_of(queue, leaves, 4) == 16


@pytest.mark.parametrize("order", ORDERS)
async def test_few_parents_are_alive_and_the_slots_are_kept_to(order):
    async def split(depth):
        live.append(queue.stats().running)
        if depth:
            await asyncio.gather(*await queue.submit_many(split, [depth - 1] * 3))
        working.append(None)
        busy.append(len(working))
        await asyncio.sleep(0)
        working.pop()

    live, working, busy = [], [], []
    async with TaskQueue(2, order=order) as queue:
        await outcomes(await queue.submit_many(split, [3] * 20))
    assert len(live) == 800
    assert max(live) <= 16
    assert max(busy) == 2


async def descend(depth, bottom):
    return await (await current_job().queue.submit(descend, depth - 1, bottom)) if depth else await bottom()


async def test_a_chain_may_be_thousands_deep():
    async with TaskQueue(1) as queue:
        assert await result_of(queue, descend, 2000, lambda: echo("bottom")) == "bottom"


async def test_cancelling_the_top_of_a_deep_chain_cancels_all_of_it(gate):
    async with TaskQueue(1) as queue:
        top = await queue.submit(descend, 2000, gate.job)
        await gate.reached()
        await top.abort()
    assert queue.stats().cancelled == 2001


async def test_a_lent_slot_is_only_for_awaited_jobs_and_a_callback_is_no_wait(gate):
    async def parent():
        child = await queue.options(delay=0.02).submit(echo, "child")
        await child
        ignored = await queue.submit(echo)
        ignored.add_done_callback(id)
        await turns()
        return ignored.status, list(gate.started)

    async with TaskQueue(1) as queue:
        future = await queue.submit(parent)
        await queue.submit(gate.job)
        assert await outcomes([future]) == [(Status.WAITING, [])]
        gate.open()


async def test_a_parents_timeout_cancels_the_child_that_it_awaits():
    async with TaskQueue(1) as queue:
        error = await result_of(queue.options(timeout=0.05), descend, 1, forever)
        assert isinstance(error, JobTimeout)
        assert await result_of(queue, echo, 1) == 1


@pytest.mark.parametrize("child_options", [{}, {"delay": 0.005}, {"group_limit": 2}], ids=str)
async def test_the_loan_reaches_jobs_ahead_of_the_child_in_its_group(child_options):
    async def note(number):
        started.append(number)

    async def parent():
        futures = await queue.options(group="g", **child_options).submit_many(note, range(5))
        await futures[-1]

    started = []
    async with TaskQueue(1) as queue:
        assert await result_of(queue, parent) is None
    assert started == list(range(5))


async def test_a_child_is_retried_in_the_lent_slot():
    async def flaky():
        return 1 / (current_job().attempt - 1)

    async def parent():
        return await (await queue.options(retries=1, backoff=0.001).submit(flaky))

    async with TaskQueue(1) as queue:
        assert await result_of(queue, parent) == 1


async def test_parents_may_share_a_child_by_key():
    async def fibonacci(n):
        return n if n < 2 else sum(await asyncio.gather(*await queue.submit_many(fibonacci, [n - 1, n - 2])))

    async with TaskQueue(2, key=str) as queue:
        assert await result_of(queue, fibonacci, 12) == 144


@pytest.mark.parametrize(
    "options", [{"key": "k"}, {"key": "k", "rerun": True}, {"group": "g"}, {"group": "g", "delay": 0.001}], ids=str
)
async def test_waiting_behind_oneself_raises(options):
    async def job(is_parent):
        return is_parent and await (await queue.submit(job, False))

    async with TaskQueue(**options) as queue:
        assert isinstance(await result_of(queue, job, True), JobDeadlock)


async def test_parents_that_fill_their_childrens_group_do_not_all_hang(gate):
    async def parent(_):
        await gate.job()
        return await (await queue.submit(echo, "child"))

    async with TaskQueue(group="g", group_limit=2) as queue:
        futures = await queue.submit_many(parent, range(2))
        await gate.reached(2)
        gate.open()
        assert {type(outcome) for outcome in await outcomes(futures)} == {str, JobDeadlock}


async def test_of_two_jobs_that_wait_for_each_other_one_fails_and_cancels_the_other():
    async def wait_for(other):
        await until(lambda: len(futures) == 2)
        await futures[other]

    futures = []
    async with TaskQueue() as queue:
        futures += await queue.submit_many(wait_for, [1, 0])
        assert {type(error) for error in await outcomes(futures)} == {JobDeadlock, asyncio.CancelledError}


async def test_awaiting_a_wrapped_blocking_handle_lends_the_slot():
    async def parent():
        return await asyncio.wrap_future(current_job().queue.blocking().submit(echo, 1))

    async with TaskQueue(1) as queue:
        assert await outcomes([await queue.submit(parent)]) == [1]
