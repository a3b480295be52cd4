"""One run of a worker, from its first claim to its last verdict."""

import asyncio
import contextlib
import logging
from collections.abc import Callable
from time import monotonic

import anyio

from taskmill._core.queue import TaskQueue
from taskmill._durable import chores
from taskmill._durable.feeder import Feeder
from taskmill._durable.heartbeat import Heartbeat
from taskmill._durable.recorder import Recorder
from taskmill._durable.site import Site
from taskmill._durable.wakeup import start_service, stop_services
from taskmill._stores.errors import StoreError
from taskmill._stores.procedures import leases
from taskmill._stores.procedures.claiming import Settings
from taskmill._stores.procedures.leases import News
from taskmill._stores.store import new_store, persist

log = logging.getLogger("taskmill.worker")

_UNWIND_SECONDS = 2.0
_WRITE_SECONDS = 10.0


class Shift:
    def __init__(self, site: Site, lease: float, on_news: Callable[[News], None]) -> None:
        self.site = site
        self.feeders = site.feeders
        self.hurry = False
        """Set to end the grace period early."""
        self._tell_worker = on_news
        self._recorder = Recorder(site, self._verdicts_written)
        self._heartbeat = Heartbeat(site, lease, self._slots, self._apply, self._drop_lost_jobs)
        self._feeding: list[asyncio.Task[None]] = []
        self._chores: list[asyncio.Task[None]] = []
        self._recording: asyncio.Task[None] | None = None
        self._life: asyncio.Task[None] | None = None
        self._ending = asyncio.Event()
        self._grace = 0.0

    async def begin(self, pools: dict[str, TaskQueue], retention: float) -> None:
        site = self.site
        await chores.declare_schedules(site)
        self.feeders.update({name: Feeder(site, self._recorder, name, pool) for name, pool in pools.items()})
        site.quarantine.unchecked.update(pools)
        await site.session.write(self._heartbeat.registration())
        self._heartbeat.start()
        self._recording = start_service(self._recorder.run(), "recorder")
        self._feeding = [start_service(feeder.run(), "feeder") for feeder in self.feeders.values()]
        self._chores = [
            start_service(chores.move_jobs_along(site), "chores"),
            start_service(chores.keep_store_small(site, retention), "pruning"),
            start_service(chores.free_stalled_locks(site), "stalls"),
        ]
        self._life = start_service(self._live(), "shift")

    def serve(self, name: str, pool: TaskQueue) -> None:
        if not self._ending.is_set():
            self.feeders[name] = Feeder(self.site, self._recorder, name, pool)
            self._feeding.append(start_service(self.feeders[name].run(), "feeder"))

    @property
    def is_ending(self) -> bool:
        return self._ending.is_set()

    @property
    def open_queues(self) -> list[str]:
        """A `TaskQueue` of the user's own may have been closed under the worker."""
        return [name for name, feeder in self.feeders.items() if not feeder.pool._backend.closing().is_set()]

    @property
    def is_idle(self) -> bool:
        return not self._recorder.unwritten and not self._holds_jobs()

    async def end(self, grace: float) -> None:
        """Cancelling this ends the grace period, but the jobs still go back to the store."""
        assert self._life is not None
        self._grace = grace
        self._stop_claiming()
        try:
            await asyncio.shield(self._life)
        finally:
            self.hurry = True
            with anyio.CancelScope(shield=True):
                await asyncio.wait([self._life])

    async def _live(self) -> None:
        try:
            await self._ending.wait()
            await stop_services(*self._chores)
            await _until(lambda: self.hurry or not self._holds_jobs(), self._grace)
            await self._put_jobs_back()
        except asyncio.CancelledError:
            # The loop is ending. It has cancelled the other services too, and with them closed the store.
            self._stop_claiming()
            await stop_services(self._recording, *self._feeding)
            store = self._recorder.store = new_store(self._recorder.store.location)
            self._recording = start_service(self._recorder.run(), "recorder")
            try:
                await self._put_jobs_back()
            finally:
                await store.close()

    def _stop_claiming(self) -> None:
        self._ending.set()
        for feeder in self.feeders.values():
            feeder.stopping = True
            feeder.give_back(feeder.jobs.values())
            feeder.wakeup.set()

    async def _put_jobs_back(self) -> None:
        feeders, store = self.feeders.values(), self._recorder.store
        try:
            for feeder in feeders:
                feeder.interrupt("the worker is stopping")
            await _until(lambda: not self._holds_jobs(), _UNWIND_SECONDS)
            for feeder in feeders:
                for job in list(feeder.jobs.values()):
                    feeder.hand_in(job)
            await _until(lambda: self.is_idle and all(task.done() for task in self._feeding), _WRITE_SECONDS)
        finally:
            try:
                await stop_services(self._recording, *self._feeding, *self._chores)
            finally:
                await self._heartbeat.stop()
        if self._recorder.unwritten:
            log.warning("%d outcomes could not be written; those jobs will run again", len(self._recorder.unwritten))
        with contextlib.suppress(StoreError, TimeoutError):  # then the lease runs out instead
            async with asyncio.timeout(_UNWIND_SECONDS):
                await persist(lambda: store.write(leases.retire(self.site.owner)), _UNWIND_SECONDS)
            store.hint("work")

    def _holds_jobs(self) -> bool:
        return any(feeder.jobs for feeder in self.feeders.values())

    def _slots(self) -> dict[str, int]:
        return {name: feeder.pool.concurrency for name, feeder in self.feeders.copy().items()}

    def _verdicts_written(self) -> None:
        for feeder in self.feeders.values():
            feeder.verdicts_written()

    def _apply(self, news: News) -> None:
        if not self._ending.is_set():
            self._tell_worker(news)
        for name, feeder in self.feeders.items():
            feeder.apply(news.settings.get(name, Settings()))
            for id in news.aborts:
                feeder.abort(id)

    def _drop_lost_jobs(self) -> None:
        for feeder in self.feeders.values():
            feeder.interrupt("the worker lost its lease")


async def _until(condition: Callable[[], bool], seconds: float) -> None:
    deadline = monotonic() + seconds
    while not condition() and monotonic() < deadline:
        await asyncio.sleep(0.005)
