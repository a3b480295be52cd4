"""Running procedures on a connection that the user holds, inside the user's transaction.

Drivers are recognised by their modules' names, so none of them is imported unless the user has.
"""

import contextlib
import functools
import os
import sqlite3
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from taskmill._stores.errors import LeaseLost
from taskmill._stores.sql import Procedure, Query, Row, Sql, Style, drive, drive_async
from taskmill._stores.store import Store

IDENTIFY = Sql(
    # It names no table of ours, because a missing one would abort the user's transaction. The last column marks that.
    # `obj_description` would plan its own query at each call, which takes longer than inserting the job.
    """SELECT CAST(current_database() AS text), CAST(CAST(to_regclass('taskmill_store') AS oid) AS bigint),
              (SELECT description FROM pg_catalog.pg_description WHERE objoid = to_regclass('taskmill_store')
               AND classoid = CAST('pg_catalog.pg_class' AS regclass) AND objsubid = 0),
              txid_current()""",
    sqlite="PRAGMA database_list",
)
_BEGIN = Sql("BEGIN", sqlite="BEGIN IMMEDIATE")
_COMMIT = Sql("COMMIT")
_ROLLBACK = Sql("ROLLBACK")
# A SQLite transaction that reads first cannot wait for the write lock later.
_TAKE_WRITE_LOCK = Sql("UPDATE taskmill_store SET version = version WHERE 0")
_ROLLBACK_AND_CHAIN = Sql("ROLLBACK AND CHAIN")
_BEGIN_WITHOUT_LOCK = Sql("BEGIN")
_ABORT = Sql("DO $$ BEGIN RAISE EXCEPTION 'taskmill: this attempt no longer owns its job'; END $$")
_ASYNC_MODULES = ("asyncpg", "aiosqlite", "sqlalchemy.ext.asyncio")
_SUPPORTED = "asyncpg, psycopg 3, SQLAlchemy 2, Django, sqlite3 or aiosqlite"


@dataclass
class _Link:
    """A user's connection, in the terms that procedures need."""

    style: Style
    fetch: Callable[[str, Any], Any]
    in_transaction: bool
    autocommits: bool
    """Whether a statement outside a transaction commits at once, instead of beginning one."""
    set_authorizer: Callable[[Any], Any] | None = None
    on_lease_lost: Callable[[], None] = lambda: None

    def execute(self, query: Query) -> Any:
        return self.fetch(*query[0].bind(self.style, query[1], time.time()))


@dataclass
class Request:
    """What to do on a user's connection."""

    store: Store
    procedure: Procedure[Any]
    completes_job: bool = False


def is_async(connection: object) -> bool:
    return _family(connection).is_async


def run_sync(connection: Any, request: Request) -> tuple[Any, int]:
    """Returns the procedure's result, and a mark by which to tell later that the transaction has ended."""
    if is_async(connection):
        raise TypeError(f"{_describe(connection)} is async, so it needs the call that is awaited")
    link = _link(connection)
    try:
        return drive(_checked(link, request), link.execute)
    except LeaseLost:
        with contextlib.suppress(Exception):
            _forbid_commit(link)
        link.on_lease_lost()
        raise
    except BaseException:
        if link.autocommits and not link.in_transaction:
            with contextlib.suppress(Exception):
                link.execute(_ROLLBACK())
        raise


async def run(connection: Any, request: Request) -> tuple[Any, int]:
    if not is_async(connection):
        return run_sync(connection, request)
    if _comes_from(connection, "sqlalchemy"):
        holder = _unscoped(connection)
        if not hasattr(holder, "run_sync"):
            raise _unsupported(connection)
        outcome: tuple[Any, int] = await holder.run_sync(run_sync, request)
        return outcome
    link = _link(connection)
    try:
        return await drive_async(_checked(link, request), link.execute)
    except LeaseLost:
        with contextlib.suppress(Exception):
            await _forbid_commit(link)
        raise
    except BaseException:
        if link.autocommits and not link.in_transaction:
            with contextlib.suppress(Exception):
                await link.execute(_ROLLBACK())
        raise


