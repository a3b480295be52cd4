"""The fault tests prove nothing unless these tools really cause the faults."""

import asyncio
import os
import subprocess
import sys

import asyncpg
import psycopg
import pytest


def fetch(url, query):
    with psycopg.connect(url) as connection:
        return connection.execute(query).fetchone()[0]


def test_a_cluster_keeps_its_port_and_data_through_a_crash(own_postgres):
    url = own_postgres.create_database()
    with psycopg.connect(url) as connection:
        connection.execute("CREATE TABLE kept AS SELECT 7 AS value")
    own_postgres.stop("immediate")
    with pytest.raises(psycopg.OperationalError):
        fetch(url, "SELECT 1")
    own_postgres.start()
    assert fetch(url, "SELECT value FROM kept") == 7


def test_pgbouncer_shares_server_connections_between_transactions(pgbouncer_url):
    with psycopg.connect(pgbouncer_url, autocommit=True) as first:
        backend = first.execute("SELECT pg_backend_pid()").fetchone()[0]
        assert fetch(pgbouncer_url, "SELECT pg_backend_pid()") == backend


def test_the_proxy_cuts_and_refuses_connections(proxy):
    with psycopg.connect(proxy.url, autocommit=True) as connection:
        assert proxy.cut() == 1
        with pytest.raises(psycopg.OperationalError):
            connection.execute("SELECT 1")
    proxy.refusing = True
    with pytest.raises(psycopg.OperationalError):
        fetch(proxy.url, "SELECT 1")


async def test_the_proxy_silences_only_the_chosen_connection(proxy):
    listener, other = await asyncpg.connect(proxy.url), await asyncpg.connect(proxy.url)
    await listener.execute("LISTEN news")
    assert proxy.silence(b"LISTEN") == 1
    unanswered = asyncio.create_task(listener.execute("SELECT 1"))
    proxy.latency = 0.01
    assert await other.fetchval("SELECT 2") == 2
    assert not unanswered.done()
    await other.close()
    proxy.cut()
    with pytest.raises(asyncpg.ConnectionDoesNotExistError):
        await unanswered


def test_the_proxy_loses_the_reply_to_a_request_that_took_effect(proxy, postgres_url):
    with psycopg.connect(proxy.url, autocommit=True) as connection:
        connection.execute("CREATE TABLE notes (body text)")
        happened = proxy.cut_before_reply(b"marker")
        with pytest.raises(psycopg.OperationalError):
            connection.execute("INSERT INTO notes VALUES (%s)", ["marker"])
    assert happened.wait(30)
    assert fetch(postgres_url, "SELECT body FROM notes") == "marker"


@pytest.mark.parametrize(("ci", "status", "message"), [("", 0, "1 not run: no way"), ("true", 1, "skip nothing")])
def test_a_skip_is_explained_and_fails_ci(tmp_path, pytestconfig, ci, status, message):
    (tmp_path / "test_it.py").write_text("import pytest\ndef test_it(): pytest.skip('no way')\n")
    environment = {**os.environ, "CI": ci, "PYTHONPATH": str(pytestconfig.rootpath)}
    command = [sys.executable, "-m", "pytest", "--disable-plugin-autoload", "-p", "tests.support.stores"]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert (done.returncode, message in done.stdout) == (status, True), done.stdout
