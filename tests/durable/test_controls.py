import asyncio
from datetime import UTC, datetime

import pytest

from taskmill import JobConflict, JobNotFound, current_job, task
from taskmill._durable import controls
from tests.durable.fleet import broken, drain, echo, endless, eventually, fleet, queue_fixture  # noqa: F401


@pytest.fixture(autouse=True)
def _small_pages(monkeypatch):
    monkeypatch.setattr(controls, "_PER_PAGE", 4)


async def test_a_retried_job_gets_all_its_retries_again(queue, store_url):
    @task(name="stubborn", retries=1, backoff=0)
    async def stubborn() -> int:
        if current_job().attempt < 4:
            raise ValueError("not yet")
        return current_job().attempt

    failed = await queue.submit(stubborn)
    await drain(store_url, stubborn)
    again = await queue.retry(failed.id)
    await drain(store_url, stubborn)
    assert (again.id, await again) == (failed.id, 4)


async def test_a_retry_that_cannot_be_says_why(queue, store_url):
    done = await queue.submit(echo)
    failed = await queue.options(key="k").submit(broken)
    await drain(store_url, echo, broken)
    successor = await queue.options(key="k").submit(broken)
    for future, reason in ((done, "it is completed"), (successor, "it is waiting"), (failed, successor.id)):
        with pytest.raises(JobConflict, match=reason):
            await queue.retry(future.id)
    for call in (queue.retry, queue.abort):
        with pytest.raises(JobNotFound):
            await call("nope")


async def test_a_retry_takes_over_a_key_that_has_expired(queue, store_url):
    aborted = await queue.options(key="k").submit(echo, 1)
    await queue.abort(aborted.id)
    await queue.options(key="k", unique_for=1e-6).submit(echo, 2)
    await drain(store_url, echo)
    await queue.retry(aborted.id)
    assert (await queue.options(key="k").submit(echo, 3)).id == aborted.id


async def test_retry_many_takes_the_failed_jobs_that_match(queue, store_url):
    await queue.submit_many(broken, ["x"] * 9)
    await queue.options(timeout=0.01).submit(endless)
    await queue.abort((await queue.submit(echo)).id)
    await drain(store_url, broken, endless)
    assert await queue.retry_many(error_type="KeyError") == 0
    assert await queue.retry_many(task=broken, error_type="ValueError") == 9
    assert await queue.retry_many() == 1
    assert await queue.retry_many(status="cancelled") == 1
    assert await queue.count(status="waiting") == 11


async def test_abort_stops_a_job_on_any_worker_once(queue, store_url):
    async with fleet(store_url, endless, size=2):
        future = await queue.submit(endless)
        await eventually(lambda: queue.count(status="running"), 1)
        assert await queue.abort(f" {future.id.upper()}\n")
        await eventually(lambda: queue.count(status="cancelled"), 1)
        assert not await queue.abort(future.id)


async def test_clear_cancels_every_kind_of_waiting_job_and_abort_many_the_running_too(queue, store_url):
    async with fleet(store_url, endless, size=2, queues={"default": 1}):
        running = [await queue.submit(endless) for _ in range(2)]
        await eventually(lambda: queue.count(status="running"), 2)
        await queue.options(queue="other").submit(echo)
        for options in ({}, {"delay": "1h"}, {"group": "g"}, {"depends_on": running}):
            await queue.options(**options).submit_many(echo, range(5))
        await queue.submit("unknown")
        assert await queue.clear("default") == 21
        assert await queue.count(status="running") == 2
        assert await queue.abort_many(task=endless) == 2
        await eventually(lambda: queue.count(status="cancelled"), 23)
    assert await queue.clear() == 1


async def test_a_move_takes_waiting_and_future_jobs_and_workers_follow(queue, store_url):
    await queue.pause("default")
    async with fleet(store_url, echo, broken, size=2):
        futures = await queue.submit_many(echo, range(6)) + await queue.options(group="g").submit_many(echo, range(3))
        await queue.submit(broken)
        assert await queue.move(echo, "fast") == 9
        futures += [await queue.submit(echo), await queue.submit("echo")]
        await asyncio.gather(*futures)
        assert {future.info().queue for future in futures} == {"fast"}
        assert (await queue.stats()).routes == {"echo": "fast"}
        await queue.move("echo", None)
        await queue.submit(echo)
        assert await queue.count(queue="default", status="waiting") == 2


async def test_a_resize_reaches_the_one_worker_that_it_names(queue, store_url):
    async def slots():
        return {worker.id: worker.slots for worker in await queue.workers()}

    async with fleet(store_url, endless, size=2, queues={"default": 1}) as (first, second):
        for _ in range(8):
            await queue.submit(endless)
        await queue.resize(first.id, "default", 4)
        await queue.resize(second.id, "extra", 2)
        await eventually(slots, {first.id: {"default": 4}, second.id: {"default": 1, "extra": 2}})
        await eventually(lambda: queue.count(worker=first.id), 4)
        with pytest.raises(LookupError, match="no running worker"):
            await queue.resize("nobody", "default", 2)


async def test_a_retry_waits_for_a_start_time_but_not_for_the_rest_of_a_backoff(queue, store_url):
    backing_off = await queue.options(retries=1, backoff=3600).submit(broken)
    planned = await queue.options(delay="1h").submit(broken)
    async with fleet(store_url, broken, size=1):

        async def delayed():
            return (await queue.stats()).delayed

        await eventually(delayed, 2)
    await queue.clear()
    assert await queue.retry_many(status="cancelled") == 2
    now = datetime.now(UTC)
    assert (await queue.details(backing_off.id)).info.due_at <= now < (await queue.details(planned.id)).info.due_at
