import asyncio

import pytest

from taskmill import DurableQueue, JobFailed, JobNotFound, JobTimeout, QueueClosed, Status, current_job, task
from taskmill._stores.procedures import reading
from tests.core.helpers import run_script, turns
from tests.durable.sample_tasks import double, echo, forever, refuse, run_sql, worker


@pytest.fixture
async def queue(store_url):
    async with DurableQueue(store_url) as queue:
        yield queue


@pytest.fixture
def reads(monkeypatch):
    """The ids of each read for handles."""
    seen, read = [], reading.finished_or_missing
    monkeypatch.setattr(reading, "finished_or_missing", lambda ids: seen.append(ids) or read(ids))
    return seen


async def test_a_failure_carries_the_remote_type_message_and_traceback(queue, store_url):
    async with worker(store_url):
        failed, late = await queue.submit(refuse, "no\0\N{SNOWMAN}"), await queue.options(timeout=0.01).submit(forever)
        with pytest.raises(JobFailed) as caught:
            await failed
        with pytest.raises(JobTimeout):
            await late
    assert (caught.value.type, caught.value.message) == ("ValueError", "no\0\N{SNOWMAN}")
    assert "in refuse" in caught.value.traceback
    assert (failed.status, late.status) == (Status.FAILED, Status.TIMED_OUT)


async def test_cancel_and_timeouts_only_stop_the_waiting(queue, store_url):
    cancelled, timed, patient = await queue.submit_many(double, [1, 2, 3])
    assert cancelled.cancel("why")
    with pytest.raises(asyncio.CancelledError, match="why"):
        await cancelled
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(timed, 0.01)
    assert not await patient.wait(0.01)
    await worker(store_url).drain()
    assert [await (await queue.get(future.id)) for future in (cancelled, timed)] == [2, 4]
    assert await patient == 6


async def test_polling_with_a_zero_timeout_sees_the_end(queue, store_url):
    future = await queue.get((await queue.submit(double, 1)).id)
    await worker(store_url).drain()
    async with asyncio.timeout(30):
        while not await future.wait(0):
            pass
    assert future.result() == 2


async def test_abort_keeps_a_waiting_job_from_running(queue, store_url):
    future = await queue.submit(double, 1)
    await future.abort()
    await worker(store_url).drain()
    assert future.cancelled()
    assert ((await future.refresh()).status, future.info().attempts) == (Status.CANCELLED, 0)


async def test_abort_of_a_cancelled_handle_returns_once_the_job_has_unwound(queue, store_url):
    started, unwound = asyncio.Event(), []

    @task
    async def slow_to_stop():
        try:
            started.set()
            await forever()
        finally:
            await asyncio.sleep(0.05)
            unwound.append(True)

    async with worker(store_url, slow_to_stop):
        future = await queue.submit(slow_to_stop)
        await started.wait()
        future.cancel()
        await future.abort()
        assert (unwound, future.status) == ([True], Status.CANCELLED)


async def test_abort_does_not_pretend_that_a_job_stopped_when_the_queue_closes(queue, store_url, reads):
    started, release = asyncio.Event(), asyncio.Event()

    @task
    async def stubborn():
        try:
            started.set()
            await forever()
        finally:
            await release.wait()

    async with worker(store_url, stubborn):
        future = await queue.submit(stubborn)
        await started.wait()
        aborting = asyncio.create_task(future.abort())
        while not reads:
            await asyncio.sleep(0.005)
        await queue.close()
        await asyncio.wait([aborting])
        release.set()
    assert isinstance(aborting.exception(), QueueClosed)


async def test_abort_leaves_a_finished_job_its_result(queue, store_url):
    future = await queue.submit(double, 1)
    await worker(store_url).drain()
    await future.abort()
    assert future.result() == 2


async def test_refresh_shows_the_status_and_progress(queue, store_url):
    @task
    async def halfway():
        current_job().report(1, 2, "half")
        await forever()

    future = await queue.submit(halfway)
    async with worker(store_url, halfway), asyncio.timeout(30):
        assert future.status is Status.WAITING
        while (await future.refresh()).progress is None:
            await asyncio.sleep(0.01)
        assert (future.status, future.info().progress) == (Status.RUNNING, (1, 2, "half"))


async def test_thousands_of_handles_resolve_past_older_ones_that_never_finish(queue, store_url):
    stuck = asyncio.gather(*await queue.options(queue="unserved").submit_many(double, range(600)))
    futures = await queue.submit_many(double, range(2000))
    async with worker(store_url):
        assert await asyncio.gather(*futures) == list(range(0, 4000, 2))
    stuck.cancel()
    with pytest.raises(asyncio.CancelledError):
        await stuck


async def test_handles_cost_no_read_until_awaited_and_then_share_reads(queue, store_url, reads):
    gathered, in_turn = await queue.submit_many(double, range(600)), await queue.submit_many(double, range(600))
    await worker(store_url).drain()
    assert reads == []
    assert await asyncio.gather(*gathered) == [await future for future in in_turn] == list(range(0, 1200, 2))
    assert len(reads) <= 12


async def test_another_process_awaits_a_job_by_its_id(queue, store_url, tmp_path):
    future = await queue.submit(double, 21)
    source = f"""
        import asyncio, taskmill

        async def main():
            async with taskmill.DurableQueue({store_url!r}) as queue:
                future = await queue.get({future.id!r})
                print(future.status)
                await queue.resume("default")
                print(await future)

        asyncio.run(main())
    """
    await queue.pause("default")
    async with worker(store_url):
        assert await asyncio.to_thread(run_script, tmp_path, source) == ["waiting", "42"]


async def test_get_takes_a_pasted_id_and_refuses_others(queue):
    future = await queue.submit(double, 1)
    assert (await queue.get(f" {future.id.upper()}\n", double)).id == future.id
    with pytest.raises(TypeError, match="not of echo"):
        await queue.get(future.id, echo)
    for id in ("", "nothing", "\0", "\udc80", "' OR 1=1 --"):
        with pytest.raises(JobNotFound):
            await queue.get(id)


async def test_a_deleted_or_damaged_job_spoils_only_its_own_handle(queue, store_url):
    futures = [*await queue.submit_many(double, [1, 2, 3]), await queue.submit(refuse, "no")]
    await worker(store_url).drain()
    run_sql(store_url, f"DELETE FROM taskmill_jobs WHERE id = '{futures[0].id}'")
    run_sql(store_url, f"UPDATE taskmill_jobs SET outcome = '{{' WHERE id IN ('{futures[1].id}', '{futures[3].id}')")
    deleted, bad_result, good, bad_error = await asyncio.gather(*futures, return_exceptions=True)
    assert (type(deleted), type(bad_result), good) == (JobNotFound, TypeError, 6)
    assert isinstance(bad_error, Exception)


async def test_closing_the_queue_ends_waits_and_keeps_the_jobs(queue, store_url):
    awaited, later = await queue.submit_many(double, [1, 2])
    waiting = asyncio.gather(awaited)
    await turns()
    await queue.close()
    for future in (waiting, later):
        with pytest.raises(QueueClosed, match="goes on"):
            await future
    assert run_sql(store_url, "SELECT status FROM taskmill_jobs") == [("ready",)] * 2
