"""Deadlines and delays for any number of jobs, on one loop timer each."""

import asyncio
import heapq
import itertools
import math
from collections.abc import Callable, Collection
from contextvars import Context
from time import monotonic
from weakref import WeakKeyDictionary, ref

from taskmill._core.job import HELD, RUNNING, Job

_SHORTEST_SLEEP = 0.001
_LONGEST_SLEEP = 3600.0


class Alarm:
    """Calls back no sooner than the earliest time it was set for, even on a loop whose timers fire early."""

    def __init__(self, callback: Callable[[], None]) -> None:
        self._callback = callback
        self._timer: asyncio.TimerHandle | None = None
        self.at = math.inf

    def set(self, loop: asyncio.AbstractEventLoop, at: float) -> None:
        if at < self.at:
            self.cancel()
            self.at = at
            sleep = min(max(at - monotonic(), _SHORTEST_SLEEP), _LONGEST_SLEEP)
            self._timer = loop.call_later(sleep, self._ring, loop, context=Context())

    def cancel(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
        self._timer = None
        self.at = math.inf

    def _ring(self, loop: asyncio.AbstractEventLoop) -> None:
        at = self.at
        self._timer = None
        self.at = math.inf
        if monotonic() < at:
            self.set(loop, at)
        else:
            self._callback()


class Deadlines:
    """Finds the running jobs that are past a time limit.

    Starting a job only lowers `next_scan`, and ending one costs nothing. The running jobs are read when that
    time comes, so only jobs that last that long are ever put in order.
    """

    def __init__(
        self, running: Collection[Job], limit_of: Callable[[Job], float], expire: Callable[[Job], None]
    ) -> None:
        self._running = running
        self._limit_of = limit_of
        self._expire = expire
        self._alarm = Alarm(self._check)
        # Weak, since a finished job that is kept alive keeps its result, and does not log an unretrieved error.
        self._upcoming: list[tuple[float, int, int, ref[Job]]] = []
        self._expired: WeakKeyDictionary[Job, float] = WeakKeyDictionary()
        self.next_scan = math.inf

    def watch(self, loop: asyncio.AbstractEventLoop, deadline: float) -> None:
        self._loop = loop
        self.next_scan = min(self.next_scan, deadline)
        self._alarm.set(loop, deadline)

    def clear(self) -> None:
        self._alarm.cancel()
        self._upcoming.clear()
        self._expired.clear()
        self.next_scan = math.inf

    def _check(self) -> None:
        now = monotonic()
        if now >= self.next_scan:
            self._scan()
        upcoming = self._upcoming
        while upcoming and upcoming[-1][0] <= now:
            _, _, attempt, weak_job = upcoming.pop()
            job = weak_job()
            if job is None or job._phase != RUNNING or job._attempts != attempt:
                continue
            deadline = job._started + self._limit_of(job)
            if deadline > now:  # the attempt's clock was restarted
                self.watch(self._loop, deadline)
            else:
                self._expired[job] = job._started
                self._expire(job)
        self._alarm.set(self._loop, min(self.next_scan, upcoming[-1][0] if upcoming else math.inf))

    def _scan(self) -> None:
        self.next_scan = math.inf
        self._upcoming = sorted(
            (
                (job._started + limit, position, job._attempts, ref(job))
                for position, job in enumerate(self._running)
                if (limit := self._limit_of(job)) < math.inf and self._expired.get(job) != job._started
            ),
            reverse=True,
        )


class Delays:
    """Holds jobs until their `_due` time."""

    def __init__(self, release: Callable[[Job], None]) -> None:
        self._release = release
        self._alarm = Alarm(self._release_due)
        self._heap: list[tuple[float, int, Job]] = []
        self._arrivals = itertools.count()
        self.count = 0

    def add(self, job: Job) -> None:
        self._loop = job._loop
        self.count += 1
        heapq.heappush(self._heap, (job._due, next(self._arrivals), job))
        if job._due < self._alarm.at:
            self._alarm.set(self._loop, job._due)

    def remove(self, job: Job) -> None:
        job._due = 0.0
        self.count -= 1
        if len(self._heap) > 2 * self.count + 256 or not self.count:
            self.sweep()

    def sweep(self) -> None:
        self._heap[:] = [entry for entry in self._heap if entry[2]._due == entry[0]]
        heapq.heapify(self._heap)
        if not self._heap:
            self._alarm.cancel()

    def _release_due(self) -> None:
        now = monotonic()
        heap = self._heap
        # In slices, so that a million jobs due at one instant do not hog the loop.
        for _ in range(2000):
            if not heap or heap[0][0] > now:
                break
            due, _, job = heapq.heappop(heap)
            if job._due == due and job._phase == HELD:
                job._due = 0.0
                self.count -= 1
                self._release(job)
        if heap and heap[0][0] <= now:
            self._loop.call_soon(self._release_due)
        elif heap:
            self._alarm.set(self._loop, heap[0][0])
