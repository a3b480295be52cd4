"""What the layers above need of a database: a way to run procedures, and hints that something changed."""

import asyncio
import random
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Collection
from time import monotonic
from typing import Any, Literal

from taskmill._stores import schema
from taskmill._stores.errors import StoreError, StoreUnavailable
from taskmill._stores.sql import Procedure
from taskmill._stores.url import Location
lazy from taskmill._stores.sqlite import SqliteStore

Topic = Literal["work", "chores", "done"]
"""Jobs became ready; signals, delays or schedules changed; jobs finished."""


class Store(ABC):
    """One loop's access to a store. Hints may be lost, so whoever listens must also poll."""

    poll_interval = 0.25
    hints_every_commit = False
    """Whether any change is a hint on every topic."""
    identity: tuple[Any, ...] = ()
    """What a connection must answer to be one to this very store."""

    def __init__(self, location: Location) -> None:
        self.location = location
        self.is_open = False
        self._opening = asyncio.Lock()
        self._failure_to_open: StoreError | None = None
        self._listeners: dict[Callable[[], None], Topic] = {}

    async def open(self, *, migrate: bool = True) -> None:
        """Connect, and create or upgrade the schema."""
        earlier_failure = self._failure_to_open
        async with self._opening:
            if self.is_open:
                return
            if self._failure_to_open is not None and self._failure_to_open is not earlier_failure:
                raise self._failure_to_open  # or each caller in line would sit through a timeout of its own
            try:
                dialect, name = self.location.dialect, str(self.location)
                version = await self.read(schema.stored_version(dialect, name))
                if schema.steps_from(dialect, version):
                    if not migrate:
                        found = f"the older schema version {version}" if version else "no taskmill schema"
                        raise StoreError(f"{name} has {found}; check the URL, or run `taskmill migrate`")
                    await self._migrate(lambda: schema.migrate(dialect, name))
                await self._opened()
            except StoreError as error:
                self._failure_to_open = error
                raise
            self.is_open = True

    @abstractmethod
    async def read[T](self, procedure: Procedure[T]) -> T:
        """Run a procedure that changes nothing. It never waits for a writer."""

    @abstractmethod
    async def write[T](self, procedure: Procedure[T], *, atomic: bool = True) -> T:
        """Run a procedure in one durable transaction. One that changes things only once need not be `atomic`."""

    @abstractmethod
    async def ended_transactions(self, marks: Collection[int]) -> Collection[int]:
        """Of the marks of users' transactions, those that have certainly committed or rolled back."""

    async def end_stalled_sessions(self) -> None:
        """Free the locks of taskmill's own sessions whose process has gone silent, where the database can."""
        return

    @abstractmethod
    async def close(self) -> None: ...

    def hint(self, topic: Topic) -> None:
        """Tell listeners here at once, and those in other processes soon."""
        self._deliver((topic,))

    def listen(self, topic: Topic, callback: Callable[[], None]) -> None:
        self._listeners[callback] = topic
        self._start_listening()

    def stop_listening(self, callback: Callable[[], None]) -> None:
        self._listeners.pop(callback, None)

    def _deliver(self, topics: Collection[str] = ("work", "chores", "done")) -> None:
        for callback, topic in self._listeners.items():
            if topic in topics:
                callback()

    @abstractmethod
    def _start_listening(self) -> None: ...

    @abstractmethod
    async def _migrate(self, migration: Callable[[], Procedure[None]]) -> None: ...

    @abstractmethod
    async def _opened(self) -> None: ...


def new_store(location: Location, *, timeout: float = 10.0) -> Store:
    """`timeout` bounds the wait for one answer from a server."""
    if location.dialect == "sqlite":
        return SqliteStore(location)
    try:
        from taskmill._stores.postgres import PostgresStore
    except ModuleNotFoundError as error:
        raise StoreError(f"a PostgreSQL store needs {error.name}: pip install 'taskmill[postgres]'") from None
    return PostgresStore(location, timeout)


async def persist[T](attempt: Callable[[], Awaitable[T]], patience: float) -> T:
    """Try until the store is available, for at most `patience` seconds. `attempt` must be safe to repeat."""
    deadline = monotonic() + patience
    pause = 0.005
    while True:
        try:
            return await attempt()
        except StoreUnavailable:
            if monotonic() + pause > deadline:
                raise
        await asyncio.sleep(pause * (0.5 + random.random()))
        pause = min(pause * 2, 0.25)
