"""Job options and live control on a worker."""

import asyncio
import contextlib
import contextvars
import os
import threading
from datetime import UTC, datetime, timedelta

import pytest

from taskmill import DurableQueue, JobFailed, JobTimeout, Snooze, Status, TaskQueue, Worker, current_job, task
from tests.durable.worker_helpers import error_types, notes, soon, until, until_count, until_job
from tests.durable.worker_process import hold, in_process, process_id


@pytest.fixture
async def queue(store_url):
    async with DurableQueue(store_url) as queue:
        yield queue


@task(retries=2, backoff=600)
async def fail_at_first(failures: int) -> int:
    if (attempt := current_job().attempt) <= failures:
        raise ValueError(f"attempt {attempt}")
    return attempt


async def test_retries_survive_a_restart_and_each_error_is_kept(store_url, queue):
    mends, fails = await queue.submit_many(fail_at_first, [2, 9])
    async with Worker(store_url, tasks=[fail_at_first]):
        await until_job(fails, waiting_for="time", attempts=1)
    await soon(Worker(store_url, tasks=[fail_at_first]).drain(skip_delays=True))
    assert await mends == 3
    with pytest.raises(JobFailed, match="ValueError: attempt 3"):
        await fails
    kept = (await queue.details(fails.id)).failed_attempts
    assert [(each.attempt, each.error.message) for each in kept] == [(n, f"attempt {n}") for n in (1, 2, 3)]
    assert "fail_at_first" in kept[0].error.traceback


async def test_a_snooze_uses_no_retry(store_url, queue):
    @task
    async def later() -> int:
        if current_job().attempt < 3:
            raise Snooze(600)
        return 1

    handle = await queue.submit(later)
    await soon(Worker(store_url, tasks=[later]).drain(skip_delays=True))
    assert await handle == 1
    assert await error_types(queue, handle) == []


async def test_a_timeout_is_retried_and_then_reported(store_url, queue, tmp_path):
    handle = await queue.options(timeout=0.05, retries=1, backoff=0).submit(hold, str(tmp_path))
    await soon(Worker(store_url, tasks=[hold]).drain())
    with pytest.raises(JobTimeout):
        await handle
    assert await error_types(queue, handle) == ["JobTimeout"] * 2


async def test_a_stuck_thread_frees_its_slot_but_holds_back_its_retry(store_url, queue):
    release, attempts = threading.Event(), []

    @task(timeout=0.2)
    def stuck() -> None:
        attempts.append(current_job().attempt)
        release.wait()

    async with Worker(store_url, tasks=[stuck, process_id], queues={"default": 2}):
        try:
            retried = await queue.options(retries=1, backoff=0).submit(stuck)
            with pytest.raises(JobTimeout):
                await soon(await queue.submit(stuck))
            await soon(await queue.submit(process_id))
            assert attempts == [1, 1]
        finally:
            release.set()
        await soon(retried)
    assert attempts == [1, 1, 2]


async def test_a_process_job_runs_apart_and_is_killed_by_abort(store_url, queue, tmp_path):
    async with Worker(store_url, tasks=[in_process]):
        assert await soon(await queue.submit(in_process, 0.0, str(tmp_path))) != os.getpid()
        endless = await queue.submit(in_process, 600.0, str(tmp_path))
        await until(lambda: len(notes(tmp_path)) == 2)
        await soon(endless.abort())
        with pytest.raises(ProcessLookupError):
            os.kill(int(notes(tmp_path)[1]), 0)


async def test_middleware_hooks_and_around_thread_wrap_each_attempt(store_url, queue):
    steps = []

    async def middleware(job, call_next):
        steps.append(f"middleware {job.attempt}")
        return await call_next() + 1

    @contextlib.contextmanager
    def around():
        steps.append(threading.get_ident())
        yield

    @task(before=lambda: steps.append("before"), after=lambda result: steps.append("after"))
    def thread_id() -> int:
        return threading.get_ident()

    handle = await queue.submit(thread_id)
    await soon(Worker(store_url, tasks=[thread_id], middleware=[middleware], around_thread=around).drain())
    assert steps == ["middleware 1", "before", await handle - 1, "after"]


async def test_subscribers_hear_what_really_follows_each_attempt(store_url, queue):
    handle = await queue.submit(fail_at_first, 1)
    worker, events = Worker(store_url, tasks=[fail_at_first]), []
    worker.subscribe(lambda event: events.append((event.kind, event.job.id, type(event.error).__name__)))
    await soon(worker.drain(skip_delays=True))
    kinds = [("started", "NoneType"), ("retrying", "ValueError"), ("started", "NoneType"), ("completed", "NoneType")]
    assert events == [(kind, handle.id, error) for kind, error in kinds]


async def test_no_context_variable_passes_between_jobs(sqlite_url):
    mark = contextvars.ContextVar("mark", default=0)

    @task
    async def bump(_: int) -> int:
        mark.set(mark.get() + 1)
        return mark.get()

    async with Worker(sqlite_url, tasks=[bump], queues={"default": 1}) as worker:
        assert await soon(asyncio.gather(*await worker.queue.submit_many(bump, range(3)))) == [1, 1, 1]


