import asyncio

import pytest

from taskmill import JobNotFound, Status, current_job, task
from taskmill._stores.procedures import reading
from tests.durable.fleet import broken, drain, echo, endless, eventually, fleet, queue_fixture  # noqa: F401


def ids_of(jobs):
    return [job.id for job in jobs]


async def every_page(queue, /, **filters):
    found = []
    while page := await queue.jobs(limit=4, before=found[-1].id if found else None, **filters):
        found += page
    return found


@pytest.mark.parametrize("sorted_in_passing", [1, 5000])
async def test_filters_and_pages_agree_with_what_was_submitted(queue, store_url, monkeypatch, sorted_in_passing):
    monkeypatch.setattr(reading, "_SORTED_IN_PASSING", sorted_in_passing)
    monkeypatch.setattr(reading, "_WALKED_PER_FIND", 2)
    done, failed, idle, delayed = [], [], [], []
    for _ in range(3):
        idle += await queue.options(queue="idle").submit_many(echo, range(5))
        done += await queue.submit_many(echo, range(9))
        failed += [await queue.options(key=f"k{len(failed)}").submit(broken)]
        delayed += [await queue.options(queue="idle", delay="1h").submit(broken)]
    await drain(store_url, echo, broken)
    async with fleet(store_url, endless, size=1) as (worker,):
        running = [await queue.submit(endless) for _ in range(5)]
        await eventually(lambda: queue.count(status="running"), 5)
        for filters, expected in (
            ({}, done + failed + idle + delayed + running),
            ({"status": " Waiting"}, idle + delayed),
            ({"status": [Status.FAILED, "running"]}, failed + running),
            ({"task": broken}, failed + delayed),
            ({"task": "echo", "queue": "idle"}, idle),
            ({"error_type": "ValueError"}, failed),
            ({"worker": worker.id}, running),
            ({"key": "k1"}, failed[1:2]),
            ({"key": "k1", "status": "completed"}, []),
            ({"queue": "'; DROP TABLE taskmill_jobs; --"}, []),
        ):
            assert ids_of(await every_page(queue, **filters)) == sorted(ids_of(expected), reverse=True), filters
            assert await queue.count(**filters) == len(expected), filters


async def test_bad_filters_name_the_fix(queue):
    for filters, message in (({"statsu": "failed"}, "'status'"), ({"status": "faild"}, "failed"), ({"limit": 0}, "1")):
        with pytest.raises((TypeError, ValueError), match=message):
            await queue.jobs(**filters)


async def test_details_tell_a_jobs_whole_story(queue, store_url):
    @task(name="story", retries=1, backoff=0)
    async def story(number: int, *, label: str) -> str:
        if current_job().attempt == 1:
            raise KeyError("first")
        current_job().report(1, 2, "half")
        return (await current_job().queue.submit(echo)).id

    parent = await queue.submit(echo)
    future = await queue.options(depends_on=[parent]).submit(story, 7, label="x")
    child = await queue.options(depends_on=[future]).submit(echo)
    await drain(store_url, echo, story)
    details = await queue.details(future.id)
    assert (details.args, details.kwargs, details.info.attempts) == ([7], {"label": "x"}, 2)
    assert tuple(details.info.progress) == (1, 2, "half")
    assert (ids_of(details.depends_on), ids_of(details.dependants)) == ([parent.id], [child.id])
    (attempt,) = details.failed_attempts
    assert (attempt.attempt, attempt.error.type) == (1, "KeyError")
    assert 'raise KeyError("first")' in attempt.error.traceback
    assert (await queue.details(details.result)).submitted_by == future.id
    with pytest.raises(JobNotFound):
        await queue.details("nope")


async def test_stats_history_and_failures_describe_the_same_work(queue, store_url):
    await queue.submit_many(echo, range(6))
    failed = await queue.submit_many(broken, ["first", "last"])
    await queue.options(timeout=0.01).submit(endless)
    await queue.options(queue="idle").submit_many(echo, range(3))
    await queue.options(queue="idle", delay="1h").submit(echo)
    await drain(store_url, echo, broken, endless)

    stats = await queue.stats()
    assert (stats.completed, stats.failed, stats.timed_out, stats.running) == (6, 2, 1, 0)
    assert (stats.waiting, stats.ready, stats.delayed) == (4, 3, 1)
    assert stats.queues["idle"].tasks == {"echo": {"waiting": 4}}
    assert stats.queues["idle"].oldest_wait > stats.queues["default"].oldest_wait == 0
    assert stats.queues["default"].throughput > stats.queues["idle"].throughput == 0
    assert (await queue.stats("idle")).completed == 0

    history = await queue.history("5m")
    assert (sum(period.completed for period in history), sum(period.failed for period in history)) == (6, 3)
    assert (len(history), history[0].backlog, history[-1].backlog) == (30, 0, 4)
    assert any(period.mean_wait for period in history)
    assert (await queue.history(0.001, queue="default"))[-1].backlog == 0

    largest, other = await queue.failures()
    assert (largest.task, largest.error_type, largest.count) == ("broken", "ValueError", 2)
    assert (largest.latest.id, largest.latest.error.message) == (failed[1].id, "last")
    assert (other.task, other.count) == ("endless", 1)


async def test_workers_are_listed_with_what_they_hold_until_they_stop(queue, store_url):
    async with fleet(store_url, endless, size=2, queues={"default": 1}) as workers:
        await asyncio.gather(queue.submit(endless), queue.submit(endless))
        await eventually(lambda: queue.count(status="running"), 2)
        listed = await queue.workers()
        assert ids_of(listed) == ids_of(workers)
        for worker in listed:
            assert (worker.tasks, worker.running, worker.alive) == (["endless"], {"default": 1}, True)
    assert await queue.workers() == []
