"""Workers on a store that is locked, restarting, unreachable or holding bad rows."""

import asyncio
import contextlib

import asyncpg
import pytest

from taskmill import DurableQueue, JobFailed, Status, StoreUnavailable, Worker, current_job, task
from taskmill._stores.sql import Sql, one
from tests.durable.worker_helpers import error_types, notes, soon, sql, until, until_job
from tests.durable.worker_process import connect, hold
from tests.stores.bench import open_bench
from tests.support.proxy import Proxy


@task
async def echo(value: int) -> int:
    return value


@contextlib.asynccontextmanager
async def two_busy_workers(url, folder):
    """Each holds a job and watches the other's lease. One job ends with the file "during", one with "after"."""
    settings = {"tasks": [hold], "queues": {"default": 1}, "lease": 1}
    async with DurableQueue(url) as queue, Worker(url, **settings) as one, Worker(url, **settings) as two:
        handles = [await queue.submit(hold, str(folder), gate) for gate in ("during", "after")]
        await until(lambda: len(notes(folder)) == 2)
        ids = {one.id, two.id}
        yield
        await soon(handles[0])
        assert not await handles[1].wait(1.6)  # long enough for a wrong verdict on the lease
        (folder / "after").touch()
        await soon(handles[1])
        assert [handle.info().attempts for handle in handles] == [1, 1]
        assert {worker.id for worker in await queue.workers()} == ids


async def test_a_long_sqlite_write_lock_loses_no_lease(sqlite_url, tmp_path):
    async with two_busy_workers(sqlite_url, tmp_path):
        with connect(sqlite_url) as connection:
            connection.execute("BEGIN IMMEDIATE")
            (tmp_path / "during").touch()
            await asyncio.sleep(2.2)


async def test_a_database_crash_loses_no_lease_and_no_outcome(own_postgres, tmp_path):
    async with two_busy_workers(own_postgres.url, tmp_path):
        await asyncio.to_thread(own_postgres.stop, "immediate")
        (tmp_path / "during").touch()
        await asyncio.sleep(1.2)
        await asyncio.to_thread(own_postgres.start)


async def test_a_store_that_refuses_everything_for_a_while_fails_no_job(postgres_url, tmp_path, caplog):
    async with DurableQueue(postgres_url) as queue, Worker(postgres_url, tasks=[hold]):
        handle = await queue.submit(hold, str(tmp_path))
        await until(lambda: notes(tmp_path))
        await asyncio.to_thread(sql, postgres_url, "ALTER TABLE taskmill_jobs RENAME TO away")
        (tmp_path / "open").touch()
        await until(lambda: "does not exist" in caplog.text)
        await asyncio.sleep(0.3)
        await asyncio.to_thread(sql, postgres_url, "ALTER TABLE away RENAME TO taskmill_jobs")
        await soon(handle)
    assert "refused the outcome" not in caplog.text


async def test_a_claim_whose_reply_is_lost_runs_its_job_once(postgres_url, proxy):
    runs = []

    @task
    async def count(number: int) -> None:
        runs.append(number)

    async with DurableQueue(postgres_url) as queue, Worker(proxy.url, tasks=[count]):
        await soon(await queue.submit(count, 1))
        # Only a claim holds this value: it is where a search from the front of the line starts.
        lost = proxy.cut_before_reply(bytes.fromhex("fe37e43c8800759c"))
        handle = await queue.submit(count, 2)
        await soon(handle)
        assert lost.is_set()
    assert runs == [1, 2]
    assert handle.info().attempts == 1


async def test_jobs_start_and_listening_resumes_after_the_listener_dies_silently(postgres_url, proxy):
    async with DurableQueue(postgres_url) as queue, Worker(proxy.url, tasks=[echo]):
        await until(lambda: proxy.silence(b"LISTEN"))
        assert await soon(await queue.submit(echo, 1)) == 1
        await until(lambda: any(b"LISTEN" in link.sent and not link.silent for link in proxy._links.copy()))


async def test_everything_works_through_pgbouncer(pgbouncer_url, tmp_path):
    @task(retries=1, backoff=0.01)
    async def parent() -> int:
        job = current_job()
        if job.attempt == 1:
            raise ValueError
        return sum(await asyncio.gather(*await job.queue.submit_many(echo, range(20))))

    worker = Worker(pgbouncer_url, tasks=[parent, echo, hold], queues={"default": 2})
    async with DurableQueue(pgbouncer_url) as queue, worker:
        held = await queue.submit(hold, str(tmp_path))
        assert await soon(await queue.submit(parent)) == sum(range(20))
        await soon(held.abort())
        assert held.status is Status.CANCELLED


async def test_a_worker_that_cannot_reach_its_store_still_stops(proxy, tmp_path, caplog, monkeypatch):
    monkeypatch.setattr("taskmill._durable.shift._WRITE_SECONDS", 0.2)
    async with Worker(proxy.url, tasks=[hold], grace=0) as worker:
        await worker.queue.submit(hold, str(tmp_path))
        await until(lambda: notes(tmp_path))
        proxy.refusing = True
        proxy.cut()
    assert "1 outcomes could not be written" in caplog.text