async def test_higher_priority_starts_first(store_url, queue):
    order = []

    @task
    async def record(name: str) -> None:
        order.append(name)

    for name, priority in [("low", -1), ("first", 0), ("second", 0), ("high", 5)]:
        await queue.options(priority=priority).submit(record, name)
    await soon(Worker(store_url, tasks=[record], queues={"default": 1}).drain())
    assert order == ["high", "first", "second", "low"]


async def test_a_job_that_goes_back_takes_its_place_in_the_queues_new_order(store_url, queue, tmp_path):
    short = await queue.options(cost=1).submit(hold, str(tmp_path))
    worker = Worker(store_url, tasks=[hold], queues={"default": 1}, grace=0)
    async with worker:
        await until(lambda: notes(tmp_path))
        await queue.configure("default", order="shortest")
    long = await queue.options(cost=50).submit(hold, str(tmp_path))
    (tmp_path / "open").touch()
    started = []
    worker.subscribe(lambda event: event.kind == "started" and started.append(event.job.id))
    await soon(worker.drain())
    assert started == [short.id, long.id]


async def test_a_delayed_job_starts_no_sooner(store_url, queue):
    due = datetime.now(UTC) + timedelta(seconds=0.3)
    handles = [await queue.options(**when).submit(process_id) for when in ({"delay": 0.3}, {"at": due})]
    await soon(Worker(store_url, tasks=[process_id]).drain())
    for handle in handles:
        assert (await handle.refresh()).started_at >= due


async def test_progress_is_seen_while_a_job_runs_and_after(store_url, queue):
    go_on = asyncio.Event()

    @task
    async def steps() -> None:
        current_job().report(1, 2, "half")
        await go_on.wait()
        current_job().report(2, 2)

    async with Worker(store_url, tasks=[steps]):
        handle = await queue.submit(steps)
        await until_job(handle, progress=(1, 2, "half"))
        go_on.set()
        await soon(handle)
    assert (await handle.refresh()).progress[:2] == (2, 2)


async def test_abort_stops_a_job_on_another_worker_for_good(store_url, queue, tmp_path):
    async with Worker(store_url, tasks=[hold]):
        handle = await queue.options(retries=5).submit(hold, str(tmp_path))
        await until(lambda: notes(tmp_path))
        await soon(handle.abort())
        assert notes(tmp_path)[-1].startswith("stopped")
        assert (handle.status, handle.info().attempts) == (Status.CANCELLED, 1)


async def test_a_users_pool_is_shared_with_in_memory_jobs_and_left_open(store_url, queue):
    release = asyncio.Event()
    async with TaskQueue(1) as pool:
        await pool.submit(release.wait)
        async with Worker(store_url, tasks=[process_id], queues={"default": pool}):
            handle = await queue.submit(process_id)
            assert not await handle.wait(0.2)
            release.set()
            await soon(handle)
        assert await (await pool.submit(process_id)) == os.getpid()


async def test_a_users_pool_that_is_closing_gets_no_more_jobs(store_url, queue):
    @task
    async def nap(_: int) -> None:
        await asyncio.sleep(0.01)

    handles = await queue.submit_many(nap, range(500))
    pool = TaskQueue(2)
    async with Worker(store_url, tasks=[nap], queues={"default": pool}):
        await soon(handles[10])
        await soon(pool.close())
    stats = await queue.stats()
    assert stats.waiting > 0
    assert stats.waiting + stats.completed == 500


async def test_resize_changes_slots_and_adds_queues(store_url, queue, tmp_path):
    await queue.submit_many(hold, [str(tmp_path)] * 5)
    await queue.options(queue="extra").submit(hold, str(tmp_path))
    async with Worker(store_url, tasks=[hold], queues={"default": 1}, grace=0) as worker:
        await until_count(queue, 1, status="running")
        worker.resize("default", 3)
        await until_count(queue, 3, status="running")
        await queue.resize(worker.id, "extra", 2)
        await until_count(queue, 4, status="running")
        assert {name: pool.concurrency for name, pool in worker.pools.items()} == {"default": 3, "extra": 2}


async def test_long_jobs_behind_a_run_of_tiny_ones_are_not_hoarded(store_url, queue):
    release, started = asyncio.Event(), []

    @task
    async def work(is_long: bool) -> None:
        if is_long:
            started.append(current_job().attempt)
            await release.wait()

    await queue.submit_many(work, [False] * 1000 + [True] * 6)
    async with Worker(store_url, tasks=[work], queues={"default": 2}):
        await until(lambda: len(started) == 2)
        async with Worker(store_url, tasks=[work], queues={"default": 4}):
            await until(lambda: len(started) == 6)
            release.set()
    assert started == [1] * 6


async def test_a_job_cannot_drain_its_own_worker(sqlite_url):
    @task
    async def drain() -> None:
        await worker.drain()

    async with Worker(sqlite_url, tasks=[drain]) as worker:
        with pytest.raises(JobFailed, match="JobDeadlock"):
            await soon(await worker.queue.submit(drain))
