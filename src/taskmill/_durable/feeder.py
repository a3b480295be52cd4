"""Keeps one pool supplied with the jobs of one stored queue."""

import asyncio
from collections.abc import Iterable
from time import monotonic
from typing import Any

from taskmill._core.errors import JobInterrupted
from taskmill._core.info import Status
from taskmill._core.job import OVER, READY
from taskmill._core.queue import TaskQueue
from taskmill._durable.appetite import SHORT_SECONDS, Appetite
from taskmill._durable.borrower import Borrower
from taskmill._durable.launcher import Launcher
from taskmill._durable.recorder import Entry, Recorder
from taskmill._durable.site import Site, progress_row
from taskmill._durable.stored_job import StoredJob
from taskmill._durable.wakeup import Wakeup
from taskmill._stores.procedures import claiming
from taskmill._stores.procedures.claiming import Claim, Settings
from taskmill._stores.procedures.finishing import Verdict

_HOARD_SECONDS = 0.25
"""A claimed job that has not started by then goes back, for another worker to run."""
_RECONCILE_SECONDS = 5.0
_MOST_UNWRITTEN = 5000
_CURSOR_SECONDS = 0.1
_CURSOR_AFTER_JOBS = 100
_CONTENDED_PAUSE = 0.02
_OTHERS_TURN_SECONDS = 0.006
_NO_LIMIT = 1 << 30
_TURNS_TO_RUN = 2
"""Tiny jobs end within this many turns of the loop, and their places can then go into one claim."""


