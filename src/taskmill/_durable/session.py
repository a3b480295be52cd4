"""What a `DurableQueue` holds on one event loop."""

import asyncio
import contextlib
from collections.abc import Callable

from taskmill._core.errors import QueueClosed
from taskmill._durable.committer import Committer
from taskmill._durable.wakeup import start_service
from taskmill._durable.watcher import Watcher
from taskmill._stores.errors import StoreError
from taskmill._stores.sql import Procedure
from taskmill._stores.store import Topic, new_store, persist
from taskmill._stores.url import Location

_READ_PATIENCE = 3.0


class Session:
    def __init__(self, location: Location, patience: float, on_end: Callable[[], object]) -> None:
        self.loop = asyncio.get_running_loop()
        self.store = new_store(location)
        self.committer = Committer(self.store, patience)
        self.watcher = Watcher(self.store)
        self._patience = patience
        self._on_end = on_end
        self.ending = asyncio.Event()
        self._keeper = start_service(self._live(), "session")

    async def open(self, *, migrate: bool = True) -> None:
        if not self.store.is_open and not self.ending.is_set():
            try:
                await self.store.open(migrate=migrate)
            except StoreError:
                if not self.ending.is_set():
                    raise
        if self.ending.is_set():
            raise QueueClosed("this DurableQueue is closed")

    async def read[T](self, procedure: Callable[[], Procedure[T]]) -> T:
        await self.open()
        return await persist(lambda: self.store.read(procedure()), min(self._patience, _READ_PATIENCE))

    async def write[T](self, procedure: Callable[[], Procedure[T]], *hints: Topic) -> T:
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
            self.ending.set()
        await asyncio.wait([self._keeper])

    async def close_from_another_loop(self) -> None:
        with contextlib.suppress(RuntimeError):  # the loop has closed
            self.loop.call_soon_threadsafe(lambda: start_service(self.close(), "closer"))
        # Polled, because that loop may end at any moment without answering.
        while self.loop.is_running() and not self._keeper.done():
            await asyncio.sleep(0.002)

    async def _live(self) -> None:
        # A loop that ends cancels its tasks, so a queue that nobody closes still lets go of its connections.
        # The stack runs the remaining steps even if that cancellation comes during one of them.
        async with contextlib.AsyncExitStack() as last_to_first:
            for part in (self.store, self.committer, self.watcher):
                last_to_first.push_async_callback(part.close)
            last_to_first.callback(self._on_end)
            last_to_first.callback(self.ending.set)
            await self.ending.wait()
