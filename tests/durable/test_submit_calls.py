import asyncio
import functools
import itertools
import threading

import pytest

from taskmill import DurableQueue, JobFailed, JobNotFound, QueueClosed, Worker, current_job, task
from tests.core.helpers import until
from tests.durable.sample_tasks import double, echo, once, refuse, run_sql, stored_ids, worker


async def test_a_job_is_in_the_database_when_submit_returns(store_url):
    async with DurableQueue(store_url) as queue:
        future = await queue.submit(double, number=21)
        assert stored_ids(store_url) == [future.id]
        async with worker(store_url):
            assert await future == 42


async def test_concurrent_submissions_keep_their_own_options(store_url):
    async with DurableQueue(store_url, priority=1) as queue:
        futures = await asyncio.gather(
            queue.submit(double, 1),
            queue.options(priority=5, queue="mail").submit(echo, "a"),
            queue.options(key="k", group="g", delay=3600).submit(double, 3),
        )
        infos = [await future.refresh() for future in futures]
    assert [(info.task, info.queue, info.priority, info.key, info.group) for info in infos] == [
        ("double", "default", 1, None, None),
        ("echo", "mail", 5, None, None),
        ("double", "default", 1, "k", "g"),
    ]


async def test_submit_many_stores_all_or_nothing(store_url):
    async with DurableQueue(store_url) as queue:
        assert await queue.submit_many(double, []) == []
        with pytest.raises(TypeError, match="'number' of double"):
            await queue.submit_many(double, [*range(2500), "x"])
        assert stored_ids(store_url) == []
        futures = await queue.submit_many(double, range(2500))
        assert stored_ids(store_url) == [future.id for future in futures]


async def test_a_cancelled_submit_still_stores_its_job(store_url):
    async with DurableQueue(store_url) as queue:
        request = asyncio.create_task(queue.submit(double, 1))
        await asyncio.sleep(0)
        assert request.cancel()
    assert len(stored_ids(store_url)) == 1


async def test_a_job_submitted_by_name_gets_its_tasks_key_and_types(store_url):
    async with DurableQueue(store_url) as queue, worker(store_url):
        first = await queue.submit(once, 4)
        assert await first == 8
        repeat = await queue.submit(" once ", number=4)
        assert await repeat == 8
        assert repeat.info().attempts == 0
        with pytest.raises(JobFailed, match="'number' of double"):
            await (await queue.submit("double", "four"))
        assert await (await queue.options(timeout=60, priority=2).submit("double", 4)) == 8


async def test_what_no_worker_could_run_is_refused(sqlite_url):
    async with DurableQueue(sqlite_url) as queue:
        for fn in (len, lambda: 1, functools.partial(double, 1), double(1)):
            with pytest.raises(TypeError, match="is not a task"):
                await queue.submit(fn)
        with pytest.raises(TypeError, match="do not fit double"):
            await queue.submit(double, 1, 2)
        with pytest.raises(ValueError, match="printable"):
            await queue.submit("a\0b")
        with pytest.raises(TypeError, match="set it on @task"):
            queue.options(before=print)
        with pytest.raises(TypeError, match="await submit"):
            queue.submit_nowait(double, 1)
        with pytest.raises(ValueError, match="has no key"):
            await queue.options(unique_for=5).submit(double, 1)
        with pytest.raises(JobNotFound, match="depends_on"):
            await queue.options(depends_on="nothing").submit(double, 1)
    assert stored_ids(sqlite_url) == []


async def test_headers_that_are_not_strings_are_refused(sqlite_url):
    async with DurableQueue(sqlite_url, headers=lambda: {"user": 7}) as queue:
        with pytest.raises(TypeError, match="strings to strings"):
            await queue.submit(double, 1)


async def test_a_key_joins_the_unfinished_job_and_is_free_afterwards(store_url):
    async with DurableQueue(store_url) as queue:
        keyed = queue.options(key="k")
        futures = [*await keyed.submit_many(double, [1, 2]), await keyed.submit(double, 3)]
        other_task = await keyed.submit(echo, 4)
        assert len({future.id for future in futures}) == 1
        async with worker(store_url):
            assert await asyncio.gather(*futures, other_task) == [2, 2, 2, 4]
            assert await (await keyed.submit(double, 5)) == 10


async def test_unusual_keys_stay_distinct(store_url):
    keys = ["", "a", "A", "a\0", "a\0\0", "\udc80", "\\udc80", "é", "'; --", "x" * 9000, "x" * 9000 + "y"]
    async with DurableQueue(store_url) as queue:
        first, again = [await queue.options(key=keys.__getitem__).submit_many(echo, range(len(keys))) for _ in "12"]
    assert [future.id for future in first] == [future.id for future in again] == stored_ids(store_url)


