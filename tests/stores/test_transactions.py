import asyncio
import contextlib

import asyncpg
import pytest
import sqlalchemy
import sqlalchemy.orm

from taskmill import DurableQueue, JobNotFound, LeaseLost, Status, Worker, current_job, task
from tests.durable.sample_tasks import connect, double, echo, once, run_sql, stored_ids, worker
from tests.stores.drivers import AUTOCOMMITTING, DRIVERS

every_driver = pytest.mark.parametrize("driver", DRIVERS)
STEAL_THE_JOB = "UPDATE taskmill_jobs SET token = token + 1"


class Undo(Exception):
    """Leaves a transaction block, rolling it back."""


@pytest.fixture
def url(request, driver):
    url = request.getfixturevalue(f"{driver.partition('-')[0]}_url")
    run_sql(url, "CREATE TABLE effects (n integer)")
    return url


@pytest.fixture
async def queue(url):
    async with DurableQueue(url) as queue:
        yield queue


@pytest.fixture
async def client(url, driver):
    async with (DRIVERS | AUTOCOMMITTING)[driver](url) as client:
        yield client


def effects(url):
    return [n for (n,) in run_sql(url, "SELECT n FROM effects")]


async def run_in_a_job(queue, url, body):
    """Run `body` as a stored job's only attempt, and raise here whatever it raises."""
    outcome = asyncio.get_running_loop().create_future()

    @task(name="body")
    async def attempt():
        try:
            outcome.set_result(await body())
        except BaseException as error:
            outcome.set_exception(error)

    await queue.submit(attempt)
    async with Worker(url, tasks=[attempt]):
        return await outcome


@every_driver
async def test_jobs_commit_and_roll_back_with_the_callers_transaction(queue, client, url):
    with contextlib.suppress(Undo):
        async with client.transaction():
            [undone] = await client.submit_many(queue, once, [1])
            await client.execute("INSERT INTO effects VALUES (1)")
            raise Undo
    async with client.transaction():
        await client.execute("INSERT INTO effects VALUES (2)")
        futures = await client.submit_many(queue, once, [1, 1, 2])
        futures += await client.submit_many(queue.options(depends_on=futures[0].id, group="%s"), echo, ["100% :a $1"])
        futures += await client.submit_many(queue.options(timeout=60), double, [3])
        assert stored_ids(url) == []
    async with worker(url):
        assert [await future for future in futures] == [2, 2, 4, "100% :a $1", 6]
    with pytest.raises(JobNotFound):
        await undone
    assert (effects(url), len(stored_ids(url))) == ([2], 4)


@every_driver
async def test_a_rolled_back_completion_never_happened_and_a_committed_one_stands(queue, client, url):
    @task(retries=5, backoff=0)
    async def award() -> int:
        attempt = current_job().attempt
        async with client.transaction():
            await client.execute(f"INSERT INTO effects VALUES ({attempt})")
            await client.complete(attempt)
            if attempt == 1:
                raise Undo
        raise RuntimeError("too late to matter")

    future = await queue.submit(award)
    await Worker(url, tasks=[award]).drain()
    assert (await future, future.info().attempts, effects(url)) == (2, 2, [2])


@every_driver
async def test_a_task_that_swallows_lease_lost_cannot_commit(queue, client, url):
    async def body():
        await asyncio.to_thread(run_sql, url, STEAL_THE_JOB)
        with contextlib.suppress(Exception):
            async with client.transaction():
                await client.execute("INSERT INTO effects VALUES (1)")
                with pytest.raises(LeaseLost):
                    await client.complete(1)
                with contextlib.suppress(Exception):
                    await client.execute("INSERT INTO effects VALUES (2)")
        async with client.transaction():
            await client.execute("INSERT INTO effects VALUES (3)")

    await run_in_a_job(queue, url, body)
    assert effects(url) == [3]


@pytest.mark.parametrize("driver", ["postgres-asyncpg", "postgres-psycopg", "postgres-django", "sqlite-django"])
async def test_a_savepoint_does_not_revive_a_transaction_that_lost_its_job(queue, client, url):
    async def body():
        await asyncio.to_thread(run_sql, url, STEAL_THE_JOB)
        with contextlib.suppress(Exception):
            async with client.transaction():
                await client.execute("INSERT INTO effects VALUES (1)")
                with contextlib.suppress(Exception):
                    async with client.transaction():
                        await client.complete(1)
        async with client.transaction():
            await client.execute("INSERT INTO effects VALUES (2)")

    await run_in_a_job(queue, url, body)
    assert effects(url) == [2]


@pytest.mark.parametrize("driver", ["postgres-django", "sqlite-django"])
async def test_django_runs_no_commit_hook_after_lease_lost(queue, client, url):
    called = []

    async def body():
        await asyncio.to_thread(run_sql, url, STEAL_THE_JOB)
        async with client.transaction():
            await client.call(lambda: client.connection.on_commit(lambda: called.append(True)))
            with pytest.raises(LeaseLost):
                await client.complete(1)

    await run_in_a_job(queue, url, body)
    assert called == []


