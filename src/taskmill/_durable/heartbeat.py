"""Renews a worker's lease, on a thread with its own loop and connection, so that a blocked loop loses no job."""

import asyncio
import contextlib
import logging
import os
import socket
import threading
from collections.abc import Callable
from time import monotonic

from taskmill._durable.site import Site, progress_row
from taskmill._durable.values import to_json
from taskmill._stores.procedures import finishing, leases
from taskmill._stores.procedures.leases import News
from taskmill._stores.sql import Procedure
from taskmill._stores.store import Store, new_store

log = logging.getLogger("taskmill.worker")

_LONGEST_BEAT = 0.5
_RETRY_SECONDS = 0.1


class Heartbeat:
    def __init__(
        self,
        site: Site,
        lease: float,
        slots: Callable[[], dict[str, int]],
        on_news: Callable[[News], None],
        on_lost: Callable[[], None],
    ) -> None:
        self._site = site
        self._lease = lease
        self._slots = slots
        self._on_news = on_news
        self._on_lost = on_lost
        self._worker_loop = asyncio.get_running_loop()
        self._lapsed_since: dict[tuple[str, float], float] = {}
        self._had_trouble = False
        self._judge_from = 0.0
        self._is_registered = True
        self._stopping = threading.Event()
        self._interrupt: Callable[[], object] = lambda: None
        self._thread = threading.Thread(target=self._serve, name="taskmill-heartbeat", daemon=True)

    def registration(self) -> Callable[[], Procedure[None]]:
        """Choose a new id, and return the procedure that enters it in the store."""
        host, pid = socket.gethostname()[:100], os.getpid()
        id = self._new_id = f"{host}-{pid}-{os.urandom(4).hex()}"
        tasks = to_json(sorted(self._site.tasks)).decode()
        return lambda: leases.register(id, host, pid, tasks, to_json(self._slots()).decode(), self._lease)

    def start(self) -> None:
        self._site.owner = self._new_id
        self._thread.start()

    async def stop(self) -> None:
        self._stopping.set()
        with contextlib.suppress(RuntimeError):  # its loop has closed already
            self._interrupt()
        while self._thread.is_alive():
            await asyncio.sleep(0.001)

    def _serve(self) -> None:
        with contextlib.suppress(asyncio.CancelledError):
            asyncio.run(self._beat_until_stopped())

    async def _beat_until_stopped(self) -> None:
        loop, task = asyncio.get_running_loop(), asyncio.current_task()
        assert task is not None
        self._interrupt = lambda: loop.call_soon_threadsafe(task.cancel)
        store = new_store(self._site.session.store.location, timeout=min(max(self._lease / 4, 1.0), 10.0))
        try:
            while not self._stopping.is_set() and not self._worker_loop.is_closed():
                try:
                    await self._beat(store)
                except Exception as error:
                    self._site.complain(error)
                    self._had_trouble = True
                    self._lapsed_since.clear()
                    await asyncio.sleep(_RETRY_SECONDS)
                else:
                    await asyncio.sleep(min(self._lease / 5, _LONGEST_BEAT))
        finally:
            self._interrupt = lambda: None
            await asyncio.shield(store.close())

    async def _beat(self, store: Store) -> None:
        site = self._site
        if not self._is_registered:
            await store.write(self.registration()())
            site.owner, self._is_registered = self._new_id, True
        # Not one transaction: if this process froze inside one, its row would stay locked against recovery.
        news = await store.write(leases.renew(site.owner, to_json(self._slots()).decode()), atomic=False)
        if news is None:
            log.warning("worker %s lost its lease, so it stops the jobs that it held", site.owner)
            site.owner, self._is_registered = "", False
            self._worker_loop.call_soon_threadsafe(self._on_lost)
            return await self._beat(store)
        self._worker_loop.call_soon_threadsafe(self._on_news, news)
        reported = dict.fromkeys(site.unsaved_progress.popitem()[0] for _ in range(len(site.unsaved_progress)))
        if rows := {job.id: progress_row(job) for job in reported}:
            await store.write(finishing.report_progress([rows[id] for id in sorted(rows)]), atomic=False)
        dead = self._confirm_dead(news.lapsed)
        if (dead or news.needs_recovery) and (recovered := await store.write(leases.recover(dead))):
            log.warning("took back %d jobs from workers that lost their lease", recovered)
            for topic in ("work", "chores", "done"):
                self._worker_loop.call_soon_threadsafe(site.session.store.hint, topic)

    def _confirm_dead(self, lapsed: list[tuple[str, float]]) -> list[tuple[str, float]]:
        """A lease also runs out while the store is down or locked, so its worker gets a moment to renew it."""
        now = monotonic()
        if self._had_trouble:  # the others may have had it too, and be waiting for a connection to time out
            self._had_trouble, self._judge_from = False, now + max(self._lease / 2, 1.0)
        if now < self._judge_from:
            return []
        self._lapsed_since = {worker: self._lapsed_since.get(worker, now) for worker in lapsed}
        moment = min(max(self._lease / 4, 0.5), 2.0)
        return [worker for worker, since in self._lapsed_since.items() if now - since >= moment]