def _checked(link: _Link, request: Request) -> Procedure[tuple[Any, int]]:
    store = request.store
    if request.completes_job and not link.in_transaction:
        raise RuntimeError(
            "complete_in needs an open transaction, so that the job's effect and its completion commit together; "
            "call it inside the transaction, after the writes"
        )
    on_sqlite = link.style == "sqlite"
    identity: tuple[Any, ...] = ()
    mark = 0
    if on_sqlite == (store.location.dialect == "sqlite"):
        row = (yield IDENTIFY())[0]
        identity, mark = ((os.path.realpath(row[2]),), 0) if on_sqlite else (tuple(row[:-1]), row[-1])
    if identity != store.identity:
        raise ValueError(f"the connection is to another database than the store, which is {store.location}")
    own_transaction = link.autocommits and not link.in_transaction
    if own_transaction:
        yield _BEGIN()
    elif on_sqlite:
        yield _TAKE_WRITE_LOCK()
    try:
        result = yield from request.procedure
    except LeaseLost:
        # All of it goes now, since rolling back to a savepoint would revive a transaction that had only failed.
        for statement in (_ROLLBACK, _BEGIN_WITHOUT_LOCK) if on_sqlite else (_ROLLBACK_AND_CHAIN,):
            yield statement()
        raise
    if own_transaction:
        yield _COMMIT()
    return result, mark


def _forbid_commit(link: _Link) -> Any:
    """Leave the transaction able only to roll back, even if the task swallows `LeaseLost`."""
    if link.set_authorizer is None:
        return link.execute(_ABORT())
    doomed = True

    def authorize(action: int, command: str | None, *_: object) -> int:
        nonlocal doomed
        if action == sqlite3.SQLITE_TRANSACTION and command == "ROLLBACK":
            doomed = False
        refused = doomed and action == sqlite3.SQLITE_TRANSACTION and command == "COMMIT"
        return sqlite3.SQLITE_DENY if refused else sqlite3.SQLITE_OK

    return link.set_authorizer(authorize)


def _link(connection: Any) -> _Link:
    if isinstance(connection, sqlite3.Connection):
        return _sqlite3_link(connection)
    if _comes_from(connection, "django") and hasattr(connection, "in_atomic_block"):
        return _django_link(connection)
    if _comes_from(connection, "sqlalchemy"):
        return _sqlalchemy_link(_unscoped(connection))
    if _comes_from(connection, "asyncpg") and hasattr(connection, "is_in_transaction"):
        return _Link(
            "dollar", lambda text, values: connection.fetch(text, *values), connection.is_in_transaction(), True
        )
    if _comes_from(connection, "psycopg") and hasattr(connection, "autocommit"):
        return _psycopg_link(connection)
    if _comes_from(connection, "aiosqlite") and hasattr(connection, "in_transaction"):
        return _aiosqlite_link(connection)
    raise _unsupported(connection)


def _django_link(connection: Any) -> _Link:
    connection.ensure_connection()
    connection.validate_thread_sharing()
    link = _link(connection.connection)
    link.in_transaction = link.in_transaction or not connection.get_autocommit()
    if connection.in_atomic_block:
        link.on_lease_lost = lambda: connection.set_rollback(True)  # or its on_commit hooks would run
    return link


def _sqlite3_link(connection: sqlite3.Connection) -> _Link:
    def fetch(text: str, values: Any) -> Sequence[Row]:
        with contextlib.closing(connection.cursor()) as cursor:
            cursor.row_factory = None
            return cursor.execute(text, values).fetchall()

    autocommits = connection.isolation_level is None or getattr(connection, "autocommit", None) is True
    return _Link("sqlite", fetch, connection.in_transaction, autocommits, connection.set_authorizer)


