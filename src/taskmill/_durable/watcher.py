"""Resolves awaited handles, many with each read."""

import asyncio
import contextlib
import itertools
from collections.abc import Callable, Iterable
from time import monotonic

from taskmill._core.errors import QueueClosed
from taskmill._durable.handle import Origin, StoredFuture, not_found
from taskmill._durable.wakeup import Wakeup, start_service, stop_services
from taskmill._stores.errors import StoreError, StoreUnavailable
from taskmill._stores.procedures import reading
from taskmill._stores.procedures.reading import JobRow
from taskmill._stores.store import Store

_PER_READ = 500
_FEW = 50
_SWEEP_SHARE = 0.1
"""How much of the time may go to reading through handles that seem not to be finishing."""


class Watcher:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._watched: dict[StoredFuture, None] = {}
        self._fresh: list[StoredFuture] = []
        self._wakeup = Wakeup()
        self._task: asyncio.Task[None] | None = None
        self._next_sweep = 0.0
        self._closed = False
        self.newest: Callable[[], StoredFuture | None] = lambda: None

    def add(self, handle: StoredFuture) -> None:
        if self._closed:
            handle._fail(QueueClosed(f"the queue closed before job {handle.id} finished; the job itself goes on"))
            if not handle.cancelled():
                handle.exception()  # nothing has failed, so it is not logged if nobody asks
        elif handle not in self._watched:
            self._watched[handle] = None
            self._fresh.append(handle)
            self._wakeup.set()
            if self._task is None:
                self._task = start_service(self._run(), "watcher")

    def discard(self, handle: StoredFuture) -> None:
        self._watched.pop(handle, None)

    async def close(self) -> None:
        self._closed = True
        for handle in list(self._watched):
            self.add(handle)
        await stop_services(self._task)

    async def check_once(self, handle: StoredFuture) -> None:
        if self._closed or not handle._is_stored:
            return
        with contextlib.suppress(StoreError, TimeoutError):
            async with asyncio.timeout(0.1):
                await self._check([handle])

    async def has_ended(self, origin: Origin) -> bool:
        await self._forget_ended([origin])
        return origin.mark is None

    async def _run(self) -> None:
        store = self._store
        while True:
            if not self._watched:
                store.stop_listening(self._wakeup.set)
                self._fresh.clear()
                await self._wakeup.wait()
                continue
            store.listen("done", self._wakeup.set)
            pause = store.poll_interval
            try:
                pause = min(pause, await self._read())
            except StoreUnavailable:
                await asyncio.sleep(pause)
            except Exception as error:
                for handle in list(self._watched):
                    handle._fail(error)
            await self._wakeup.wait(pause)

    async def _read(self) -> float:
        """Returns the most seconds until the next read."""
        fresh, self._fresh = self._fresh, []
        handles = list(itertools.islice(self._watched, _PER_READ))
        if len(self._watched) <= _PER_READ:
            # Code that awaits its handles one after another would otherwise cost a read each.
            await self._check(handles + (_followers(fresh[-1]) if fresh and len(handles) < _FEW else []))
            return 0.02 if any(handle._origin.mark is not None for handle in fresh) else float("inf")
        # Jobs mostly finish in the order submitted, so read from the oldest for as long as that pays.
        while await self._check(handles) > _PER_READ // 2:
            handles = list(itertools.islice(self._watched, _PER_READ))
        if fresh := fresh[-_FEW:]:
            await self._check(fresh)
        if (started := monotonic()) >= self._next_sweep:
            handles = list(self._watched)
            for start in range(0, len(handles), _PER_READ):
                await self._check(handles[start : start + _PER_READ])
            self._next_sweep = started + (monotonic() - started) / _SWEEP_SHARE
            return float("inf")
        await asyncio.sleep(0.005)
        return self._next_sweep - monotonic()

    async def _check(self, handles: list[StoredFuture]) -> int:
        """Returns how many of the handles this resolved."""
        if not handles:
            return 0
        ids = [handle._id for handle in handles]
        # Noted before the read: a transaction that ends during it may have committed after its snapshot.
        in_doubt = {handle._origin for handle in handles if handle._origin.mark is not None}
        rows = {row[0]: row for row in await self._store.read(reading.finished_or_missing(ids))}
        uncommitted = set()
        resolved = 0
        for handle in handles:
            row = rows.get(handle._id)
            if row is not None and row[1] is None and handle._origin in in_doubt:
                uncommitted.add(handle._origin)
                continue
            if handle._origin.mark is not None and row is None and not handle._origin.has_duplicates:
                handle._origin.mark = None
                self._store.hint("work")  # nothing could be sent from inside the user's transaction
                self._store.hint("chores")
            if row is None:
                continue
            if row[1] is not None:
                handle._update(JobRow._make(row))
            elif handle in self._watched:
                handle._fail(not_found(handle._id))
            resolved += 1
        if uncommitted:
            await self._forget_ended(uncommitted)
        return resolved

    async def _forget_ended(self, origins: Iterable[Origin]) -> None:
        marks = {origin: origin.mark for origin in origins if origin.mark is not None}
        ended = await self._store.ended_transactions(set(marks.values()))
        for origin, mark in marks.items():
            if mark in ended:
                origin.mark = None
                self._wakeup.set()


def _followers(handle: StoredFuture) -> list[StoredFuture]:
    found: list[StoredFuture] = []
    while len(found) < _PER_READ // 2:
        following = handle._next() if handle._next is not None else None
        if following is None or following.done() or not following._is_stored:
            break
        found.append(handle := following)
    return found