class Feeder:
    def __init__(self, site: Site, recorder: Recorder, queue: str, pool: TaskQueue) -> None:
        self.site = site
        self.recorder = recorder
        self.queue = queue
        self.pool = pool
        self.engine = pool._backend.engine
        self.jobs: dict[str, StoredJob] = {}
        """Claimed, and not yet handed to the recorder."""
        self.settings = Settings()
        self.wakeup = Wakeup()
        self.borrower = Borrower(self)
        self.stopping = False
        self._tasks = sorted(site.tasks)
        self._launcher = Launcher(self)
        self._appetite = Appetite()
        self._flowing = False
        """Whether the last claim got all that it asked for, so that there is probably more."""
        self._claims_carry_verdicts = False
        """Under a limit or a rate, claims are small and many, so each shares its commit with the jobs that ended."""
        self._hinted = False
        self._wants_room = False
        self._next_look = self._next_hoard_check = self._rate_allows_at = 0.0
        self._next_reconcile = monotonic() + _RECONCILE_SECONDS
        self._cursor: tuple[int, float] | None = None
        self._cursor_expires = 0.0
        self._closing = pool._backend.lifetime.closing

    async def run(self) -> None:
        store = self.site.session.store
        store.listen("work", self._hint)
        self.engine.after_pump.append(self.notice_room)
        try:
            while not self.stopping:
                try:
                    pause = await self._step()
                except Exception as error:
                    self.site.complain(error)
                    self._flowing, self._next_reconcile = False, 0.0
                    await asyncio.sleep(0.1)
                    continue
                self._note_checked()
                if pause > 0:
                    await self.wakeup.wait(pause)
        finally:
            store.stop_listening(self._hint)
            self.engine.after_pump.remove(self.notice_room)

    def _note_checked(self) -> None:
        unchecked = self.site.quarantine.unchecked
        if self.queue in unchecked:
            unchecked.remove(self.queue)
            for feeder in self.site.feeders.values():
                feeder._hint()

    def _hint(self) -> None:
        self._hinted = True
        if not self._wants_room:
            self.wakeup.set()

    def notice_room(self) -> None:
        if (self._wants_room and self._room()) or (self.engine.loans.lenders and not self.borrower.next_search):
            self.wakeup.set()

    def verdicts_written(self) -> None:
        if self.site.quarantine.suspects:
            self._hint()
        if self.settings.limit:
            self.site.session.store.hint("work")
        self.notice_room()

    def apply(self, settings: Settings) -> None:
        if settings != self.settings:
            self.settings, self._rate_allows_at, self._cursor = settings, 0.0, None
            if settings.paused or settings.rate_starts or settings.limit:
                self.give_back(self.jobs.values())
            self._hint()
            self.notice_room()

    async def _step(self) -> float:
        """Claim if there is room and work. Returns the most seconds until the next step."""
        store, quarantine = self.site.session.store, self.site.quarantine
        now = monotonic()
        if now >= self._next_reconcile:
            await self._reconcile()
        if self.engine.ready and now >= self._next_hoard_check:
            self._next_hoard_check = now + _HOARD_SECONDS / 2
            self.give_back(job for job in self.jobs.values() if job._submitted < now - _HOARD_SECONDS)
        pause = _HOARD_SECONDS / 2 if self.engine.ready else store.poll_interval
        if self.borrower.room() > 0:
            if now >= self.borrower.next_search:
                await self.borrower.fill()
            pause = min(pause, self.borrower.next_search - monotonic())
        room = self._room()
        self._wants_room = not room
        if not room:
            return pause
        if now < self._rate_allows_at:
            return min(pause, self._rate_allows_at - now)
        if not self._flowing or now >= self._next_look:
            if not self._hinted and now < self._next_look:
                return min(pause, self._next_look - now)
            self._hinted, self._next_look = False, now + store.poll_interval
            if self._claims_carry_verdicts and self.settings.limit:
                # Or this worker's places would never be free, and one with other tasks would starve.
                self._claims_carry_verdicts = False
                self.recorder.hurry()
                await asyncio.sleep(_OTHERS_TURN_SECONDS)
            outlook = await store.read(claiming.look(self.queue, self._tasks))
            self.apply(outlook.settings)
            if outlook.has_suspect and not self.settings.paused and await quarantine.admit(self):
                self._hinted = True
                return 0
            self._flowing = outlook.has_ready and not self.settings.paused
            if not self._flowing:
                return pause
        if quarantine.bars_other_jobs():
            return min(pause, _HOARD_SECONDS / 2)
        await self._claim_next(min(room, self._appetite.bite))
        if self._claims_carry_verdicts:
            for _ in range(_TURNS_TO_RUN):
                await asyncio.sleep(0)
        return 0

    def _room(self) -> int:
        """How many jobs to claim now. While plenty are waiting here that is none, so that claims stay large."""
        engine = self.engine
        loans = engine.loans
        if engine.slots <= 0 or len(self.recorder.unwritten) > _MOST_UNWRITTEN or self._closing.is_set():
            return 0
        self._appetite.update()
        may_hoard = not (self.settings.rate_starts or engine.rate) and 2 * len(loans.lenders) < engine.slots
        ahead = self._appetite.ahead if may_hoard else 0
        free = engine.slots - len(engine.running) + min(len(loans.lenders), len(loans.borrowers))
        if engine.rate is not None:
            free = min(free, engine.rate.available(monotonic()))
        room = free + ahead - engine.ready
        if room <= 0 or 2 * room < ahead:
            return 0
        limit = self.settings.limit
        return max(min(room, limit - len(self.jobs)), 0) if limit else room

    async def _claim_next(self, most: int) -> None:
        now = monotonic()
        cursor = self._cursor if now < self._cursor_expires else None
        if cursor is None:
            self._cursor_expires = now + _CURSOR_SECONDS
        rows = await (self.claim(most) if cursor is None else self.claim(most, after=cursor))
        self._appetite.claimed(most, len(rows), sum([len(row[5]) for row in rows]))
        self._flowing = len(rows) == most or cursor is not None
        self._claims_carry_verdicts = self._flowing and not self.settings.is_plain
        self._cursor = rows[-1][:2] if len(rows) == most >= _CURSOR_AFTER_JOBS else None
        if not self._flowing and not (self.settings.limit or self.settings.rate_starts):
            # Another worker may have been taking the same rows, with more behind them.
            self._next_look = min(self._next_look, monotonic() + _CONTENDED_PAUSE)
        elif not self._flowing and rows:
            self._hinted = True

    async def claim(self, most: int, **choice: Any) -> list[Any]:
        store, owner = self.site.session.store, self.site.owner
        lent = len(self.engine.loans.lenders) if choice.get("ids") else 0
        if lent and self.settings.limit and self._only_waits():
            # Other workers' waiting parents look busy from here, and could use up the limit between them.
            # They count this worker's jobs in the same way, so one place is always left for it.
            most, lent = 1, _NO_LIMIT
        claim = Claim(owner, self.queue, self._tasks, most, lent=lent, **choice)
        if self.settings.is_plain:
            rows = await store.write(claiming.claim_plain(claim), atomic=False)
        else:
            write = self.recorder.write_before if self._claims_carry_verdicts else store.write
            rows, self.settings, wait = await write(claiming.claim_checked(claim))
            if wait is not None:
                self._rate_allows_at, self._hinted = monotonic() + wait, True
        if self.stopping or owner != self.site.owner or self.engine.keeper is None:
            for row in rows:
                self.recorder.add_verdict(Verdict(row[2], row[3], "unstarted"))
            return []
        self._launcher.launch(rows)
        return list(rows)

    def _only_waits(self) -> bool:
        return bool(self.jobs) and all(job in self.engine.loans.lenders for job in self.jobs.values())

    async def _reconcile(self) -> None:
        """Give back what a claim took whose answer never arrived."""
        known = {(id, job._claim.token) for id, job in self.jobs.items()} | self.recorder.unwritten.items()
        for id, token in await self.site.session.store.read(claiming.owned(self.site.owner, self.queue)):
            if (id, token) not in known:
                self.recorder.add_verdict(Verdict(id, token, "unstarted"))
        self._next_reconcile = monotonic() + _RECONCILE_SECONDS

    def hand_in(self, job: StoredJob) -> None:
        """Pass a job's verdict to the recorder, once."""
        claim, verdict = job._claim, job._verdict
        if verdict is None or self.jobs.get(claim.id) is not job:
            return
        del self.jobs[claim.id]
        if was_short := job._finished - job._started < SHORT_SECONDS:
            self._appetite.short_jobs += 1
        progress = None if job._progress is None else progress_row(job)
        is_simple = verdict[2] == "completed" and claim.job_key is None and not job._completes_itself
        entry = tuple.__new__(Entry, (verdict, claim.group_name, is_simple, progress))
        self.recorder.add(entry, self._claims_carry_verdicts and is_simple and was_short)

    def give_back(self, jobs: Iterable[StoredJob]) -> None:
        """Return those of the jobs that have not started."""
        jobs = list(jobs)
        if jobs:
            self.engine.threads.recall()
        for job in jobs:
            if job._phase == READY and (self.stopping or not job._depth or self.settings.paused):
                self.engine.outcomes.withdraw(job)
                job._phase = OVER
                del self.jobs[job.id]
                self.recorder.add_verdict(Verdict(job.id, job._claim.token, "unstarted"))
                self._appetite.overate()
                self._cursor = None

    def interrupt(self, reason: str) -> None:
        self.give_back(self.jobs.values())
        for job in list(self.jobs.values()):
            self.engine.outcomes.stop(job, Status.INTERRUPTED, JobInterrupted(reason))

    def abort(self, id: str) -> None:
        if (job := self.jobs.get(id)) is not None and not job._abort_requested:
            job._abort_requested = True
            job.cancel()
