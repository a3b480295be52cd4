"""Submitting and completing in the user's own transaction, on each kind of connection.

A driver yields a function that opens a transaction. That gives the connection, and a way to run SQL on it.
"""

import asyncio
import contextlib
import sqlite3
import time

from benchmarks.stored.tasks import echo
from benchmarks.stored.trials import Stopwatch, expect
from taskmill import DurableQueue, Worker, current_job, task

POOL = 8
EFFECT = "INSERT INTO effects VALUES (1)"


def _path(url):
    return url.removeprefix("sqlite:///")


def _with_drivers(url, postgres, sqlite):
    return url.replace("postgresql:", f"postgresql+{postgres}:").replace("sqlite:", f"sqlite+{sqlite}:")


@contextlib.asynccontextmanager
async def with_asyncpg(url):
    import asyncpg

    @contextlib.asynccontextmanager
    async def transaction():
        async with pool.acquire() as connection, connection.transaction():
            yield connection, connection.execute

    async with asyncpg.create_pool(url, min_size=POOL, max_size=POOL) as pool:
        yield transaction


@contextlib.asynccontextmanager
async def with_async_psycopg(url):
    from psycopg_pool import AsyncConnectionPool

    @contextlib.asynccontextmanager
    async def transaction():
        async with pool.connection() as connection:
            yield connection, connection.execute

    async with AsyncConnectionPool(url, min_size=POOL, open=False) as pool:
        yield transaction


@contextlib.asynccontextmanager
async def with_psycopg(url):
    from psycopg_pool import ConnectionPool

    @contextlib.contextmanager
    def transaction():
        with pool.connection() as connection:
            yield connection, connection.execute

    with ConnectionPool(url, min_size=POOL, open=False) as pool:
        yield transaction


@contextlib.asynccontextmanager
async def with_async_sqlalchemy(url):
    from sqlalchemy import text
    from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine

    @contextlib.asynccontextmanager
    async def transaction():
        async with AsyncSession(engine) as session, session.begin():
            yield session, lambda sql: session.execute(text(sql))

    engine = create_async_engine(_with_drivers(url, "asyncpg", "aiosqlite"), pool_size=POOL)
    yield transaction
    await engine.dispose()


@contextlib.asynccontextmanager
async def with_sqlalchemy(url):
    from sqlalchemy import create_engine, text
    from sqlalchemy.orm import Session

    @contextlib.contextmanager
    def transaction():
        with Session(engine) as session, session.begin():
            yield session, lambda sql: session.execute(text(sql))

    engine = create_engine(_with_drivers(url, "psycopg", "pysqlite"), pool_size=POOL)
    yield transaction
    engine.dispose()


@contextlib.asynccontextmanager
async def with_django(url):
    from urllib.parse import urlsplit

    from django import db
    from django.conf import settings
    from django.db.transaction import atomic

    @contextlib.contextmanager
    def transaction():
        with atomic(), db.connection.cursor() as cursor:
            yield db.connection, cursor.execute

    parts = urlsplit(url)
    database = {"ENGINE": "django.db.backends.sqlite3", "NAME": _path(url)}
    if parts.scheme == "postgresql":
        login = {"USER": parts.username, "PASSWORD": parts.password, "HOST": parts.hostname, "PORT": parts.port}
        database = {"ENGINE": "django.db.backends.postgresql", "NAME": parts.path[1:], **login}
    settings.configure(DATABASES={"default": database})
    yield transaction


@contextlib.asynccontextmanager
async def with_sqlite3(url):
    @contextlib.contextmanager
    def transaction():
        with connection:
            yield connection, connection.execute

    with contextlib.closing(sqlite3.connect(_path(url), check_same_thread=False)) as connection:
        yield transaction


@contextlib.asynccontextmanager
async def with_aiosqlite(url):
    import aiosqlite

    @contextlib.asynccontextmanager
    async def transaction():
        yield connection, connection.execute
        await connection.commit()

    async with aiosqlite.connect(_path(url)) as connection:
        yield transaction


_ON_BOTH = {"SQLAlchemy async": with_async_sqlalchemy, "SQLAlchemy": with_sqlalchemy, "Django": with_django}
DRIVERS = {
    "PostgreSQL": {"asyncpg": with_asyncpg, "psycopg async": with_async_psycopg, "psycopg": with_psycopg, **_ON_BOTH},
    "SQLite": {"sqlite3": with_sqlite3, "aiosqlite": with_aiosqlite, **_ON_BOTH},
}


class _Transactions:
    """Transactions that run one statement, and perhaps one call of taskmill. Sync ones run on threads."""

    def __init__(self, transaction):
        self._transaction = transaction
        self._is_async = hasattr(transaction(), "__aenter__")

    async def repeat(self, count, sql, queue=None):
        """Returns transactions per second."""

        def on_a_thread():
            for item in range(count):
                with self._transaction() as (connection, execute):
                    execute(sql)
                    if queue is not None:
                        queue.options(connection=connection).blocking().submit(echo, item)

        started = time.perf_counter()
        if self._is_async:
            for item in range(count):
                async with self._transaction() as (connection, execute):
                    await execute(sql)
                    if queue is not None:
                        await queue.options(connection=connection).submit(echo, item)
        else:
            await asyncio.to_thread(on_a_thread)
        return count / (time.perf_counter() - started)

    def as_task(self, name, body, completes):
        async def on_the_loop(item: int) -> int:
            body(item)
            async with self._transaction() as (connection, execute):
                await execute(EFFECT)
                if completes:
                    await current_job().complete_in(connection, item)
            return item

        def on_a_thread(item: int) -> int:
            body(item)
            with self._transaction() as (connection, execute):
                execute(EFFECT)
                if completes:
                    current_job().complete_in_sync(connection, item)
            return item

        return task(name=name)(on_the_loop if self._is_async else on_a_thread)


async def in_transactions(url, store, driver, count):
    """Transactions per second, with and without taskmill's call in them."""
    slots = POOL if store == "PostgreSQL" else 1  # SQLite has one writer at a time
    rates = {}
    async with DurableQueue(url) as queue, DRIVERS[store][driver](url) as transaction:
        transactions = _Transactions(transaction)
        await transactions.repeat(1, "CREATE TABLE effects (n integer)", queue)
        rates["bare"] = await transactions.repeat(count, EFFECT)
        rates["submit"] = await transactions.repeat(count, EFFECT, queue)
        expect("waiting jobs", await queue.count(status="waiting"), count + 1)
        for name, completes in (("returns", False), ("completes", True)):
            stopwatch = Stopwatch(count)
            job = transactions.as_task(name, stopwatch.body, completes)
            await queue.submit_many(job, range(count))
            async with Worker(url, tasks=[job], queues={"default": slots}):
                rates[name] = await stopwatch.rate(lambda job=job: queue.count(task=job, status="completed"))
    return rates
