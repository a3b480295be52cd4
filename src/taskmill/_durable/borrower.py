"""Fills the slots that waiting parents have lent, with the jobs that those parents need and no others."""

import itertools
from collections.abc import Iterator
from time import monotonic

from taskmill._core.errors import JobDeadlock
from taskmill._core.job import READY, RUNNING
from taskmill._durable.deadlocks import find_deadlock
from taskmill._durable.handle import StoredFuture
from taskmill._durable.stored_job import StoredJob
from taskmill._stores.procedures import lending
from taskmill._stores.procedures.lending import Needs
lazy from taskmill._durable.feeder import Feeder

_HANDLES_PER_SEARCH = 200
_FIRST_PAUSE = 0.005
_FIRST_GUEST_PAUSE = 0.5

Wait = tuple[StoredFuture, StoredJob]


class Borrower:
    def __init__(self, feeder: Feeder) -> None:
        self._feeder = feeder
        self._skip = 0
        self._pause = _FIRST_PAUSE
        self._last_guest = 0.0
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
        store = self._feeder.site.session.store
        window = list(itertools.islice(self._waits(), self._skip, self._skip + _HANDLES_PER_SEARCH))
        depths = {handle.id: waiter._depth + 1 for handle, waiter in window}
        self.next_search = monotonic() + self._pause
        needs = await store.read(lending.trace(list(depths)))
        self._break_deadlock(window, needs)
        if await self._fetch(needs, depths) or await self._fetch_guests(needs):
            self._skip, self._pause, self.next_search = 0, _FIRST_PAUSE, 0.0
        elif len(window) == _HANDLES_PER_SEARCH:
            self._skip += _HANDLES_PER_SEARCH
        elif self.next_search:  # or a new wait began meanwhile
            self._skip, self._pause = 0, min(2 * self._pause, store.poll_interval)

    def _waits(self) -> Iterator[Wait]:
        """The deepest go first, which keeps few parents alive."""
        lenders = self._feeder.engine.loans.lenders
        for waiter in sorted(lenders, key=lambda job: -job._depth):
            for handle in lenders[waiter]:
                if isinstance(handle, StoredFuture) and isinstance(waiter, StoredJob):
                    yield handle, waiter

    async def _fetch(self, needs: Needs, depths: dict[str, int]) -> list[StoredJob]:
        """Claim what is needed and can run here. Returns the jobs that may now use a lent slot."""
        feeder = self._feeder
        wanted = self._want(needs, depths)
        if (suspects := _with_status(needs, "suspect")) and self.room() > 0:
            await feeder.site.quarantine.admit(feeder, suspects)
            wanted += self._want(needs, depths)
        if (ready := _with_status(needs, "ready")) and (room := self.room()) > 0:
            await feeder.claim(room, ids=ready)
            wanted += self._want(needs, depths)
        return wanted

    async def _fetch_guests(self, needs: Needs) -> bool:
        """Run the children of parents elsewhere, which may fill the very slots that our own children wait for."""
        feeder = self._feeder
        engine, site = feeder.engine, feeder.site
        if len(engine.running) > len(engine.loans.lenders) or not _with_status(needs, "ready", "suspect"):
            return False
        # Guests may turn out to be parents that wait too, so each further round of them comes twice as late.
        rounds = sum(job._is_guest for job in feeder.jobs.values()) // engine.concurrency
        if rounds and monotonic() < self._last_guest + _FIRST_GUEST_PAUSE * 2**rounds:
            return False
        theirs = await site.session.store.read(lending.trace_elsewhere(site.owner, feeder.queue))
        guests = await self._fetch(theirs, {})
        for job in guests:
            job._is_guest, self._last_guest = True, monotonic()
        return bool(guests)

    def _want(self, needs: Needs, depths: dict[str, int]) -> list[StoredJob]:
        feeder = self._feeder
        feeder.engine.threads.recall()
        jobs = [job for id in needs.statuses if (job := feeder.jobs.get(id)) is not None and not job._depth]
        for job in jobs:
            feeder.engine.loans.want(job, depths.get(needs.origins[job.id], 1))
        return jobs

    def _break_deadlock(self, window: list[Wait], needs: Needs) -> None:
        waits = list(window)
        for other in self._feeder.site.feeders.values():
            if other is not self._feeder:
                waits += itertools.islice(other.borrower._waits(), _HANDLES_PER_SEARCH)
        # Some may have ended while the store was being read.
        current = {(waiter.id, each.id): (each, waiter) for each, waiter in waits if waiter in (each._waiters or ())}
        needs_all = {id: list(parents) for id, parents in needs.dependencies.items()}
        for waiter_id, awaited_id in current:
            needs_all.setdefault(waiter_id, []).append(awaited_id)
        ring = [
            current[step] for step in itertools.pairwise(find_deadlock(needs_all, needs.holders)) if step in current
        ]
        if ring:
            handle, waiter = max(ring, key=lambda wait: wait[1]._started)
            message = f"{waiter._name} waits for job {handle.id}, which cannot finish before it does"
            handle._fail(JobDeadlock(f"{message}: it is that job, waits for it, or is behind it by key or group"))


def _with_status(needs: Needs, *statuses: str) -> list[str]:
    return [id for id, status in needs.statuses.items() if status in statuses]