async def test_a_job_of_an_unknown_task_is_left_for_a_worker_that_knows_it(store_url):
    @task(name="new")
    async def new() -> str:
        return "done"

    async with DurableQueue(store_url) as queue:
        handles = [await queue.submit(new), await queue.submit("new")]
        known = await queue.submit(echo, 1)
        await soon(Worker(store_url, tasks=[echo]).drain())
        assert await known == 1
        for handle in handles:
            await until_job(handle, status=Status.WAITING, attempts=0)
        await soon(Worker(store_url, tasks=[new]).drain())
        assert await asyncio.gather(*handles) == ["done", "done"]


@pytest.mark.parametrize(
    "damage",
    ["payload = 'not json'", """payload = '[["text"], {}]'""", "payload = ''", "options = '['"],
)
async def test_an_undecodable_row_fails_only_its_job(store_url, damage):
    async with DurableQueue(store_url) as queue:
        bad, *good = await queue.options(retries=3).submit_many(echo, range(3))
        sql(store_url, f"UPDATE taskmill_jobs SET {damage} WHERE id = '{bad.id}'")
        await soon(Worker(store_url, tasks=[echo], queues={"default": 1}).drain())
        assert await asyncio.gather(*good) == [1, 2]
        with pytest.raises(JobFailed):
            await bad
        assert bad.info().attempts == 1


async def test_an_unstorable_result_or_odd_error_fails_only_its_job(store_url, caplog):
    caplog.set_level("CRITICAL", "taskmill.worker")  # pytest-xdist cannot carry a lone surrogate

    class Unprintable(Exception):
        def __str__(self):
            raise RuntimeError

    @task
    async def produce(kind: str):
        endless = []
        endless.append(endless)
        errors = {"unprintable": Unprintable(), "odd text": ValueError("\0\ud800" * 9999), "exit": SystemExit(1)}
        if kind in errors:
            raise errors[kind]
        return {"object": object(), "large": "x" * 2000, "endless": endless, "fine": "\0"}[kind]

    async with DurableQueue(store_url) as queue:
        results = await queue.options(retries=3).submit_many(produce, ["object", "large", "endless"])
        errors = await queue.submit_many(produce, ["unprintable", "odd text", "exit"])
        fine = await queue.submit(produce, "fine")
        await soon(Worker(store_url, tasks=[produce], max_payload=1000).drain())
        assert await fine == "\0"
        for handle in results:
            with pytest.raises(JobFailed, match="the result of"):
                await handle
            assert handle.info().attempts == 1
        assert [await error_types(queue, each) for each in errors] == [["Unprintable"], ["ValueError"], ["JobCrashed"]]


async def test_an_outcome_that_the_database_refuses_fails_only_its_job(postgres_url):
    async with DurableQueue(postgres_url) as queue:
        await asyncio.to_thread(sql, postgres_url, "ALTER TABLE taskmill_jobs ADD CHECK (outcome <> '13')")
        handles = await queue.submit_many(echo, range(30))
        await soon(Worker(postgres_url, tasks=[echo]).drain())
        with pytest.raises(JobFailed, match="StoreError"):
            await handles.pop(13)
        assert await asyncio.gather(*handles) == [number for number in range(30) if number != 13]


async def test_workers_that_start_together_run_every_job_once(store_url):
    runs = []

    @task
    def count(number: int) -> None:
        runs.append(number)

    async with DurableQueue(store_url) as queue:
        await queue.submit_many(count, range(1500))
        await soon(asyncio.gather(*(Worker(store_url, tasks=[count]).drain() for _ in range(3))))
    assert sorted(runs) == list(range(1500))


async def test_a_process_that_freezes_in_the_middle_of_a_large_answer_loses_its_locks(postgres_url):
    large = Sql("SELECT repeat('x', 50000000) FROM taskmill_store, pg_sleep(0.3) FOR UPDATE OF taskmill_store")
    sleeping = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'"
    async with open_bench(postgres_url) as bench:
        frozen = asyncio.create_task(bench.store.write(one(large())))
        await until(lambda: sql(postgres_url, sleeping))
        # This blocks the loop, so nothing reads the answer.
        sql(postgres_url, "SET lock_timeout = '30s'; LOCK TABLE taskmill_store")
        with pytest.raises(StoreUnavailable):
            await frozen


@pytest.mark.parametrize("route", ["postgres_url", "pgbouncer_url"])
async def test_a_connection_lost_between_preparing_and_running_a_statement_loses_its_locks(
    postgres_url, route, request
):
    @task(retries=1, backoff=0)
    async def flaky() -> str:
        if current_job().attempt == 1:
            raise ValueError
        return "done"

    bystander = await asyncpg.connect(postgres_url, server_settings={"application_name": "taskmill"})
    with Proxy(request.getfixturevalue(route)) as proxy:
        async with DurableQueue(postgres_url) as queue, Worker(proxy.url, tasks=[flaky]), bystander.transaction():
            stalled_too = await bystander.prepare("SELECT 7")
            # The job's row is locked by the time that this statement is prepared.
            silenced = proxy.silence_before_reply(b"INSERT INTO taskmill_errors")
            assert await asyncio.wait_for(await queue.submit(flaky), 40) == "done"
            assert silenced.is_set()
            assert await stalled_too.fetchval() == 7
    await bystander.close()
