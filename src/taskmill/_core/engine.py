"""Gives slots to waiting jobs.

There are no consumer coroutines. Submitting or finishing a job asks for one `_pump` on the next loop turn,
which starts as many jobs as there are free slots.
"""

import asyncio
import functools
import sys
from asyncio import CancelledError, Task
from collections.abc import Awaitable, Callable, Hashable, Iterator
from contextvars import Context
from time import monotonic
from typing import Any

from taskmill._core.attempt import run_attempt
from taskmill._core.backlog import Backlog, Order
from taskmill._core.events import Middleware, Subscribers
from taskmill._core.future import set_result
from taskmill._core.groups import Groups
from taskmill._core.job import COMPLETED, HELD, OVER, READY, RUNNING, Job
from taskmill._core.loans import Loans
from taskmill._core.outcomes import NO_CONTEXT, Outcomes
from taskmill._core.rate import RateLimit
from taskmill._core.tally import Tally
from taskmill._core.threads import Threads
from taskmill._core.timers import Deadlines, Delays
lazy from taskmill._core.keys import KeyedJob
lazy from taskmill._core.processes import Processes
lazy from taskmill._core.submitter import Submitter

TURN_SECONDS = 0.002
"""How long the queue keeps the loop before it lets others have a turn."""

# A hundred tasks made at once allocate enough to set off the garbage collector every time, which costs short
# jobs a quarter of their speed. So while the loop comes round quickly anyway, tasks are made in smaller waves.
_WAVE = 48
_QUICK_TURN_SECONDS = 0.0005

_TASK_NAME = "taskmill-job"


