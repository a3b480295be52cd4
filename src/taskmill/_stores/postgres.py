"""The PostgreSQL store, on asyncpg."""

import asyncio
import contextlib
from collections.abc import Callable, Collection
from contextvars import Context
from typing import Any

import asyncpg

from taskmill._stores.connections import IDENTIFY
from taskmill._stores.errors import StoreError, StoreUnavailable
from taskmill._stores.sql import Procedure, Query, Sql, drive_async, one
from taskmill._stores.store import Store, Topic
from taskmill._stores.url import Location

_MOST_CONNECTIONS = 6
_CHANNEL = "taskmill"
_HINT_SPACING = 0.01
_PING_SECONDS = 3.0
_SILENCE = "'5s'"
_SETTINGS = {
    # A queue's statistics are always stale: empty when analysed, a million rows a moment later. With these,
    # each statement has only its intended plan left.
    "enable_seqscan": "off",
    "enable_bitmapscan": "off",
    "enable_sort": "off",
    "plan_cache_mode": "force_generic_plan",
    "jit": "off",
    "default_transaction_isolation": "'read committed'",
    # A frozen or vanished process must not hold the others up.
    "lock_timeout": "'2s'",
    "idle_in_transaction_session_timeout": _SILENCE,
    "tcp_user_timeout": _SILENCE,  # for one that stops reading in the middle of a large answer
}
_BEGIN = "BEGIN ISOLATION LEVEL READ COMMITTED"
_OURS = "[taskmill]"
_ADJUST = f"""
    SELECT set_config('application_name', rtrim('{_OURS} ' || current_setting('application_name')), {{0}}),
        CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', {{0}}) END"""
_SET_FOR_SESSION = ";".join([*(f"SET {name} = {value}" for name, value in _SETTINGS.items()), _ADJUST.format("false")])
_BEGIN_POOLED = ";".join(
    [_BEGIN, *(f"SET LOCAL {name} = {value}" for name, value in _SETTINGS.items()), _ADJUST.format("true")]
)
# Connection trouble, rollback for deadlock, no resources, shutdown, I/O; a lock timeout; failover; session timeouts.
_PASSING = ("08", "40", "53", "57", "58", "55P03", "25006", "25P03", "25P04")
_RACED_CONSTRAINTS = ("taskmill_jobs_pkey", "taskmill_key_holders")
_BROKEN = (OSError, asyncpg.InterfaceError, asyncpg.InternalClientError)

_NOTIFY = Sql(f"SELECT pg_notify('{_CHANNEL}', :topics)")
_ENDED = Sql(
    """SELECT mark FROM unnest(CAST(:marks AS bigint[])) AS mark
       WHERE txid_visible_in_snapshot(mark, txid_current_snapshot())
          OR (mark < txid_current() AND txid_status(mark) IS DISTINCT FROM 'in progress')"""
)
# Between preparing a statement and running it, a session counts as active, and no timeout of the server's applies.
_STALLED = Sql(
    f"""SELECT pid FROM pg_stat_activity
        WHERE datname = current_database() AND usename = current_user AND starts_with(application_name, '{_OURS}')
          AND state = 'active' AND wait_event = 'ClientRead' AND state_change < now() - interval {_SILENCE}"""
)
_END_SESSION = Sql("SELECT pg_terminate_backend(:pid)")


