"""Every kind of connection that users may hold, each behind the same few calls."""

import asyncio
import contextlib
import functools
import inspect
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

import aiosqlite
import asyncpg
import django.conf
import django.db
import django.db.transaction
import django.utils.connection
import psycopg
import psycopg.rows
import sqlalchemy
import sqlalchemy.ext.asyncio as sqlalchemy_async
import sqlalchemy.orm

from taskmill import current_job


class Client:
    """`begin()` gives the driver's own kind of transaction block, and `execute` runs one statement."""

    def __init__(self, connection, begin, execute, thread=None):
        self.connection = connection
        self._begin = begin
        self._execute = execute
        self._thread = thread

    async def call(self, function, *args):
        if self._thread is not None:
            return await asyncio.wrap_future(self._thread.submit(copy_context().run, function, *args))
        result = function(*args)
        return await result if inspect.iscoroutine(result) or isinstance(result, aiosqlite.context.Result) else result

    @contextlib.asynccontextmanager
    async def entered(self, make_manager):
        manager = await self.call(make_manager)
        async with contextlib.AsyncExitStack() as stack:
            if self._thread is None:
                yield await stack.enter_async_context(manager)
            else:
                value = await self.call(manager.__enter__)
                stack.push_async_exit(functools.partial(self.call, manager.__exit__))
                yield value

    def transaction(self):
        return self.entered(self._begin)

    async def execute(self, statement):
        await self.call(self._execute, statement)

    async def submit_many(self, queue, fn, items):
        """Returns handles that the test's loop can await."""
        view = queue.options(connection=self.connection)
        if self._thread is None:
            return await view.submit_many(fn, items)
        return [_Awaitable(future) for future in await self.call(view.blocking().submit_many, fn, items)]

    async def complete(self, result):
        job = current_job()
        await self.call(job.complete_in if self._thread is None else job.complete_in_sync, self.connection, result)


class _Awaitable:
    def __init__(self, future):
        self.id = future.id
        self._future = future

    def __await__(self):
        return asyncio.wrap_future(self._future).__await__()


def _on_a_thread(opener):
    @contextlib.asynccontextmanager
    async def open_client(url):
        with ThreadPoolExecutor(1) as thread:
            async with Client(None, None, None, thread).entered(lambda: opener(url)) as parts:
                yield Client(*parts, thread)

    return open_client


def _path(url):
    return url.removeprefix("sqlite:///")


def _as_dict(cursor, row):
    return dict(zip([column[0] for column in cursor.description], row, strict=True))


@contextlib.asynccontextmanager
async def _asyncpg(url):
    connection = await asyncpg.connect(url)
    try:
        yield Client(connection, connection.transaction, connection.execute)
    finally:
        await connection.close()


@contextlib.asynccontextmanager
async def _asyncpg_pool(url):
    async with asyncpg.create_pool(url, min_size=1) as pool, pool.acquire() as connection:
        yield Client(connection, connection.transaction, connection.execute)


@contextlib.asynccontextmanager
async def _psycopg_async(url, **settings):
    async with await psycopg.AsyncConnection.connect(url, **settings) as connection:
        yield Client(connection, connection.transaction, connection.execute)


@contextlib.contextmanager
def _psycopg(url, **settings):
    with psycopg.connect(url, **settings) as connection:
        yield connection, connection.transaction, connection.execute


@contextlib.contextmanager
def _sqlite3(url, **settings):
    @contextlib.contextmanager
    def begin():
        with connection:
            if connection.isolation_level is None:
                connection.execute("BEGIN")
            yield

    with contextlib.closing(sqlite3.connect(_path(url), timeout=20, **settings)) as connection:
        connection.row_factory = _as_dict
        yield connection, begin, connection.execute


@contextlib.asynccontextmanager
async def _aiosqlite(url, rows=None):
    @contextlib.asynccontextmanager
    async def begin():
        try:
            yield
            await connection.commit()
        finally:
            await connection.rollback()

    async with aiosqlite.connect(_path(url), timeout=20) as connection:
        connection.row_factory = rows
        yield Client(connection, begin, connection.execute)


def _sqlalchemy_parts(holder):
    return holder, holder.begin, lambda statement: holder.execute(sqlalchemy.text(statement))


def _engine_url(url, driver):
    return url.replace(":", f"+{driver}:", 1) + ("?timeout=20" if url.startswith("sqlite") else "")


@contextlib.contextmanager
def _sqlalchemy(url, driver, hold, **settings):
    engine = sqlalchemy.create_engine(_engine_url(url, driver), **settings)
    try:
        with contextlib.closing(hold(engine)) as holder:
            yield _sqlalchemy_parts(holder)
    finally:
        engine.dispose()


@contextlib.asynccontextmanager
async def _sqlalchemy_async(url, driver, hold, **settings):
    engine = sqlalchemy_async.create_async_engine(_engine_url(url, driver), **settings)
    holder = hold(engine)
    if inspect.isawaitable(holder):
        await holder
    try:
        yield Client(*_sqlalchemy_parts(holder))
    finally:
        await holder.close()
        await engine.dispose()


