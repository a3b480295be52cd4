"""The SQLite store. One thread writes, one reads and one watches for other processes' commits."""

import asyncio
import contextlib
import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Callable, Collection, Sequence
from queue import SimpleQueue
from typing import Any

from taskmill._stores.errors import StoreError, StoreUnavailable
from taskmill._stores.sql import Procedure, Query, Row, Sql, drive, one
from taskmill._stores.store import Store, Topic
from taskmill._stores.url import Location

OLDEST_VERSION = (3, 35, 0)
_LOCK_SECONDS = 1.0
_WATCH_SECONDS = 0.002
_RESTING_WATCH_SECONDS = 0.004
"""Once this process has had nothing to tell for a while, since each look costs a wake-up."""
_REST_AFTER_SECONDS = 0.5
_PASSING = (
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_LOCKED,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_PROTOCOL,
)
_DATA_VERSION = Sql("PRAGMA data_version")


class _Connection:
    """Opened when needed, and closed around a fork: SQLite's locks are wrong in a child that inherits one."""

    def __init__(self, location: Location) -> None:
        self._location = location
        self._raw: sqlite3.Connection | None = None
        self.lock = threading.Lock()
        _connections.add(self)

    def run[T](self, procedure: Procedure[T], write: bool, patience: float = _LOCK_SECONDS) -> T:
        deadline = time.monotonic() + patience
        pause = 0.0002
        while True:
            with self.lock:
                began = False
                try:
                    raw = self._raw or self._open()
                    if write:
                        raw.execute("BEGIN IMMEDIATE")
                    else:
                        raw.execute("BEGIN")
                        raw.execute("PRAGMA schema_version").fetchall()  # takes the snapshot, or finds it busy
                    began = True
                    result = drive(procedure, self._execute)
                    raw.execute("COMMIT")
                    return result
                except BaseException as error:
                    if self._raw is not None:
                        with contextlib.suppress(sqlite3.Error):
                            self._raw.rollback()
                    if not isinstance(error, sqlite3.Error):
                        raise
                    if began or _code(error) != sqlite3.SQLITE_BUSY or time.monotonic() >= deadline:
                        raise self._translate(error) from None
            # SQLite's own wait grows to 100 ms, which lets one busy process starve the others.
            time.sleep(pause)
            pause = min(pause * 1.5, 0.003)

    def data_version(self) -> int | None:
        with self.lock, contextlib.suppress(sqlite3.Error, StoreError):
            version: int = (self._raw or self._open()).execute("PRAGMA data_version").fetchall()[0][0]
            return version
        return None

    def close(self) -> None:
        if self._raw is not None:
            self._raw.close()
            self._raw = None

    def _execute(self, query: Query) -> Sequence[Row]:
        assert self._raw is not None
        return self._raw.execute(*query[0].bind("sqlite", query[1], time.time())).fetchall()

    def _open(self) -> sqlite3.Connection:
        path = self._location.target
        if not os.path.isdir(os.path.dirname(path)):
            raise StoreError(f"cannot use {self._location}: the folder {os.path.dirname(path)} does not exist")
        if os.path.exists(path) and not os.access(path, os.W_OK):
            raise StoreError(f"cannot use {self._location}: the file is read-only")
        raw = sqlite3.connect(path, timeout=0, isolation_level=None, check_same_thread=False, cached_statements=256)
        try:
            if raw.execute("PRAGMA journal_mode = WAL").fetchall()[0][0] != "wal":
                raise StoreError(f"cannot use {self._location}: its file system does not support WAL mode")
            raw.executescript(
                "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA temp_store = MEMORY;"
                "PRAGMA cache_size = -16000; PRAGMA journal_size_limit = 67108864"
            )
        except BaseException:
            raw.close()
            raise
        self._raw = raw
        return raw

    def _translate(self, error: sqlite3.Error) -> StoreError:
        if _code(error) == sqlite3.SQLITE_BUSY:
            return StoreUnavailable(
                f"{self._location} is held by a long write transaction; to submit inside your own, pass "
                "connection=, and have the store created beforehand with `taskmill migrate`"
            )
        kind = StoreUnavailable if _code(error) in _PASSING else StoreError
        return kind(f"cannot use {self._location}: {error}")


def _code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


_connections: weakref.WeakSet[_Connection] = weakref.WeakSet()
_forking: list[_Connection] = []


def _close_before_fork() -> None:
    for connection in sorted(_connections, key=id):
        connection.lock.acquire()
        _forking.append(connection)
        connection.close()


