import asyncio
import tempfile
import traceback
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from taskmill import DurableQueue, StoreError, StoreUnavailable
from taskmill._stores import schema
from taskmill._stores.sql import Sql, one
from taskmill._stores.store import new_store
from taskmill._stores.url import locate
from tests.core.helpers import run_script
from tests.durable.sample_tasks import connect, double, run_sql, stored_ids, worker

PASSWORD = "hunter2"


async def refusal(url):
    """The one line that opening the store fails with."""
    with pytest.raises(StoreError) as caught:
        async with DurableQueue(url):
            pass
    assert PASSWORD not in repr(caught.value) + "".join(traceback.format_exception(caught.value))
    assert "\n" not in str(caught.value)
    return str(caught.value)


def with_wrong_login(url):
    parts = urlsplit(url)
    return parts._replace(netloc=f"nobody:{PASSWORD}@{parts.netloc.rpartition('@')[2]}").geturl()


def add_migration(monkeypatch, *statements):
    for dialect, migrations in schema.MIGRATIONS.items():
        monkeypatch.setitem(schema.MIGRATIONS, dialect, [*migrations, list(statements)])


async def open_and_close(url):
    async with DurableQueue(url):
        pass


async def test_a_server_that_refuses_or_is_down_gives_one_line(proxy):
    assert '"nobody"' in await refusal(with_wrong_login(proxy.url))
    assert "does not exist" in await refusal(f"{proxy.url}_missing")
    assert "not a valid PostgreSQL URL" in await refusal(f"{with_wrong_login(proxy.url)}?sslmode=maybe")
    proxy.refusing = True
    assert f"nobody:***@127.0.0.1:{proxy.port}" in await refusal(with_wrong_login(proxy.url))


async def test_a_queue_works_once_its_server_is_back(proxy, postgres_url):
    queue = DurableQueue(f"{proxy.url.replace('postgresql', 'postgres+psycopg', 1)}?connect_timeout=5")
    proxy.refusing = True
    with pytest.raises(StoreUnavailable):
        await queue.submit(double, 1)
    proxy.refusing = False
    async with queue:
        assert [(await queue.submit(double, 1)).id] == stored_ids(postgres_url)


async def test_callers_share_one_wait_for_a_server_that_never_answers():
    accepted = []
    async with await asyncio.start_server(lambda _, writer: accepted.append(writer), "127.0.0.1", 0) as server:
        store = new_store(locate(f"postgresql://u@127.0.0.1:{server.sockets[0].getsockname()[1]}/d"), timeout=0.2)
        errors = await asyncio.gather(*(store.open() for _ in range(10)), return_exceptions=True)
        await store.close()
        for writer in accepted:
            writer.close()
    assert all("no answer within 0.2 s" in str(error) for error in errors)
    assert len(accepted) <= 1


async def test_a_file_that_cannot_be_a_store_gives_one_line(tmp_path):
    (tmp_path / "notes.db").write_text("not a database, but long enough to have a header")
    assert "not a database" in await refusal(tmp_path / "notes.db")
    assert "does not exist" in await refusal(tmp_path / "missing" / "a.db")
    assert "unable to open" in await refusal(tmp_path)


def test_a_read_only_file_gives_one_line(tmp_path):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "tasks.db")
        path.touch(0o444)
        path.parent.chmod(0o755)
        source = f"""
            import asyncio, os, taskmill, taskmill._stores.sqlite

            async def main():
                queue = taskmill.DurableQueue("sqlite:///{path}")
                if os.geteuid() == 0:
                    os.setuid(65534)  # no file is read-only to root
                try:
                    await queue.submit("double", 1)
                except taskmill.StoreError as error:
                    print(error)

            asyncio.run(main())
        """
        assert " ".join(run_script(tmp_path, source)) == f"cannot use sqlite:///{path}: the file is read-only"


async def test_commits_wait_for_the_disk(store_url):
    if store_url.startswith("postgres"):
        run_sql(store_url, f"ALTER DATABASE {urlsplit(store_url).path[1:]} SET synchronous_commit = off")
    store = new_store(locate(store_url))
    setting = Sql("SHOW synchronous_commit", sqlite="SELECT * FROM pragma_synchronous, pragma_journal_mode")
    rows = await store.write(one(setting()))
    await store.close()
    assert tuple(rows[0]) == (("on",) if store_url.startswith("postgres") else (2, "wal"))


async def test_a_newer_schema_is_refused_by_version(store_url):
    await open_and_close(store_url)
    run_sql(store_url, "UPDATE taskmill_store SET version = 99")
    assert "has schema version 99" in await refusal(store_url)


async def test_concurrent_opens_apply_a_migration_once_and_keep_the_jobs(store_url, monkeypatch):
    async with DurableQueue(store_url) as queue:
        id = (await queue.submit(double, 21)).id
    [(version,)] = run_sql(store_url, "SELECT version FROM taskmill_store")
    add_migration(monkeypatch, "ALTER TABLE taskmill_jobs ADD COLUMN added integer DEFAULT 7")
    await asyncio.gather(*(open_and_close(store_url) for _ in range(3)))
    assert run_sql(store_url, "SELECT added, version FROM taskmill_jobs, taskmill_store") == [(7, version + 1)]
    async with DurableQueue(store_url) as queue, worker(store_url):
        assert await (await queue.get(id)) == 42


async def test_opening_without_migrating_refuses_a_missing_or_older_schema(store_url, monkeypatch):
    queue, newer = DurableQueue(store_url), DurableQueue(store_url)
    with pytest.raises(StoreError, match="no taskmill schema"):
        await queue.open(migrate=False)
    await open_and_close(store_url)
    await queue.open(migrate=False)
    add_migration(monkeypatch, "DROP TABLE taskmill_jobs")
    with pytest.raises(StoreError, match="older schema version"):
        await newer.open(migrate=False)
    await asyncio.gather(queue.close(), newer.close())
    assert stored_ids(store_url) == []


async def test_a_migration_that_fails_changes_nothing(store_url, monkeypatch):
    await open_and_close(store_url)
    before = run_sql(store_url, "SELECT * FROM taskmill_store")
    add_migration(monkeypatch, "ALTER TABLE taskmill_store ADD COLUMN added integer", "DROP TABLE missing")
    assert "missing" in await refusal(store_url)
    assert run_sql(store_url, "SELECT * FROM taskmill_store") == before


async def test_a_schema_made_from_the_printed_sql_is_a_working_store(store_url):
    queue = DurableQueue(store_url)
    with connect(store_url) as connection:
        getattr(connection, "executescript", connection.execute)(queue.schema_sql())
        async with queue, worker(store_url):
            assert await (await queue.options(connection=connection).submit(double, 1)) == 2