@contextlib.contextmanager
def _django(url):
    if not django.conf.settings.configured:
        django.conf.settings.configure(LOGGING_CONFIG=None)
        django.setup()
    database = {"ENGINE": "django.db.backends.sqlite3", "NAME": _path(url), "OPTIONS": {"timeout": 20}}
    if url.startswith("postgres"):
        options = psycopg.conninfo.conninfo_to_dict(url)
        database = {"ENGINE": "django.db.backends.postgresql", "NAME": options.pop("dbname"), "OPTIONS": options}
    django.db.connections["shop"] = django.db.ConnectionHandler({"default": database})["default"]
    connection = django.utils.connection.ConnectionProxy(django.db.connections, "shop")

    def execute(statement):
        with connection.cursor() as cursor:
            cursor.execute(statement)

    try:
        yield connection, lambda: django.db.transaction.atomic("shop"), execute
    finally:
        connection.close()
        del django.db.connections["shop"]


def _scoped(engine):
    return sqlalchemy.orm.scoped_session(sqlalchemy.orm.sessionmaker(engine))


def _scoped_async(engine):
    return sqlalchemy_async.async_scoped_session(sqlalchemy_async.async_sessionmaker(engine), lambda: None)


def _sync(opener, **settings):
    return _on_a_thread(functools.partial(opener, **settings))


def _async_alchemy(driver, hold, **settings):
    return functools.partial(_sqlalchemy_async, driver=driver, hold=hold, **settings)


_SESSION, _ASYNC_SESSION = sqlalchemy.orm.Session, sqlalchemy_async.AsyncSession
_CONNECT, _ASYNC_CONNECT = sqlalchemy.Engine.connect, sqlalchemy_async.AsyncEngine.connect
_DICT_ROWS = {"row_factory": psycopg.rows.dict_row}

DRIVERS = {
    "postgres-asyncpg": _asyncpg,
    "postgres-asyncpg-pool": _asyncpg_pool,
    "postgres-psycopg": _sync(_psycopg, **_DICT_ROWS),
    "postgres-psycopg-autocommit": _sync(_psycopg, autocommit=True),
    "postgres-psycopg-async": _psycopg_async,
    "postgres-psycopg-async-autocommit": functools.partial(_psycopg_async, autocommit=True, **_DICT_ROWS),
    "postgres-sqlalchemy-session": _sync(_sqlalchemy, driver="psycopg", hold=_SESSION),
    "postgres-sqlalchemy-connection": _sync(_sqlalchemy, driver="psycopg", hold=_CONNECT),
    "postgres-sqlalchemy-asyncpg-session": _async_alchemy("asyncpg", _ASYNC_SESSION),
    "postgres-sqlalchemy-asyncpg-connection": _async_alchemy("asyncpg", _ASYNC_CONNECT),
    "postgres-sqlalchemy-psycopg-async-scoped": _async_alchemy("psycopg", _scoped_async),
    "postgres-django": _sync(_django),
    "sqlite-sqlite3": _sync(_sqlite3),
    "sqlite-sqlite3-autocommit": _sync(_sqlite3, isolation_level=None),
    "sqlite-aiosqlite": _aiosqlite,
    "sqlite-aiosqlite-dicts": functools.partial(_aiosqlite, rows=_as_dict),
    "sqlite-sqlalchemy-scoped": _sync(_sqlalchemy, driver="pysqlite", hold=_scoped),
    "sqlite-sqlalchemy-connection": _sync(_sqlalchemy, driver="pysqlite", hold=_CONNECT),
    "sqlite-sqlalchemy-aiosqlite-session": _async_alchemy("aiosqlite", _ASYNC_SESSION),
    "sqlite-sqlalchemy-aiosqlite-connection": _async_alchemy("aiosqlite", _ASYNC_CONNECT),
    "sqlite-django": _sync(_django),
}
_NO_TRANSACTIONS = {"isolation_level": "AUTOCOMMIT"}
AUTOCOMMITTING = {
    **{name: opener for name, opener in DRIVERS.items() if name.endswith(("autocommit", "django", "asyncpg"))},
    "postgres-sqlalchemy-autocommit": _sync(_sqlalchemy, driver="psycopg", hold=_SESSION, **_NO_TRANSACTIONS),
    "postgres-sqlalchemy-asyncpg-autocommit": _async_alchemy("asyncpg", _ASYNC_CONNECT, **_NO_TRANSACTIONS),
    "sqlite-sqlalchemy-autocommit": _sync(_sqlalchemy, driver="pysqlite", hold=_CONNECT, **_NO_TRANSACTIONS),
    "sqlite-sqlalchemy-aiosqlite-autocommit": _async_alchemy("aiosqlite", _ASYNC_SESSION, **_NO_TRANSACTIONS),
}
