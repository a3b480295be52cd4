"""Ends standoffs between queues whose jobs wait for each other.

A job that waits for another queue keeps its slot, which is what holds an earlier stage back for a later one. But
if its own queue is full of such jobs, and all that they wait for leads back to it, nothing would ever move. Only
then do they lend their slots, and the queue lets in the jobs that wait for room.
"""

import asyncio
from collections.abc import Iterable, Iterator
from time import monotonic
from typing import Any

from taskmill._core.future import TaskFuture
from taskmill._core.job import HELD, OVER, RUNNING, Job
from taskmill._core.timers import Alarm
lazy from taskmill._core.engine import Engine
lazy from taskmill._core.room import Room

_RECHECK_SECONDS = 0.1
"""A standoff can also begin with something that only a third queue sees."""


class Standoffs:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.waits: dict[Job, dict[asyncio.Future[Any], Job | Room]] = {}
        """For each of this queue's jobs, what it waits for in other queues: a job, or room for one."""
        self.alarm = Alarm(self._check)

    def begin_wait(self, waiter: Job, future: asyncio.Future[Any], awaited: Job | Room) -> None:
        self.waits.setdefault(waiter, {})[future] = awaited
        self.check_soon()
        awaited._engine.loans.standoffs.check_soon()

    def end_wait(self, waiter: Job, future: asyncio.Future[Any]) -> None:
        if (awaited := self.waits.get(waiter)) is not None:
            awaited.pop(future, None)
            if not awaited:
                del self.waits[waiter]
        self.check_soon()

    def check_soon(self) -> None:
        if self.waits:
            self.alarm.set(self._engine.loop, monotonic())
        else:
            self.alarm.cancel()

    def _check(self) -> None:
        engine = self._engine
        self.waits = {waiter: awaited for waiter, awaited in self.waits.items() if waiter._phase == RUNNING}
        if self.waits:
            self.alarm.set(engine.loop, monotonic() + _RECHECK_SECONDS)
            if needed := [each for each in _stuck_behind(engine) if each._engine is engine]:
                self._give_way(needed)

    def _give_way(self, needed: list[Job | Room]) -> None:
        engine = self._engine
        for waiter, awaited in self.waits.items():
            for future, each in awaited.items():
                if isinstance(future, TaskFuture) and isinstance(each, Job):
                    engine.loans.count_as_lender(waiter, future, each)
        engine.threads.recall()
        depth = 1 + max((job._depth for job in engine.running), default=0)
        for each in needed:
            if isinstance(each, Job):
                engine.loans.want(each, depth)
            else:
                each.let_jobs_in()


def awaited_by(job: Job) -> Iterator[Job | Room | None]:
    """What a running job waits for. `None` is something that is not in memory."""
    loans = job._engine.loans
    yield from loans.lenders.get(job, {}).values()
    yield from loans.standoffs.waits.get(job, {}).values()


def is_waiting(job: Job) -> bool:
    loans = job._engine.loans
    return job in loans.lenders or job in loans.standoffs.waits


def _stuck_behind(engine: Engine) -> list[Job | Room]:
    """The unstarted jobs and the room that a queue's running jobs need, or nothing if any of it may still move."""
    needed: list[Job | Room] = []
    seen: set[object] = {engine}
    to_visit: list[Iterable[Job | Room | None]] = [engine.running]
    while to_visit:
        for each in to_visit.pop():
            if each is None:
                return []
            if each in seen:
                continue
            seen.add(each)
            if isinstance(each, Job) and each._phase == RUNNING:
                if not is_waiting(each):
                    return []
                to_visit.append(awaited_by(each))
            elif isinstance(each, Job) and each._phase in (HELD, OVER):
                if each._ahead is not None:
                    to_visit.append([each._ahead])
                elif each._group is not None and each in each._group.line:
                    to_visit.append(each._group.holders)
                else:
                    return []
            elif _has_slot_for(each):
                return []
            else:
                needed.append(each)
                if each._engine not in seen:
                    seen.add(each._engine)
                    to_visit.append(each._engine.running)
    return needed


def _has_slot_for(each: Job | Room) -> bool:
    """Whether it needs no running job to end first. Nor does a paused queue, which goes on by other means."""
    engine = each._engine
    lent = 0
    if isinstance(each, Job):
        lenders, borrowers = len(engine.loans.lenders), len(engine.loans.borrowers)
        lent = lenders if each._depth else min(lenders, borrowers)
    return engine.slots <= 0 or len(engine.running) - lent < engine.slots
