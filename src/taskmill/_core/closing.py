"""A queue's life: binding to a loop, waiting until idle, and closing."""

import asyncio
import contextlib
import logging
import os
import threading
from collections.abc import Callable
from contextvars import Context
from time import monotonic

from taskmill._core.context import CURRENT
from taskmill._core.engine import Engine
from taskmill._core.errors import JobDeadlock, JobInterrupted, QueueClosed
from taskmill._core.info import CloseReport, Status, UnfinishedJob
from taskmill._core.job import RUNNING, Job

log = logging.getLogger("taskmill")

UNWIND_SECONDS = 0.5
"""How long `close` waits for interrupted jobs to run their cleanup."""
STUCK_SECONDS = 1.0
"""How long `close` waits for jobs that only an abandoned thread holds up."""
_EXIT_SECONDS = 0.05


class Lifetime:
    def __init__(self, engine: Engine, on_closing: Callable[[], None]) -> None:
        self._engine = engine
        self._on_closing = on_closing
        self._idle_waiters: list[asyncio.Future[None]] = []
        self._report = CloseReport()
        self._interrupted = False
        self._why_closed = ""
        self.is_bound = False
        self.pid = 0
        """The process in which the queue got its loop."""
        self.siblings = [engine]
        """The pools whose jobs may still submit while this one closes."""
        self.closing = asyncio.Event()
        engine.after_pump.append(self._tell_if_idle)

    def bind(self) -> None:
        """Belong to the running loop, or raise if the queue belongs to another."""
        engine = self._engine
        loop = asyncio.get_running_loop()
        if not self.is_bound:
            engine.loop = loop
            self.pid = os.getpid()
            self.is_bound = True
            if self._interrupted:
                return
            engine.keeper = asyncio.Task(asyncio.Event().wait(), name="taskmill-keeper", context=Context())
            engine.keeper.add_done_callback(self._loop_is_ending, context=Context())
            engine.keeper._log_destroy_pending = False  # type: ignore[attr-defined]
        elif loop is not engine.loop:
            raise RuntimeError(
                f"queue {engine.name!r} belongs to another event loop; make one queue per loop, "
                "or use queue.blocking() from other threads"
            )

    def check_thread(self) -> None:
        """For calls that are plain functions: raise if the queue's loop runs and this is not it."""
        engine = self._engine
        if self.is_bound and engine.loop.is_running() and asyncio._get_running_loop() is not engine.loop:
            raise RuntimeError(
                f"queue {engine.name!r} belongs to an event loop on another thread; use queue.blocking() from here"
            )

    def admit_caller(self) -> None:
        if self.closing.is_set() and (self._interrupted or not any(map(_running_job_of, self.siblings))):
            raise QueueClosed(f"queue {self._engine.name!r} is closed{self._why_closed}")
        self.bind()

    def calling_job(self) -> Job | None:
        """The running job of this queue that the caller is part of."""
        return _running_job_of(self._engine)

    def is_idle(self) -> bool:
        engine = self._engine
        return not (engine.running or engine.ready or engine.held)

    async def join(self) -> None:
        self._refuse_own_job("join")
        if self.is_bound:
            self.bind()
            await self._until_idle(None)

    async def close(self, deadline: float) -> CloseReport:
        """Call `begin_closing` first."""
        engine = self._engine
        if engine.keeper is None:
            self._interrupted = True
            return self._report
        try:
            await self.finish_jobs(deadline)
        finally:
            self._interrupt()
            try:
                await self._until_idle(UNWIND_SECONDS)
            finally:
                keeper, threads = engine.keeper, self._shut_down()
                if keeper is not None:
                    keeper.cancel()
        if keeper is not None:
            await asyncio.wait([keeper])
        await self._wait_for_exit(threads)
        return self._report

    def begin_closing(self, *, resume: bool) -> None:
        """Refuse outside jobs from now on. A paused queue must `resume` to finish the rest."""
        self._refuse_own_job("close")
        engine = self._engine
        if engine.keeper is not None:
            self.bind()
        self.closing.set()
        self._on_closing()
        if resume:
            self._resume()

    def _refuse_own_job(self, call: str) -> None:
        if self.calling_job() is not None:
            raise JobDeadlock(f"a job cannot {call}() its own queue, which would wait for that job")

    async def finish_before_exit(self) -> None:
        """Unlike `join`, this is held up by neither a pause nor a stuck thread."""
        self._resume()
        await self.finish_jobs(float("inf"))

    def _resume(self) -> None:
        engine = self._engine
        if engine.paused and not self._interrupted:
            engine.paused = False
            engine.count_slots()

    async def finish_jobs(self, deadline: float) -> bool:
        """Wait until the queue is idle. Returns `False` if it gave up."""
        engine = self._engine
        stuck_since = None
        while not self.is_idle() and not self._interrupted and (now := monotonic()) < deadline:
            if not self._only_abandoned_threads_remain():
                stuck_since = None
            elif stuck_since is None:
                stuck_since = now
            elif now - stuck_since >= STUCK_SECONDS:
                count = engine.ready + len(engine.held)
                log.warning("queue %r gives up on %d jobs held up by stuck threads", engine.name, count)
                break
            await self._until_idle(min(deadline - now, STUCK_SECONDS / 4))
        return self.is_idle()

    def _only_abandoned_threads_remain(self) -> bool:
        engine = self._engine
        can_start = engine.slots > 0 and (engine.ready or engine.delays.count)
        return bool(engine.threads.abandoned) and not can_start and all(map(engine.loans.is_lending, engine.running))

    async def _until_idle(self, timeout: float | None) -> None:
        if not self.is_idle():
            idle = self._engine.loop.create_future()
            self._idle_waiters.append(idle)
            try:
                await asyncio.wait([idle], timeout=timeout)
            finally:
                with contextlib.suppress(ValueError):
                    self._idle_waiters.remove(idle)

    def _tell_if_idle(self) -> None:
        if self._idle_waiters and self.is_idle():
            while self._idle_waiters:
                self._idle_waiters.pop().set_result(None)

    def _interrupt(self) -> None:
        if self._interrupted:
            return
        self._interrupted = True
        engine = self._engine
        engine.paused = True
        engine.count_slots()
        waiting = list(engine.waiting_jobs())
        jobs = {
            job: UnfinishedJob(job.id, job._name, job._fn, job._args, job._kwargs or {})
            for job in (*waiting, *engine.running)
        }
        # Children before their parents, whose cancellation would make them `CANCELLED` instead.
        for job in (*waiting, *reversed(engine.running)):
            error = JobInterrupted(f"queue {engine.name!r} closed before {job._name} finished")
            if not engine.outcomes.stop(job, Status.INTERRUPTED, error) and job._has_stopped() and not job._stop:
                del jobs[job]  # its thread finished it just now
        for job, unfinished in jobs.items():
            (self._report.interrupted if job._attempts else self._report.not_started).append(unfinished)
        if jobs:
            log.info("queue %r closed with %d jobs unfinished", engine.name, len(jobs))

    def _loop_is_ending(self, keeper: asyncio.Task[object]) -> None:
        """`asyncio.run` cancels every task as it ends. Starting more jobs then would leave them pending."""
        if self._engine.keeper is keeper:
            if not self.closing.is_set():
                self._why_closed = ", since the tasks of its event loop were cancelled; make one queue per asyncio.run"
            self.begin_closing(resume=False)
            for job in self._engine.running:
                if job._task is not None and job._task.cancelling():
                    job._stop = job._stop or Status.INTERRUPTED  # a second cancellation would cut its cleanup short
            self._interrupt()
            self._shut_down()
            if (processes := self._engine.used_processes()) is not None:
                processes.close()

    def _shut_down(self) -> list[threading.Thread]:
        engine = self._engine
        engine.keeper = None
        engine.timeouts.clear()
        engine.warnings.clear()
        engine.backlog.sweep()
        engine.loans.wanted.sweep()
        engine.loans.standoffs.alarm.cancel()
        if engine.rate is not None:
            engine.rate.alarm.cancel()
        return engine.threads.close()

    async def _wait_for_exit(self, threads: list[threading.Thread]) -> None:
        """Give idle threads and killed processes the moment they need, so that nothing is left behind."""
        engine = self._engine
        patience = _EXIT_SECONDS
        if (processes := engine.used_processes()) is not None:
            await processes.close_gently()
            patience = UNWIND_SECONDS
        deadline = monotonic() + patience
        while (alive := sum(thread.is_alive() for thread in threads)) and monotonic() < deadline + (
            UNWIND_SECONDS if alive > len(engine.threads.abandoned) else 0
        ):
            await asyncio.sleep(0.001)


def _running_job_of(engine: Engine) -> Job | None:
    job = CURRENT.get()
    return job if isinstance(job, Job) and job._phase == RUNNING and job._plan.engine is engine else None