async def test_unique_for_holds_after_success_until_it_runs_out(store_url):
    async with DurableQueue(store_url) as queue, worker(store_url):
        hourly = queue.options(key="k", unique_for=3600)
        assert await (await hourly.submit(double, 1)) == 2
        assert await (await hourly.submit(double, 2)) == 2
        run_sql(store_url, "UPDATE taskmill_jobs SET finished_at = finished_at - 3601")
        assert await (await hourly.submit(double, 3)) == 6
        for reason in ("first", "second"):
            with pytest.raises(JobFailed, match=reason):
                await (await hourly.submit(refuse, reason))


async def test_a_map_resumes_from_stored_results(store_url):
    async with DurableQueue(store_url) as queue, worker(store_url):
        assert [result async for result in queue.map(once, range(30))] == list(range(0, 60, 2))
        pairs = [pair async for pair in queue.map(once, range(60), ordered=False, with_input=True)]
        assert sorted(pairs) == [(number, number * 2) for number in range(60)]
    assert len(stored_ids(store_url)) == 60


async def test_a_map_reports_failed_jobs_and_refused_items(store_url):
    async with DurableQueue(store_url) as queue, worker(store_url):
        errors = [error.message async for error in queue.map(refuse, "ab", return_exceptions=True)]
        assert errors == ["a", "b"]
        results = queue.map(double, [1, "x"])
        assert await anext(results) == 2
        with pytest.raises(TypeError, match="'number'"):
            await anext(results)


async def test_leaving_an_endless_map_leaves_a_bounded_number_of_jobs_stored(store_url):
    numbers = itertools.count()
    async with DurableQueue(store_url) as queue:
        with pytest.raises(TimeoutError):
            async with queue.map(double, numbers) as results, asyncio.timeout(0.05):
                await anext(results)
    assert 0 < next(numbers) == len(stored_ids(store_url)) <= 2000
    assert run_sql(store_url, "SELECT DISTINCT status FROM taskmill_jobs") == [("ready",)]


async def test_a_job_in_the_only_slot_can_map_over_children(store_url):
    @task
    async def total(count: int) -> int:
        return sum([result async for result in current_job().queue.map(once, [*range(count)] * 2)])

    async with DurableQueue(store_url) as queue, Worker(store_url, tasks=[total, once], queues={"default": 1}):
        assert await asyncio.wait_for(await queue.submit(total, 5), 30) == 40


async def test_closing_during_the_first_submissions_stores_or_refuses_each(store_url):
    queue = DurableQueue(store_url)
    requests = [asyncio.create_task(queue.submit(double, number)) for number in range(3)]
    await asyncio.sleep(0)
    await queue.close()
    assert [type(error) for error in await asyncio.gather(*requests, return_exceptions=True)] == [QueueClosed] * 3
    with pytest.raises(QueueClosed):
        await queue.submit(double, 1)


def test_one_queue_serves_loops_in_turn_and_at_once(store_url):
    queue, ids = DurableQueue(store_url), []

    async def submit():
        ids.append((await queue.submit(double, 1)).id)

    threads = [threading.Thread(target=lambda: [asyncio.run(submit()) for _ in range(2)]) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(ids) == 6
    assert stored_ids(store_url) == sorted(ids)


async def test_closing_ends_the_feeds_of_every_loop(sqlite_url):
    queue, polled = DurableQueue(sqlite_url), set()

    def feed():
        return queue.feed(lambda: polled.add(threading.get_ident()) or [], double, every=3600)

    feeds = asyncio.gather(feed(), asyncio.to_thread(lambda: asyncio.run(feed())))
    await until(lambda: len(polled) == 2)
    await queue.close()
    assert await asyncio.wait_for(feeds, 30) == [None, None]


async def test_a_closed_queue_can_be_entered_again(store_url):
    queue = DurableQueue(store_url)
    async with queue:
        first = await queue.submit(double, 1)
    with pytest.raises(QueueClosed):
        await queue.submit(double, 2)
    async with queue, worker(store_url):
        assert await (await queue.get(first.id, "double")) == 2
        with pytest.raises(TypeError, match="is one of double, not of echo"):
            await queue.get(first.id, "echo")


async def test_a_job_by_name_whose_key_function_failed_runs_when_retried_after_the_fix(store_url):
    keys = {}

    @task(name="keyed", key=lambda number: keys[number])
    async def keyed(number: int) -> int:
        return number

    async with DurableQueue(store_url) as queue, worker(store_url, keyed):
        future = await queue.submit("keyed", 7)
        with pytest.raises(JobFailed, match="KeyError"):
            await future
        keys[7] = "seven"
        assert await (await queue.retry(future.id)) == 7
        assert (await queue.details(future.id)).info.key == "seven"
