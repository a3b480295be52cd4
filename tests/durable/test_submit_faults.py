import asyncio
import sys

import asyncpg
import pytest

from taskmill import DurableQueue, StoreError, StoreUnavailable
from taskmill._durable import committer
from tests.core.helpers import run_script, until
from tests.durable.sample_tasks import connect, double, echo, once, run_sql, stored_ids, worker

REJECT_POISON = {
    "postgresql": "ALTER TABLE taskmill_jobs ADD CHECK (payload NOT LIKE '%poison%')",
    "sqlite": """CREATE TRIGGER reject BEFORE INSERT ON taskmill_jobs WHEN new.payload LIKE '%poison%'
                 BEGIN SELECT RAISE(ABORT, 'poison'); END""",
}
LOCK_WAITS = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"


async def test_one_bad_row_in_a_group_commit_fails_only_its_own_submit(store_url):
    async with DurableQueue(store_url) as queue:
        run_sql(store_url, REJECT_POISON[store_url.partition(":")[0]])
        values = [*range(5), "poison", *range(5)]
        outcomes = await asyncio.gather(*(queue.submit(echo, value) for value in values), return_exceptions=True)
    assert type(outcomes.pop(5)) is StoreError
    assert [future.id for future in outcomes] == stored_ids(store_url)


@pytest.mark.parametrize("ending", ["COMMIT", "ROLLBACK"])
async def test_two_transactions_with_one_key_leave_one_job(store_url, ending):
    async with DurableQueue(store_url) as queue:
        with connect(store_url) as connection:
            connection.execute("BEGIN")
            first = await queue.options(connection=connection).submit(once, 1)
            request = asyncio.create_task(queue.submit(once, 1))
            if store_url.startswith("postgres"):
                await until(lambda: run_sql(store_url, LOCK_WAITS))
            assert not (await asyncio.wait([request], timeout=0.05))[0]
            connection.execute(ending)
        second = await request
    assert stored_ids(store_url) == [second.id]
    assert (second.id == first.id) == (ending == "COMMIT")


async def test_a_key_held_by_an_open_transaction_holds_up_no_other_submit(postgres_url):
    async with DurableQueue(postgres_url) as queue:
        with connect(postgres_url) as connection, connection.transaction():
            await queue.options(connection=connection).submit(once, 1)
            blocked = asyncio.create_task(queue.submit(once, 1))
            same_commit = await asyncio.create_task(queue.submit(double, 1))
            later = await queue.submit(once, 2)
            assert stored_ids(postgres_url) == [same_commit.id, later.id]
        assert (await blocked).id == stored_ids(postgres_url)[0]


async def test_batches_with_the_same_keys_in_opposite_order_store_each_once(store_url):
    async with DurableQueue(store_url) as one, DurableQueue(store_url) as other:
        up, down = await asyncio.gather(one.submit_many(once, range(3000)), other.submit_many(once, range(3000)[::-1]))
    assert [future.id for future in up] == [future.id for future in reversed(down)]
    assert len(stored_ids(store_url)) == 3000


async def test_statistics_are_summed_up_when_no_worker_runs(postgres_url, monkeypatch):
    monkeypatch.setattr(committer, "_WRITES_PER_FOLD", 20)
    async with DurableQueue(postgres_url) as queue:
        for number in range(20):
            await queue.submit(double, number)
        await until(lambda: len(run_sql(postgres_url, "SELECT 1 FROM taskmill_counts")) < 10)
        assert (await queue.stats()).waiting == 20


async def test_a_sqlite_submit_inside_the_callers_own_write_names_the_fix(sqlite_url):
    async with DurableQueue(sqlite_url, store_timeout=0) as queue:
        with connect(sqlite_url) as connection:
            connection.execute("BEGIN IMMEDIATE")
            with pytest.raises(StoreUnavailable, match="pass connection="):
                await queue.submit(double, 1)
            connection.execute("COMMIT")
        assert [(await queue.submit(double, 2)).id] == stored_ids(sqlite_url)


@pytest.mark.parametrize(
    ("options", "marker"),
    [({}, b"marker"), ({"key": "k"}, b"COMMIT"), ({"group": "g"}, b"COMMIT")],
    ids=["plain", "key", "group"],
)
async def test_a_submit_whose_reply_is_lost_is_stored_once(proxy, postgres_url, options, marker):
    async with DurableQueue(proxy.url) as queue:
        lost = proxy.cut_before_reply(marker)
        future = await queue.options(**options).submit(echo, "marker")
        assert lost.is_set()
    assert stored_ids(postgres_url) == [future.id]


async def test_submits_and_waiting_handles_outlast_a_database_crash(own_postgres):
    url = own_postgres.url
    async with DurableQueue(url, store_timeout=60) as queue, DurableQueue(url, store_timeout=0) as impatient:
        before = await queue.submit(double, 1)
        waiting = asyncio.gather(before)
        await asyncio.to_thread(own_postgres.stop, "immediate")
        during = asyncio.create_task(queue.submit(double, 2))
        with pytest.raises(StoreUnavailable):
            await impatient.submit(double, 3)
        await asyncio.to_thread(own_postgres.start)
        futures = [before, await during, await impatient.submit(double, 4)]
        await worker(url).drain()
        assert await waiting == [2]
        assert await asyncio.gather(*futures) == [2, 4, 8]
    assert len(stored_ids(url)) == 3


async def test_a_handle_resolves_when_its_notifications_stop_arriving(proxy, postgres_url):
    async with DurableQueue(proxy.url) as queue:
        waiting = asyncio.gather(await queue.submit(double, 1))
        await until(lambda: proxy.silence(b"LISTEN"))
        await worker(postgres_url).drain()
        assert await asyncio.wait_for(waiting, 30) == [2]


async def test_submitting_and_waiting_work_through_pgbouncer(pgbouncer_url, postgres_url):
    connection = await asyncpg.connect(pgbouncer_url, statement_cache_size=0)
    async with DurableQueue(pgbouncer_url) as queue, worker(postgres_url):
        futures = await asyncio.gather(*(queue.submit(once, number % 10) for number in range(20)))
        async with connection.transaction():
            futures += await queue.options(connection=connection).submit_many(double, [1, 2])
        assert await asyncio.gather(*futures) == [*range(0, 20, 2)] * 2 + [2, 4]
        # Other clients share those server connections, so none of the store's settings may stay on them.
        assert {await connection.fetchval("SHOW enable_seqscan") for _ in range(10)} == {"on"}
    await connection.close()
    assert len(stored_ids(postgres_url)) == 12


async def test_several_processes_create_one_store_and_submit_at_once(store_url, tmp_path):
    source = f"""
        import asyncio, multiprocessing, taskmill

        async def produce(barrier):
            queue = taskmill.DurableQueue({store_url!r})
            barrier.wait()
            async with queue:
                for number in range(25):
                    await queue.submit("double", number)

        def main(barrier):
            asyncio.run(produce(barrier))

        if __name__ == "__main__":
            context = multiprocessing.get_context({"fork" if sys.platform == "linux" else "spawn"!r})
            barrier = context.Barrier(4)
            producers = [context.Process(target=main, args=[barrier]) for _ in range(4)]
            for producer in producers:
                producer.start()
            for producer in producers:
                producer.join()
                print(producer.exitcode)
    """
    assert await asyncio.to_thread(run_script, tmp_path, source) == ["0"] * 4
    assert len(stored_ids(store_url)) == 100
    assert run_sql(store_url, "SELECT count(*) FROM taskmill_store") == [(1,)]
