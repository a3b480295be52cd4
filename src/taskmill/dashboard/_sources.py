"""What a dashboard shows: at most one store, and any number of in-memory queues."""

import os
from collections.abc import Iterable

from starlette.exceptions import HTTPException
from starlette.requests import Request

from taskmill import DurableQueue, Router, TaskQueue
from taskmill.dashboard._pools import Pool

Source = DurableQueue | TaskQueue | Router | str | os.PathLike[str]


class Sources:
    """With nothing given, the store is `$TASKMILL_STORE`."""

    def __init__(self, given: Iterable[Source]) -> None:
        self.store: DurableQueue | None = None
        self.pools: dict[str, Pool] = {}
        self._own_url: str | os.PathLike[str] | None = None
        for source in given:
            self._add(source)
        if self.store is None and not self.pools:
            self._add(os.environ.get("TASKMILL_STORE", ""))

    def _add(self, source: object) -> None:
        if isinstance(source, TaskQueue):
            self._add_pool(source.name, source)
        elif isinstance(source, Router):
            for name, queue in source.pools.items():
                self._add_pool(name, queue)
        elif not isinstance(source, DurableQueue | str | os.PathLike):
            kinds = "a DurableQueue, a store URL, a TaskQueue or a Router"
            raise TypeError(f"a dashboard's source must be {kinds}, got {type(source).__name__}")
        elif self.store is not None:
            raise ValueError("a dashboard shows one store, got two; make a dashboard for each")
        elif isinstance(source, DurableQueue):
            self.store = source
        else:
            self.store, self._own_url = DurableQueue(source or None), source

    def _add_pool(self, name: str, queue: TaskQueue) -> None:
        if any(pool.queue is queue for pool in self.pools.values()):
            return
        if name in self.pools:
            raise ValueError(f"two in-memory queues are named {name!r}; give each its own with TaskQueue(name=...)")
        self.pools[name] = Pool(name, queue)

    async def disconnect(self) -> None:
        """Close a store that was given as a URL. It connects again if the app is started again."""
        if self.store is not None and self._own_url is not None:
            used, self.store = self.store, DurableQueue(self._own_url)
            await used.close()


def sources_of(request: Request) -> Sources:
    sources: Sources = request.app.state.sources
    return sources


def store_of(request: Request) -> DurableQueue:
    if (store := sources_of(request).store) is None:
        raise HTTPException(404, "This page is about stored jobs, and this dashboard was given no store.")
    return store