def _aiosqlite_link(connection: Any) -> _Link:
    async def fetch(text: str, values: Any) -> Any:
        if connection.row_factory in (None, sqlite3.Row):  # one trip to its thread instead of four
            return await connection.execute_fetchall(text, values)
        async with connection.cursor() as cursor:
            cursor.row_factory = None
            await cursor.execute(text, values)
            return await cursor.fetchall()

    autocommits = connection.isolation_level is None
    return _Link("sqlite", fetch, connection.in_transaction, autocommits, connection.set_authorizer)


def _psycopg_link(connection: Any) -> _Link:
    tuples = sys.modules["psycopg.rows"].tuple_row

    def fetch(text: str, values: Any) -> Any:
        with connection.cursor(row_factory=tuples) as cursor:
            cursor.execute(text, values)
            return cursor.fetchall() if cursor.description else []

    async def fetch_async(text: str, values: Any) -> Any:
        async with connection.cursor(row_factory=tuples) as cursor:
            await cursor.execute(text, values)
            return await cursor.fetchall() if cursor.description else []

    idle = connection.info.transaction_status == 0
    return _Link("percent", fetch_async if is_async(connection) else fetch, not idle, connection.autocommit)


def _unscoped(holder: Any) -> Any:
    # A sessionmaker is callable too, but nobody would commit the session that it made.
    return holder() if hasattr(holder, "session_factory") else holder


def _sqlalchemy_link(holder: Any) -> _Link:
    if not hasattr(holder, "in_transaction"):
        raise _unsupported(holder)
    begun = holder.in_transaction()
    connection = holder if hasattr(holder, "exec_driver_sql") else holder.connection()
    adapted, driver = connection.connection.dbapi_connection, connection.connection.driver_connection

    def fetch(text: str, values: Any) -> Any:
        result = connection.exec_driver_sql(text, [values if isinstance(values, dict) else tuple(values)])
        return result.fetchall() if result.returns_rows else []

    def set_authorizer(callback: Any) -> None:
        if adapted is driver:
            driver.set_authorizer(callback)
        else:
            adapted.run_async(lambda _: driver.set_authorizer(callback))

        def before_commit(_: object) -> None:
            # SQLAlchemy takes a failed commit for the transaction's end, which would leave the file locked.
            if callback(sqlite3.SQLITE_TRANSACTION, "COMMIT") == sqlite3.SQLITE_DENY:
                adapted.rollback()
                raise LeaseLost("this attempt no longer owns its job, so its transaction was rolled back")

        sys.modules["sqlalchemy.event"].listen(connection, "commit", before_commit, once=True)

    if connection.dialect.name == "sqlite":
        autocommits = driver.isolation_level is None
        return _Link("sqlite", fetch, driver.in_transaction or (begun and not autocommits), autocommits, set_authorizer)
    if connection.dialect.name != "postgresql":
        raise ValueError(f"the connection is to {connection.dialect.name}, which is another database than the store")
    style: Style = "dollar" if connection.dialect.driver == "asyncpg" else "percent"
    return _Link(style, fetch, begun and not adapted.autocommit, adapted.autocommit)


class _Family(NamedTuple):
    packages: frozenset[str]
    is_async: bool


def _family(connection: object) -> _Family:
    kind: type = type(connection)
    return _family_of_class(kind)


@functools.lru_cache(100)
def _family_of_class(kind: type) -> _Family:
    return _Family(
        frozenset(base.__module__.partition(".")[0] for base in kind.__mro__),
        any(base.__module__.startswith(_ASYNC_MODULES) or base.__name__ == "AsyncConnection" for base in kind.__mro__),
    )


def _comes_from(connection: object, package: str) -> bool:
    return package in _family(connection).packages


def _describe(connection: object) -> str:
    return f"{type(connection).__module__}.{type(connection).__name__}"


def _unsupported(connection: object) -> TypeError:
    return TypeError(f"expected one connection or session of {_SUPPORTED}, got {_describe(connection)}")