class PostgresStore(Store):
    def __init__(self, location: Location, timeout: float) -> None:
        super().__init__(location)
        self._timeout = timeout
        self._idle: list[asyncpg.Connection[Any]] = []
        self._capacity = asyncio.Semaphore(_MOST_CONNECTIONS)
        self._pooled: bool | None = None
        """Whether a pooler such as PgBouncer is in between, so that nothing may outlive a transaction."""
        self._closed = False
        self._unsent: set[Topic] = set()
        self._sender: asyncio.Task[None] | None = None
        self._listener: asyncio.Task[None] | None = None

    async def read[T](self, procedure: Procedure[T]) -> T:
        return await self.write(procedure, atomic=False)

    async def write[T](self, procedure: Procedure[T], *, atomic: bool = True) -> T:
        async with self._capacity:
            connection = self._idle.pop() if self._idle else None
            if connection is None or connection.is_closed():
                connection = await self._connect()
            timeout = self._timeout

            def execute(query: Query) -> Any:
                text, values = query[0].bind("dollar", query[1])
                return connection.fetch(text, *values, timeout=timeout)

            reusable = False
            try:
                if atomic or self._pooled:
                    await connection.execute(_BEGIN_POOLED if self._pooled else _BEGIN, timeout=timeout)
                try:
                    result = await drive_async(procedure, execute)
                except Exception as error:
                    if not isinstance(error, _BROKEN) and not connection.is_closed():
                        await connection.execute("ROLLBACK", timeout=timeout)
                        reusable = True
                    raise
                if atomic or self._pooled:
                    await connection.execute("COMMIT", timeout=timeout)
                reusable = True
                return result
            except (asyncpg.PostgresError, *_BROKEN) as error:
                if not reusable:
                    self._drop_idle()  # whatever broke this one has probably broken them too
                raise self._translate(error) from None
            finally:
                if reusable and not self._closed:
                    self._idle.append(connection)
                else:
                    connection.terminate()

    async def ended_transactions(self, marks: Collection[int]) -> Collection[int]:
        return {mark for (mark,) in await self.read(one(_ENDED(marks=list(marks))))}

    async def end_stalled_sessions(self) -> None:
        for (pid,) in await self.read(one(_STALLED())):
            await self.read(one(_END_SESSION(pid=pid)))

    def hint(self, topic: Topic) -> None:
        super().hint(topic)
        if not self._pooled and not self._closed:
            self._unsent.add(topic)
            if self._sender is None:
                self._sender = asyncio.Task(self._send_hints(), name="taskmill-hints", context=Context())

    async def close(self) -> None:
        self._closed = True
        tasks = [task for task in (self._sender, self._listener) if task is not None]
        try:
            if self._sender is not None:
                await asyncio.wait([self._sender], timeout=0.5)
        finally:
            for task in tasks:
                task.cancel()
            self._drop_idle()
        await asyncio.gather(*tasks, asyncio.sleep(0), return_exceptions=True)

    async def _send_hints(self) -> None:
        """NOTIFY makes commits take turns, so it goes after them and speaks for all since the last one."""
        try:
            while self._unsent:
                topics, self._unsent = ",".join(self._unsent), set()
                with contextlib.suppress(StoreError):
                    await self.read(one(_NOTIFY(topics=topics)))
                if not self._closed:
                    await asyncio.sleep(_HINT_SPACING)
        finally:
            self._sender = None

    def _start_listening(self) -> None:
        if self._listener is None and not self._pooled and not self._closed:
            self._listener = asyncio.Task(self._listen(), name="taskmill-listener", context=Context())

    async def _listen(self) -> None:
        while True:
            with contextlib.suppress(StoreError, asyncpg.PostgresError, *_BROKEN):
                connection = await self._connect()
                try:
                    async with asyncio.timeout(self._timeout):
                        await connection.add_listener(_CHANNEL, self._on_notify)
                    self._deliver()  # for whatever happened while nobody listened
                    while True:
                        await asyncio.sleep(_PING_SECONDS)
                        await connection.execute("SELECT 1", timeout=_PING_SECONDS)
                finally:
                    connection.terminate()
            await asyncio.sleep(0.5)

    def _on_notify(self, connection: object, pid: int, channel: str, payload: object) -> None:
        self._deliver(str(payload).split(","))

    async def _migrate(self, migration: Callable[[], Procedure[None]]) -> None:
        def patiently() -> Procedure[None]:
            yield Sql("SET LOCAL lock_timeout = 0")()
            yield from migration()

        timeout, self._timeout = self._timeout, 3600.0
        try:
            await self.write(patiently())
        finally:
            self._timeout = timeout

    async def _opened(self) -> None:
        self.identity = tuple((await self.read(one(IDENTIFY())))[0][:-1])

    async def _connect(self) -> asyncpg.Connection[Any]:
        connection = None
        try:
            async with asyncio.timeout(self._timeout):
                if self._pooled is None:
                    connection = await asyncpg.connect(self.location.target, statement_cache_size=0)
                    async with connection.transaction():
                        server_pid = await connection.fetchval("SELECT pg_backend_pid()")
                    self._pooled = server_pid != connection.get_server_pid()  # a pooler makes its own up
                    if self._pooled:
                        self.poll_interval = 0.1
                    connection.terminate()
                cache_size = 0 if self._pooled else 200
                connection = await asyncpg.connect(
                    self.location.target, statement_cache_size=cache_size, max_cached_statement_lifetime=0
                )
                if not self._pooled:
                    await connection.execute(_SET_FOR_SESSION)
            return connection
        except BaseException as error:
            if connection is not None:
                connection.terminate()
            if isinstance(error, (ValueError, OverflowError)):
                # Its own message may quote a piece of the password.
                raise StoreError(f"{self.location} is not a valid PostgreSQL URL") from None
            if isinstance(error, (asyncpg.PostgresError, *_BROKEN)):
                raise self._translate(error) from None
            raise

    def _drop_idle(self) -> None:
        while self._idle:
            self._idle.pop().terminate()

    def _translate(self, error: BaseException) -> StoreError:
        reason = str(error).partition("\n")[0] or f"no answer within {self._timeout:g} s"
        state = getattr(error, "sqlstate", None) or ""
        if state == "55P03":
            locked = StoreUnavailable(
                f"{self.location} is locked by another transaction; if it is the caller's own, pass connection="
            )
            locked.is_row_lock = True
            return locked
        # Such a clash is a race, with another writer or with an earlier try whose answer was lost.
        ours = state == "23505" and str(getattr(error, "constraint_name", "")) in _RACED_CONSTRAINTS
        if ours or state.startswith(_PASSING) or (isinstance(error, _BROKEN) and not isinstance(error, ValueError)):
            return StoreUnavailable(f"cannot use {self.location}: {reason}")
        return StoreError(f"{self.location} refused: {reason}")
