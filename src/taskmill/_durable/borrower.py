"""Fills the slots that waiting parents have lent, with the jobs that those parents need and no others."""

from __future__ import annotations

import itertools
from time import monotonic
from typing import TYPE_CHECKING

from taskmill._core.errors import JobDeadlock
from taskmill._core.job import READY, RUNNING
from taskmill._durable.handle import StoredFuture
from taskmill._durable.stored_job import StoredJob
from taskmill._stores.procedures import lending

if TYPE_CHECKING:
    from taskmill._durable.feeder import Feeder

_HANDLES_PER_SEARCH = 200
_FIRST_PAUSE = 0.005


class Borrower:
    def __init__(self, feeder: Feeder) -> None:
        self._feeder = feeder
        self._skip = 0
        self._pause = _FIRST_PAUSE
        self.next_search = 0.0

    def lend(self, waiter: StoredJob, handle: StoredFuture) -> None:
        feeder = self._feeder
        if handle.get_loop() is not feeder.engine.loop or waiter._phase != RUNNING:
            return
        feeder.engine.threads.recall()
        feeder.engine.loans.record_wait(waiter, handle, None)
        self._skip, self._pause, self.next_search = 0, _FIRST_PAUSE, 0.0
        feeder.wakeup.set()

    def room(self) -> int:
        engine = self._feeder.engine
        if not engine.loans.lenders:
            return 0
        free = engine.slots - len(engine.running) + len(engine.loans.lenders)
        if free > 0 and engine.ready:
            free -= sum(job._depth > 0 and job._phase == READY for job in self._feeder.jobs.values())
        return free

    async def fill(self) -> None:
        """The deepest waits go first, which keeps few parents alive."""
        feeder = self._feeder
        lenders = feeder.engine.loans.lenders
        waits = (
            (handle, waiter)
            for waiter in sorted(lenders, key=lambda job: -job._depth)
            for handle in lenders[waiter]
            if isinstance(handle, StoredFuture) and isinstance(waiter, StoredJob)
        )
        window = list(itertools.islice(waits, self._skip, self._skip + _HANDLES_PER_SEARCH))
        by_id = {handle.id: (handle, waiter) for handle, waiter in window}
        self.next_search = monotonic() + self._pause
        needed = await feeder.site.session.store.read(lending.trace(list(by_id)))
        for job in needed:
            handle, waiter = by_id[job.awaited]
            if job.certain and _is_waiting_line(job.id, waiter):
                message = f"{waiter._name} waits for job {handle.id}, which by key, group or dependency waits for it"
                handle._fail(JobDeadlock(message))
        found = self._want(needed, by_id)
        ready = [job.id for job in needed if job.status in ("ready", "suspect")]
        if ready and (room := self.room()) > 0:
            await feeder.claim(room, ids=ready, suspect=True)
            found |= self._want(needed, by_id)
        if found:
            self._skip, self._pause, self.next_search = 0, _FIRST_PAUSE, 0.0
        elif len(window) == _HANDLES_PER_SEARCH:
            self._skip += _HANDLES_PER_SEARCH
        elif self.next_search:  # or a new wait began meanwhile
            self._skip, self._pause = 0, min(2 * self._pause, feeder.site.session.store.poll_interval)

    def _want(self, needed: list[lending.Needed], by_id: dict[str, tuple[StoredFuture, StoredJob]]) -> bool:
        found = False
        for id, _, awaited, certain in needed:
            job, waiter = self._feeder.jobs.get(id), by_id[awaited][1]
            if job is not None and not job._depth and not _is_waiting_line(id, waiter):
                job._lender = waiter if certain else None
                self._feeder.engine.threads.recall()
                self._feeder.engine.loans.want(job, waiter._depth + 1)
                found = True
        return found


def _is_waiting_line(id: str, waiter: StoredJob | None) -> bool:
    """Whether `id` is the waiter, or a job that waits for the waiter."""
    while waiter is not None and waiter._phase == RUNNING and waiter in waiter._engine.loans.lenders:
        if waiter.id == id:
            return True
        waiter = waiter._lender
    return False
