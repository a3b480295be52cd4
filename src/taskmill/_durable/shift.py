"""One run of a worker, from its first claim to its last verdict."""

import asyncio
import contextlib
import logging
from collections.abc import Callable
from time import monotonic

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

log = logging.getLogger("taskmill.worker")

_UNWIND_SECONDS = 2.0
_WRITE_SECONDS = 10.0


class Shift:
    def __init__(self, site: Site, lease: float, on_news: Callable[[News], None]) -> None:
        self.site = site
        self.feeders: dict[str, Feeder] = {}
        self.hurry = False
        """Set to end the grace period early."""
        self._tell_worker = on_news
        self._recorder = Recorder(site, self._verdicts_written)
        self._heartbeat = Heartbeat(site, lease, self._slots, self._apply, self._drop_lost_jobs)
        self._feeding: list[asyncio.Task[None]] = []
        self._chores: list[asyncio.Task[None]] = []
        self._recording: asyncio.Task[None] | None = None
        self._is_ending = False

    async def begin(self, pools: dict[str, TaskQueue], retention: float) -> None:
        site = self.site
        await chores.declare_schedules(site)
        self.feeders = {name: Feeder(site, self._recorder, name, pool) for name, pool in pools.items()}
        await site.session.write(self._heartbeat.registration())
        self._heartbeat.start()
        self._recording = start_service(self._recorder.run(), "recorder")
        self._feeding = [start_service(feeder.run(), "feeder") for feeder in self.feeders.values()]
        self._chores = [
            start_service(chores.move_jobs_along(site), "chores"),
            start_service(chores.keep_store_small(site, retention), "pruning"),
        ]

    def serve(self, name: str, pool: TaskQueue) -> None:
        if not self._is_ending:
            self.feeders[name] = Feeder(self.site, self._recorder, name, pool)
            self._feeding.append(start_service(self.feeders[name].run(), "feeder"))

    @property
    def is_idle(self) -> bool:
        return not self._recorder.unwritten and not any(feeder.jobs for feeder in self.feeders.values())

    async def end(self, grace: float) -> None:
        self._is_ending = True
        feeders = self.feeders.values()
        for feeder in feeders:
            feeder.stopping = True
            feeder.give_back(feeder.jobs.values())
            feeder.wakeup.set()
        if self._recording is not None and self._recording.done():  # the ending loop has cancelled it
            self._recording = start_service(self._recorder.run(), "recorder")
        try:
            await stop_services(*self._chores)
            await _until(lambda: self.hurry or not any(feeder.jobs for feeder in feeders), grace)
            for feeder in feeders:
                feeder.interrupt("the worker is stopping")
            await _until(lambda: not any(feeder.jobs for feeder in feeders), _UNWIND_SECONDS)
            for feeder in feeders:
                for job in list(feeder.jobs.values()):
                    feeder.hand_in(job)
            await _until(lambda: self.is_idle and all(task.done() for task in self._feeding), _WRITE_SECONDS)
        finally:
            await stop_services(self._recording, *self._feeding, *self._chores)
            await self._heartbeat.stop()
        if self._recorder.unwritten:
            log.warning("%d outcomes could not be written; those jobs will run again", len(self._recorder.unwritten))
        with contextlib.suppress(StoreError, TimeoutError):  # then the lease runs out instead
            async with asyncio.timeout(_UNWIND_SECONDS):
                await self.site.session.write(lambda: leases.retire(self.site.owner), "work")

    def _slots(self) -> dict[str, int]:
        return {name: feeder.pool.concurrency for name, feeder in self.feeders.copy().items()}

    def _verdicts_written(self) -> None:
        for feeder in self.feeders.values():
            feeder.verdicts_written()

    def _apply(self, news: News) -> None:
        if not self._is_ending:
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