@pytest.mark.parametrize("driver", DRIVERS | AUTOCOMMITTING)
async def test_complete_in_is_refused_outside_a_transaction(queue, client, url):
    with pytest.raises(RuntimeError, match="needs an open transaction"):
        await run_in_a_job(queue, url, lambda: client.complete(1))


@pytest.mark.parametrize("driver", AUTOCOMMITTING)
async def test_an_autocommitting_connection_stores_at_once_or_not_at_all(queue, client, url):
    with pytest.raises(JobNotFound):
        await client.submit_many(queue.options(depends_on="nothing"), double, [1])
    futures = await client.submit_many(queue, once, [1, 2])
    assert stored_ids(url) == [future.id for future in futures]


@every_driver
async def test_a_connection_to_another_database_is_refused_and_unharmed(client, url, tmp_path, postgres):
    with postgres.database() as other_postgres:
        for other in (other_postgres, tmp_path / "other.db"):
            async with DurableQueue(other) as queue, client.transaction():
                with pytest.raises(ValueError, match="another database"):
                    await client.submit_many(queue, double, [1])
                await client.execute("INSERT INTO effects VALUES (1)")
    assert effects(url) == [1, 1]


@pytest.mark.parametrize("driver", ["postgres-asyncpg", "sqlite-aiosqlite"])
async def test_a_handle_waits_out_an_open_transaction(queue, client, url):
    async with worker(url):
        async with client.transaction():
            [future] = await client.submit_many(queue, double, [1])
            assert not await future.wait(0.1)
            assert (await future.refresh()).status is Status.WAITING
            with pytest.raises(JobNotFound, match="until its transaction commits"):
                await future.abort()
        assert await future == 2


@pytest.mark.parametrize("driver", ["postgres-asyncpg"])
@pytest.mark.parametrize("isolation", ["repeatable_read", "serializable"])
async def test_heartbeats_and_progress_do_not_break_a_snapshot(queue, client, url, isolation):
    @task
    async def award() -> int:
        job = current_job()
        async with client.connection.transaction(isolation=isolation):
            await client.execute("INSERT INTO effects VALUES (1)")
            job.report(1)
            while (await future.refresh()).progress is None:
                await asyncio.sleep(0.01)
            await job.queue.options(connection=client.connection).submit(once, 1)
            await client.complete(7)
        return 8

    future = await queue.submit(award)
    await Worker(url, tasks=[award]).drain()
    assert (await future, effects(url), len(stored_ids(url))) == (7, [1], 2)


@pytest.mark.parametrize("driver", ["postgres-asyncpg"])
async def test_a_snapshot_hides_neither_a_lost_job_nor_a_taken_key(queue, client, url):
    async def conflicts(meanwhile, action):
        async with client.connection.transaction(isolation="repeatable_read"):
            await client.execute("INSERT INTO effects VALUES (1)")
            await meanwhile()
            with pytest.raises(asyncpg.SerializationError):
                await action()

    await conflicts(lambda: queue.submit(once, 1), lambda: client.submit_many(queue, once, [1]))
    await run_in_a_job(
        queue,
        url,
        lambda: conflicts(lambda: asyncio.to_thread(run_sql, url, STEAL_THE_JOB), lambda: client.complete(1)),
    )
    assert effects(url) == []


async def test_a_plain_task_completes_on_its_own_thread(store_url):
    @task
    def award() -> int:
        with connect(store_url) as connection:
            connection.execute("BEGIN")
            current_job().queue.blocking().options(connection=connection).submit(double, 1)
            current_job().complete_in_sync(connection, 7)
            connection.execute("COMMIT")
        return 8

    async with DurableQueue(store_url) as queue, Worker(store_url, tasks=[award]):
        assert await (await queue.submit(award)) == 7
    assert len(stored_ids(store_url)) == 2


async def test_what_is_not_one_connection_is_refused(postgres_url):
    engine = sqlalchemy.create_engine(postgres_url.replace(":", "+psycopg:", 1))
    async with DurableQueue(postgres_url) as queue, asyncpg.create_pool(postgres_url, min_size=1) as pool:
        for wrong in (pool, engine, sqlalchemy.orm.sessionmaker(engine), postgres_url):
            with pytest.raises(TypeError, match="expected one connection or session") as caught:
                await queue.options(connection=wrong).submit(double, 1)
            assert "://" not in str(caught.value)
        async with pool.acquire() as connection:
            with pytest.raises(TypeError, match="is async"):
                await asyncio.to_thread(queue.blocking().options(connection=connection).submit, double, 1)
    assert stored_ids(postgres_url) == []
