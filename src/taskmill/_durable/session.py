"""What a `DurableQueue` holds on one event loop."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from taskmill._core.errors import QueueClosed
from taskmill._durable.committer import Committer
from taskmill._durable.wakeup import start_service
from taskmill._durable.watcher import Watcher
from taskmill._stores.sql import Procedure
from taskmill._stores.store import Topic, new_store, persist
from taskmill._stores.url import Location

T = TypeVar("T")

_READ_PATIENCE = 3.0


class Session:
    def __init__(self, location: Location, patience: float, on_end: Callable[[], object]) -> None:
        self.loop = asyncio.get_running_loop()
        self.store = new_store(location)
        self.committer = Committer(self.store, patience)
        self.watcher = Watcher(self.store)
        self._patience = patience
        self._on_end = on_end
        self._ending = asyncio.Event()
        self._keeper = start_service(self._live(), "session")

    async def open(self) -> None:
        if self._ending.is_set():
            raise QueueClosed("this DurableQueue is closed")
        if not self.store.is_open:
            await self.store.open()

    async def read(self, procedure: Callable[[], Procedure[T]]) -> T:
        await self.open()
        return await persist(lambda: self.store.read(procedure()), min(self._patience, _READ_PATIENCE))

    async def write(self, procedure: Callable[[], Procedure[T]], *hints: Topic) -> T:
        """The procedure must be safe to repeat."""
        await self.open()
        result = await persist(lambda: self.store.write(procedure()), self._patience)
        for topic in hints:
            self.store.hint(topic)
        return result

    async def close(self) -> None:
        try:
            await self.committer.finish()
        finally:
            self._ending.set()
        await asyncio.wait([self._keeper])

    async def _live(self) -> None:
        # A loop that ends cancels its tasks, so a queue that nobody closes still lets go of its connections.
        try:
            await self._ending.wait()
        finally:
            self._ending.set()
            self._on_end()
            await self.watcher.close()
            await self.committer.close()
            await self.store.close()