def _release_after_fork() -> None:
    while _forking:
        _forking.pop().lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_close_before_fork, after_in_parent=_release_after_fork, after_in_child=_release_after_fork
    )


class _Lane:
    """A thread with a connection of its own, which runs procedures in the order given."""

    def __init__(self, location: Location, name: str) -> None:
        self._connection = _Connection(location)
        self._inbox: SimpleQueue[tuple[asyncio.Future[Any], tuple[Any, ...]] | None] = SimpleQueue()
        self.thread = threading.Thread(target=self._serve, name=f"taskmill-sqlite-{name}", daemon=True)
        self.thread.start()

    def run[T](self, procedure: Procedure[T], write: bool, patience: float = _LOCK_SECONDS) -> asyncio.Future[T]:
        answer: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._inbox.put((answer, (procedure, write, patience)))
        return answer

    def stop(self) -> None:
        self._inbox.put(None)

    def _serve(self) -> None:
        while (request := self._inbox.get()) is not None:
            self._answer(*request)
            del request
        with self._connection.lock:
            self._connection.close()

    def _answer(self, answer: asyncio.Future[Any], arguments: tuple[Any, ...]) -> None:
        outcome: tuple[Any, Exception | None]
        try:
            outcome = self._connection.run(*arguments), None
        except Exception as error:
            outcome = None, error
        with contextlib.suppress(RuntimeError):  # the loop has closed
            answer.get_loop().call_soon_threadsafe(_resolve, answer, *outcome)


def _resolve(answer: asyncio.Future[Any], result: object, error: Exception | None) -> None:
    if answer.cancelled():
        return
    if error is None:
        answer.set_result(result)
    else:
        answer.set_exception(error)


class SqliteStore(Store):
    poll_interval = 0.5
    hints_every_commit = True

    def __init__(self, location: Location) -> None:
        if sqlite3.sqlite_version_info < OLDEST_VERSION:
            raise StoreError(f"taskmill needs SQLite 3.35 or later, and this Python has {sqlite3.sqlite_version}")
        super().__init__(location)
        self._lanes: dict[str, _Lane] = {}
        self._watcher: threading.Thread | None = None
        self._rests_at = 0.0
        self._closed = False

    async def read[T](self, procedure: Procedure[T]) -> T:
        return await self._lane("reader").run(procedure, False, 5 * _LOCK_SECONDS)

    async def write[T](self, procedure: Procedure[T], *, atomic: bool = True) -> T:
        return await self._lane("writer").run(procedure, True)

    async def ended_transactions(self, marks: Collection[int]) -> Collection[int]:
        # A transaction that has inserted a job holds the write lock until it ends.
        try:
            await self._lane("writer").run(one(_DATA_VERSION()), True, 0.02)
        except StoreUnavailable:
            return ()
        return marks

    def hint(self, topic: Topic) -> None:
        super().hint(topic)
        self._rests_at = time.monotonic() + _REST_AFTER_SECONDS

    async def close(self) -> None:
        self._closed = True
        threads = [lane.thread for lane in self._lanes.values()] + ([self._watcher] if self._watcher else [])
        for lane in self._lanes.values():
            lane.stop()
        while any(thread.is_alive() for thread in threads):
            await asyncio.sleep(0.001)

    def _lane(self, name: str) -> _Lane:
        if self._closed:
            raise StoreError(f"{self.location} was closed")
        if name not in self._lanes:
            self._lanes[name] = _Lane(self.location, name)
        return self._lanes[name]

    def _start_listening(self) -> None:
        if self._watcher is None:
            arguments = (asyncio.get_running_loop(),)
            self._watcher = threading.Thread(
                target=self._watch, args=arguments, name="taskmill-sqlite-watch", daemon=True
            )
            self._watcher.start()

    def _watch(self, loop: asyncio.AbstractEventLoop) -> None:
        connection = _Connection(self.location)
        seen = None
        with contextlib.suppress(RuntimeError):  # the loop has closed
            while not self._closed:
                if self._listeners and (version := connection.data_version()) != seen:
                    seen = version
                    loop.call_soon_threadsafe(self._deliver)
                pause = _WATCH_SECONDS if time.monotonic() < self._rests_at else _RESTING_WATCH_SECONDS
                time.sleep(pause if self._listeners else 5 * pause)
        with connection.lock:
            connection.close()

    async def _migrate(self, migration: Callable[[], Procedure[None]]) -> None:
        await self._lane("writer").run(migration(), True, 10 * _LOCK_SECONDS)

    async def _opened(self) -> None:
        self.identity = (os.path.realpath(self.location.target),)
