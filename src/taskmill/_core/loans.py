"""Lets jobs wait for jobs without deadlock, and without starting every parent.

A job that waits for another of its queue is a lender, and no longer counts as active. Its slot does not go back
to the pool: only a job that someone waits for may use it, deepest wait first. So two bounds hold whenever a
job starts:

- running jobs, less lenders, are fewer than the slots;
- for a job that nobody waits for, so are running jobs less borrowers.
"""

from collections.abc import Collection
from typing import Any

from taskmill._core.backlog import Backlog
from taskmill._core.errors import JobDeadlock
from taskmill._core.future import TaskFuture
from taskmill._core.groups import Group
from taskmill._core.info import Status
from taskmill._core.job import HELD, READY, RUNNING, Job
from taskmill._core.standoffs import Standoffs, awaited_by, is_waiting
lazy from taskmill._core.engine import Engine
lazy from taskmill._core.keys import SharedHandle

_DEEPEST_SEARCH = 100


class Loans:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.lenders: dict[Job, dict[TaskFuture[Any], Job | None]] = {}
        """For each waiting job, the handles that it waits for and their jobs."""
        self.borrowers: set[Job] = set()
        self.wanted = Backlog(engine.backlog.order, default_rank=(0, 0))
        self.standoffs = Standoffs(engine)

    def lend(self, waiter: object, handle: Job | SharedHandle, job: Job) -> None:
        """`waiter` begins to wait for `job`, through `handle`."""
        engine = self._engine
        if not isinstance(waiter, Job) or waiter._loop is not engine.loop:
            return
        engine.threads.recall()
        if waiter._phase != RUNNING or handle.done():
            return
        if job._phase != READY and _never_ends(job, {waiter}, set()):
            handle._give_up(
                Status.FAILED,
                JobDeadlock(
                    f"{waiter._name} waits for a job of {job._name} that cannot finish before it does: "
                    "that job is itself, waits for it, or stands behind it by key or group"
                ),
            )
        elif waiter._engine is engine:
            self.record_wait(waiter, handle, job)
            self.want(job, waiter._depth + 1)
        else:
            job._plain = False
            handle._note_waiter(waiter)
            waiter._engine.loans.standoffs.begin_wait(waiter, handle, job)

    def record_wait(self, waiter: Job, handle: TaskFuture[Any], job: Job | None) -> None:
        handle._note_waiter(waiter)
        self.count_as_lender(waiter, handle, job)

    def count_as_lender(self, waiter: Job, handle: TaskFuture[Any], job: Job | None) -> None:
        waiter._plain = False
        self.lenders.setdefault(waiter, {})[handle] = job
        self._engine.gate()

    def take_back(self, waiter: Job, handle: TaskFuture[Any]) -> None:
        if waiter in (handle._waiters or ()):
            return
        if self.standoffs.waits:
            self.standoffs.end_wait(waiter, handle)
        if (awaited := self.lenders.get(waiter)) is not None:
            awaited.pop(handle, None)
            if not awaited:
                del self.lenders[waiter]

    def want(self, job: Job, depth: int) -> None:
        """Let `job`, and whatever it stands behind, use lent slots."""
        if job._depth or job._engine is not self._engine:
            return
        job._depth = depth
        job._plain = False
        if job._phase == RUNNING:
            self.borrowers.add(job)
            self._engine.gate()
            return
        if job._ahead is not None:
            self.want(job._ahead, depth)
        if job._group is not None:
            self.want_group(job._group, depth, last=job)
        if job._phase == READY:
            self.push(job)

    def want_group(self, group: Group, depth: int, last: Job | None = None) -> None:
        if not group.depth:
            group.depth = depth
            for holder in list(group.holders):
                if holder is last and last._phase == READY:
                    self.push(last)  # in its turn, so that the group still starts in order
                self.want(holder, depth)

    def push(self, job: Job) -> None:
        # A group's members share one depth, so that they still start in order.
        depth = job._depth if job._group is None else job._group.depth or job._depth
        self.wanted.push_ranked(job, (-depth, -job._priority))
        self._engine.gate()

    def run_uncounted(self, job: Job) -> None:
        """Account for a job that runs in its submitter's place, outside the slots."""
        job._plain = False
        self.borrowers.add(job)
        self.lenders[job] = {job: None}
        self._engine.gate()

    def attempt_ended(self, job: Job) -> None:
        self.borrowers.discard(job)
        for handle in self.lenders.pop(job, ()):
            if handle._waiters:
                handle._waiters[:] = [waiter for waiter in handle._waiters if waiter is not job]

    def is_lending(self, job: Job) -> bool:
        """Whether a running job only waits for others."""
        return job in self.lenders and job not in self.lenders[job]

    def next_job(self) -> Job | None:
        """The job to start now, if one may start."""
        engine = self._engine
        running = len(engine.running)
        if running - len(self.lenders) >= engine.slots:
            return None
        if self.lenders and running - len(self.borrowers) < engine.slots:
            job = engine.backlog.pop_ready()
            if job is not None and not job._depth:
                return job
            # It was a wanted job's turn. Giving the turn to the deepest keeps few parents alive.
        job = self.wanted.pop_ready()
        if job is not None:
            engine.backlog.note_stale(engine.ready)
            return job
        if self.lenders:
            return None
        engine.gated = engine.rate is not None or bool(self.borrowers)
        return engine.backlog.pop_ready()


def _never_ends(job: Job | None, path: set[Job], cleared: set[Job]) -> bool:
    """Whether `job` cannot finish before some job on `path` does."""
    if job in path:
        return True
    if job is None or job in cleared or job._outcome is not None or len(path) > _DEEPEST_SEARCH:
        return False
    path.add(job)
    if job._phase == RUNNING:
        stuck = any(_never_ends(other, path, cleared) for other in awaited_by(job) if isinstance(other, Job))
    elif _never_ends(job._ahead, path, cleared):
        stuck = True
    elif holders := _holders_in_the_way(job):
        stuck = all(holder in path or is_waiting(holder) for holder in holders) and all(
            _never_ends(holder, path, cleared) for holder in holders
        )
    else:
        stuck = False
    path.remove(job)
    if not stuck:
        cleared.add(job)
    return stuck


def _holders_in_the_way(job: Job) -> Collection[Job]:
    """The jobs that fill the group which `job` waits for, or will wait for after its delay."""
    group = None if job._phase != HELD or job._group_name is None else job._engine.groups.get(job._group_name)
    if group is None or job in group.holders:
        return ()
    return group.holders if job in group.line or len(group.holders) >= job._group_limit else ()
