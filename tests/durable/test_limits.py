import asyncio

import pytest

from taskmill import DurableQueue, JobFailed, current_job, task
from tests.durable.fleet import Gauge, drain, echo, eventually, fleet, queue_fixture  # noqa: F401
from tests.durable.worker_helpers import sql


async def test_a_limit_is_reached_and_never_exceeded_across_workers(queue, store_url):
    gauge, full = Gauge(), asyncio.Event()

    @task(name="work")
    async def work(_: int) -> None:
        with gauge.inside():
            await full.wait()
            await asyncio.sleep(0.002)

    await queue.configure("default", limit=5)
    async with fleet(store_url, work, queues={"default": 4}):
        futures = await queue.submit_many(work, range(100))
        await eventually(lambda: gauge.now[None], 5)
        full.set()
        await asyncio.gather(*futures)
    assert gauge.peak[None] == 5


async def test_a_rate_holds_in_every_window_across_workers_and_counts_retries(queue, store_url):
    @task(name="flaky", retries=1, backoff=0)
    async def flaky(_: int) -> None:
        if current_job().attempt == 1:
            raise ValueError("once more")

    await queue.configure("default", rate=(8, 0.3))
    async with fleet(store_url, flaky):
        futures = await queue.submit_many(flaky, range(16))
        await asyncio.gather(*futures)
    details = [await queue.details(future.id) for future in futures]
    starts = sorted(
        at.timestamp() for job in details for at in (job.failed_attempts[0].started_at, job.info.started_at)
    )
    assert min(later - earlier for earlier, later in zip(starts, starts[8:], strict=False)) >= 0.3


async def test_changed_limits_reach_running_workers(queue, store_url):
    gauge = Gauge()

    @task(name="stay")
    async def stay(_: int) -> None:
        with gauge.inside():
            await asyncio.Event().wait()

    await queue.configure("default", rate=(1, "1h"))
    await queue.submit_many(stay, range(12))
    async with fleet(store_url, stay):
        for change, running in (({}, 1), ({"rate": None, "limit": 3}, 3), ({"limit": 7}, 7), ({"limit": None}, 12)):
            await queue.configure("default", **change)
            await eventually(lambda: gauge.now[None], running)
            assert await queue.count(status="running") == running


async def test_a_paused_queue_starts_nothing_until_resumed_and_others_go_on(queue, store_url):
    async with fleet(store_url, echo, queues=["default", "other"]) as workers:
        await queue.pause("default")
        paused = await queue.submit_many(echo, range(5))
        assert await (await queue.options(queue="other").submit(echo, 7)) == 7
        await asyncio.gather(*(worker.drain() for worker in workers))
        stats = (await queue.stats()).queues["default"]
        assert (stats.paused, stats.waiting, stats.completed) == (True, 5, 0)
        await queue.resume("default")
        assert await asyncio.gather(*paused) == [0, 1, 2, 3, 4]


async def test_a_new_order_applies_to_jobs_that_already_wait(queue, store_url):
    seen = []

    @task(name="note")
    async def note(number: int) -> None:
        seen.append(number)

    await queue.submit_many(note, range(10))
    await queue.configure("default", order="LIFO")
    await drain(store_url, note, queues={"default": 1})
    assert seen == list(range(10))[::-1]


async def test_settings_that_are_left_out_stay_and_bad_ones_change_nothing(queue):
    await queue.configure("api", limit=3, rate=(10, "1m"))
    await queue.configure(" api ", order="shortest")
    for bad, message in (({"limit": 0}, "at least 1"), ({"rate": 5}, "starts, seconds"), ({"order": "fofi"}, "fifo")):
        with pytest.raises((TypeError, ValueError), match=message):
            await queue.configure("api", **{"limit": 9} | bad)
    stats = (await queue.stats("api")).queues["api"]
    assert (stats.limit, stats.rate, stats.order) == (3, (10, 60.0), "shortest")


async def test_a_job_by_name_keeps_its_place_in_the_queue(queue, store_url):
    await queue.pause("default")
    futures = [await queue.submit(fn) for fn in ("echo", echo, "echo", echo)]
    await drain(store_url, echo)
    await queue.configure("default", limit=1)
    await queue.resume("default")
    await drain(store_url, echo)
    starts = [(await future.refresh()).started_at for future in futures]
    assert starts == sorted(starts)


async def test_a_busy_worker_leaves_a_limited_queue_open_to_one_with_other_tasks(queue, store_url):
    rare_ran = asyncio.Event()

    @task(name="rare")
    async def rare() -> None:
        rare_ran.set()

    @task(name="common")
    async def common(_: int) -> None:
        await asyncio.sleep(0 if rare_ran.is_set() else 0.01)

    await queue.configure("default", limit=2)
    first, *_ = await queue.submit_many(common, range(10_000))
    async with fleet(store_url, common, size=1):
        await first
        async with fleet(store_url, rare, size=1):
            await (await queue.submit(rare))
            assert await queue.count(task=common, status="waiting")


async def test_an_outcome_that_fails_a_claim_fails_only_its_job(postgres_url):
    async with DurableQueue(postgres_url) as queue:
        await queue.configure("default", limit=4)
        await asyncio.to_thread(sql, postgres_url, "ALTER TABLE taskmill_jobs ADD CHECK (outcome <> '23')")
        futures = await queue.submit_many(echo, range(50))
        await drain(postgres_url, echo)
        with pytest.raises(JobFailed, match="StoreError"):
            await futures.pop(23)
        assert await asyncio.gather(*futures) == [number for number in range(50) if number != 23]
        assert {future.info().attempts for future in futures} == {1}