class Engine:
    # With this many attributes, Python's own fast lookup gives up.
    __slots__ = (
        "__dict__", "_last_wave", "_processes", "_pump_context", "_unstepped", "after_pump", "backlog", "concurrency",
        "delays", "front", "gated", "groups", "held", "keeper", "keys", "loans", "loop", "middleware", "name",
        "outcomes", "paused", "pump_is_due", "rate", "ready", "running", "slots", "subscribers", "tally", "threads",
        "timeouts", "turn_ends", "warnings", "wave",
    )  # fmt: skip
    loop: asyncio.AbstractEventLoop
    front: Submitter
    """What `current_job().queue` gives."""

    def __init__(
        self,
        name: str,
        concurrency: int,
        order: Order,
        rate: tuple[int, float] | None,
        middleware: tuple[Middleware, ...],
    ) -> None:
        self.name = name
        self.concurrency = concurrency
        self.middleware = middleware
        self.paused = False
        self.slots = concurrency
        self.ready = 0
        self.held: dict[Job, None] = {}
        self.running: dict[Job, None] = {}
        self.backlog = Backlog(order)
        self.rate = None if rate is None else RateLimit(*rate, self.wake)
        self.gated = rate is not None
        """Whether a start needs more than a free slot: there is a rate, or a slot is on loan."""
        self.pump_is_due = False
        self.turn_ends = 0.0
        self.wave = sys.maxsize
        """How many jobs the next pump will start at most. Submitting further ahead only adds to the garbage."""
        self.after_pump: list[Callable[[], None]] = []
        self.subscribers = Subscribers()
        self.tally = Tally()
        self.outcomes = Outcomes(self)
        self.keys: dict[Hashable, KeyedJob] = {}
        self.groups = Groups()
        self.loans = Loans(self)
        self.threads = Threads(self)
        self.delays = Delays(self.enter_line)
        self.timeouts = Deadlines(self.running, lambda job: job._plan.timeout, self.outcomes.time_out)
        self.warnings = Deadlines(self.running, lambda job: job._plan.warn_after, self.outcomes.warn)
        self.keeper: Task[Any] | None = None
        """Lives as long as the queue is open. Its cancellation is how the loop's end is noticed."""
        self._unstepped: list[Job] = []
        self._last_wave = 0.0
        self._pump_context = Context()
        self._processes: list[Processes] = []

    @property
    def processes(self) -> Processes:
        if not self._processes:
            self._processes.append(Processes(self.name))
        return self._processes[0]  # if two threads raced, both use the first

    @property
    def is_starting_jobs(self) -> bool:
        """Whether this pump has started jobs, and another follows on the next loop turn."""
        return bool(self._unstepped)

    def used_processes(self) -> Processes | None:
        return self._processes[0] if self._processes else None

    def retire_idle_process(self) -> None:
        if self._processes:
            self.processes.retire_one()

    def waiting_jobs(self) -> Iterator[Job]:
        self.threads.recall()
        seen = set()
        for source in (self.backlog, self.loans.wanted, self.held):
            for job in source:
                if job not in seen:
                    seen.add(job)
                    yield job

    def count_slots(self) -> None:
        """Spare threads take over from at most `concurrency` abandoned ones. The rest keep their slots."""
        self.threads.unstage()
        stuck = max(0, len(self.threads.abandoned) - self.concurrency)
        self.slots = 0 if self.paused else self.concurrency - stuck
        self.wake()

    def gate(self) -> None:
        if not self.gated:
            self.gated = True
            self.threads.unstage()
        self.wake()

    def hold(self, job: Job) -> None:
        job._phase = HELD
        self.held[job] = None

    def enter_line(self, job: Job) -> None:
        """Move a held job on, to the next thing that it waits for: its time, its group, or a slot."""
        if job._due:
            self.delays.add(job)
        elif job._group_name is not None and job._group is None:
            self.groups.join(job, job._group_name)
        else:
            self.make_ready(job)

    def make_ready(self, job: Job) -> None:
        self.held.pop(job, None)
        job._phase = READY
        self.ready += 1
        priority = job._priority
        if priority:
            if self.threads.staged:
                self.threads.unstage()
            self.backlog.push_ranked(job, -priority)
        else:
            self.backlog.push(job)
        if job._depth:
            self.loans.push(job)
        if not self.pump_is_due:
            self.wake()

    def wake(self) -> None:
        if not self.pump_is_due and hasattr(self, "loop"):
            self.pump_is_due = True
            self.turn_ends = monotonic() + 2 * TURN_SECONDS
            if not self.loop.is_closed():
                self.loop.call_soon(self._pump, context=self._pump_context)

    def _pump(self) -> None:
        again = False
        try:
            if self._unstepped:
                self._end_stillborn_attempts()
            if self.rate is not None:
                self.rate.stamp(monotonic())
            if self.keeper is not None and not self.keeper.cancelling():
                again = self._start_jobs()
        except KeyboardInterrupt:
            again = True
            raise
        finally:
            self.pump_is_due = False
            if again:
                self.wake()
            else:
                self.wave = sys.maxsize
        for callback in self.after_pump:
            callback()

    def _start_jobs(self) -> bool:
        """Fill the free slots. Returns whether the next loop turn needs a pump too."""
        running, backlog, threads = self.running, self.backlog, self.threads
        now = monotonic()
        turn_ends = now + TURN_SECONDS
        unstepped = self._unstepped
        self.wave = wave = _WAVE if now - self._last_wave < _QUICK_TURN_SECONDS else sys.maxsize
        job: Job | None
        while self.ready:
            if self.gated:
                job = self._next_through_gates(now)
                if job is None:
                    break
            elif len(running) >= self.slots:
                if backlog.fifo and threads.alive and len(running) == self.slots > 0:
                    threads.stage(backlog.fifo)
                break
            elif threads.staged:
                threads.unstage()
                continue
            else:
                try:
                    job = backlog.pop()
                except IndexError:
                    break
                if job._phase != READY:
                    continue
            self.start(job, now)
            del job  # as in `start`
            now = monotonic()
            if now > turn_ends or len(unstepped) >= wave:
                self._last_wave = now
                return True
        self._last_wave = now
        return bool(unstepped) or (self.rate is not None and self.rate.has_unstamped)

    def _next_through_gates(self, now: float) -> Job | None:
        rate = self.rate
        if rate is not None and not rate.allows(self.loop, now):
            return None
        job = self.loans.next_job()
        if job is not None and rate is not None:
            rate.count_start()
        return job

    def start(self, job: Job, now: float, in_pump: bool = True) -> None:
        job._attempts += 1
        job._started = now
        job._phase = RUNNING
        # `occupy_slot`, inlined for speed.
        self.ready -= 1
        self.running[job] = None
        plan = job._plan
        if now + plan.timeout < self.timeouts.next_scan:
            self.timeouts.watch(self.loop, now + plan.timeout)
        if plan.thread_only:
            self.threads.start(job, job._context.copy())
        elif in_pump and not self.subscribers:
            if not job._plain:
                self.announce_start(job)
            # The first step runs now, so a job that never waits is over without a loop turn.
            coroutine = run_attempt(self, job)
            task = Task(coroutine, loop=self.loop, name=_TASK_NAME, context=job._context.copy(), eager_start=True)
            if job._phase == RUNNING:
                job._task = task
                if job._stop is not None:  # it stopped itself, before there was a task to cancel
                    task.cancel()
            del job, task  # the traceback of an error in the first step may hold this frame
            return
        else:
            # Made directly, so that the application's task factory cannot run it inside this call.
            job._task = Task(run_attempt(self, job), loop=self.loop, name=_TASK_NAME, context=job._context.copy())
            if in_pump:
                self._unstepped.append(job)  # cheaper than a callback, and the next pump follows the first step
            else:
                job._task.add_done_callback(functools.partial(self._end_if_stillborn, job))
        if not job._plain or self.subscribers:
            self.announce_start(job)

    def occupy_slot(self, job: Job) -> None:
        """Account for a staged job that a thread has started."""
        self.ready -= 1
        self.running[job] = None
        if job._started + job._plan.timeout < self.timeouts.next_scan:
            self.timeouts.watch(self.loop, job._started + job._plan.timeout)

    def announce_start(self, job: Job) -> None:
        if job._started + job._plan.warn_after < self.warnings.next_scan:
            self.warnings.watch(self.loop, job._started + job._plan.warn_after)
        if job._depth:
            self.loans.borrowers.add(job)
        if job._group is not None:
            self.groups.started(job, job._group)
        if self.subscribers:
            self.subscribers.emit("started", job._live_handle())

    def continue_on_loop(self, job: Job, pending: Awaitable[Any], context: Context) -> None:
        """Await what a plain callable returned, in the same attempt."""
        job._task = Task(run_attempt(self, job, pending), loop=self.loop, name=_TASK_NAME, context=context)
        if asyncio.iscoroutine(pending):
            job._task.add_done_callback(lambda _: pending.close())  # in case it never started
        job._task.add_done_callback(functools.partial(self._end_if_stillborn, job))

    def end_attempt(self, job: Job, value: Any, error: BaseException | None) -> None:
        del self.running[job]
        job._task = None
        job._finished = now = monotonic()
        tally = self.tally
        tally.attempts += 1
        seconds = now - job._started
        tally.run += seconds
        if seconds > tally.longest_run:
            tally.longest_run = seconds
        if job._attempts == 1:
            seconds = job._started - job._submitted
            tally.wait += seconds
            if seconds > tally.longest_wait:
                tally.longest_wait = seconds
        if error is None and job._plain and not self.subscribers:
            # `Outcomes.conclude` for a plain job that completed, inlined for speed.
            job._outcome = COMPLETED
            job._phase = OVER
            job._args = ()
            job._kwargs = None
            job._context = NO_CONTEXT
            tally.completed += 1
            set_result(job, value)
        else:
            self.outcomes.conclude(job, value, error)
        if not self.pump_is_due:
            self.wake()

    def _end_stillborn_attempts(self) -> None:
        jobs, self._unstepped = self._unstepped, []
        for job in jobs:
            task = job._task
            if task is not None and task.done():
                self._end_if_stillborn(job, task)

    def _end_if_stillborn(self, job: Job, task: Task[None]) -> None:
        """A task that is cancelled before its first step runs none of its code, not even `finally`."""
        if job._task is task and task.done():
            self.end_attempt(job, None, CancelledError())
