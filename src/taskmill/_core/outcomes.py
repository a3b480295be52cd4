"""How jobs end: the one place that stops an attempt, records why, and decides what follows."""

import asyncio
import logging
from collections import deque
from contextvars import Context
from time import monotonic
from typing import Any

from taskmill._core.attempt import as_failure
from taskmill._core.errors import JobTimeout
from taskmill._core.info import Status
from taskmill._core.job import COMPLETED, HELD, OVER, READY, RUNNING, Job
from taskmill._core.retries import next_step
lazy from taskmill._core.engine import Engine

log = logging.getLogger("taskmill")

NO_CONTEXT = Context()
"""Replaces a finished job's context, so that its handle keeps nothing of the submitter alive."""


class Outcomes:
    """A job is *settled* when its status is final, and *released* when none of its code runs any more."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._to_cancel: deque[tuple[asyncio.Task[None], Any]] = deque()

    def check_thread(self) -> None:
        loop = self._engine.loop
        if loop.is_running() and asyncio._get_running_loop() is not loop:
            raise RuntimeError(
                "a job can be cancelled only on its queue's loop; from a thread, use a handle of queue.blocking()"
            )

    def stop(self, job: Job, status: Status, payload: Any) -> bool:
        """Settle a job from outside. Returns `False` if it had finished already."""
        engine = self._engine
        self.check_thread()
        if job._plan.thread_only:
            engine.threads.recall()
        if job._outcome is not None:
            return False
        job._finished = monotonic()
        if job._phase == RUNNING:
            self._settle(job, status, payload)
            self._stop_attempt(job, status, payload if status is Status.CANCELLED else None)
        else:
            self.withdraw(job)
            self._settle(job, status, payload)
            if not job._stray_threads:
                self._release(job)
        engine.wake()
        return True

    def withdraw(self, job: Job) -> None:
        """Take a waiting job out of the backlog or the delays."""
        engine = self._engine
        was_ready = job._phase == READY
        job._phase = HELD
        if was_ready:
            engine.ready -= 1
            engine.backlog.note_stale(engine.ready)
            if job._depth:
                engine.loans.wanted.note_stale(engine.ready)
            return
        del engine.held[job]
        if job._due and not job._stray_threads and job._ahead is None:
            engine.delays.remove(job)

    def time_out(self, job: Job) -> None:
        engine = self._engine
        attempt = job._attempts
        if job._plan.thread_only:
            engine.threads.recall()
        if job._phase != RUNNING or job._attempts != attempt:
            return
        if job._plan.in_process and job in engine.processes.starting:
            job._started = monotonic()
        deadline = job._started + job._plan.timeout
        if deadline > monotonic():  # starting a process does not count, so the attempt's clock was restarted
            engine.timeouts.watch(engine.loop, deadline)
        else:
            self._stop_attempt(job, Status.TIMED_OUT, None)

    def warn(self, job: Job) -> None:
        if job._outcome is None:
            seconds = monotonic() - job._started
            extra = {"job_id": job.id, "task": job._name}
            log.warning("job %s of %s is still running after %.1f s", job.id, job._name, seconds, extra=extra)
            self._engine.subscribers.emit("slow", job._live_handle())

    def conclude(self, job: Job, value: Any, error: BaseException | None) -> None:
        """Decide what follows an attempt that has given up its slot."""
        engine = self._engine
        if engine.gated:
            engine.loans.attempt_ended(job)
        job._phase = HELD
        if job._outcome is None:
            if job._stop is not None:
                timeout = JobTimeout(f"{job._name} did not finish within {job._plan.timeout:g} s")
                timeout.__cause__ = error
                self._fail(job, Status.TIMED_OUT, timeout)
            elif error is None:
                self._settle(job, COMPLETED, value)
            elif isinstance(error, asyncio.CancelledError):
                self._settle(job, Status.CANCELLED, error.args[0] if error.args else None)
            else:
                self._fail(job, Status.FAILED, as_failure(error, job._name))
        elif isinstance(error, Exception):
            extra = {"job_id": job.id, "task": job._name}
            log.error("%s raised while it was being stopped", job._name, exc_info=error, extra=extra)
        if job._outcome is not None and not job._stray_threads:
            self._release(job)

    def thread_returned(self, job: Job) -> None:
        """An abandoned thread has ended, so the job's retry, key and group may go on."""
        job._stray_threads -= 1
        if job._stray_threads or job._phase == RUNNING:
            return
        if job._outcome is None:
            self._requeue(job)
        else:
            self._release(job)

    def _stop_attempt(self, job: Job, reason: Status, message: Any) -> None:
        if job._stop is not None or job._phase != RUNNING:
            return  # a second cancellation would cut its cleanup short
        job._stop = reason
        job._plain = False
        if job._task is not None:
            self._cancel_task(job._task, message)
        elif job._plan.thread_only:
            self._engine.threads.abandon(job)
            self._engine.end_attempt(job, None, None)

    def _cancel_task(self, task: asyncio.Task[None], message: Any) -> None:
        """Cancelling a parent cancels the child that it awaits, and so on down: too deep to recurse."""
        pending = self._to_cancel
        pending.append((task, message))
        if len(pending) == 1:
            try:
                while pending:
                    task, message = pending[0]
                    task.cancel(message)
                    pending.popleft()
            finally:
                pending.clear()

    def _fail(self, job: Job, status: Status, error: BaseException) -> None:
        engine = self._engine
        policy = job._plan.retry
        step = None if policy is None else next_step(policy, error, job._retries_used, job._name)
        if step is None:
            self._settle(job, status, error)
            return
        job._retries_used += step.uses_retry
        job._due = monotonic() + step.delay if step.delay else 0.0
        engine.tally.retried += 1
        engine.hold(job)
        if not job._stray_threads:
            self._requeue(job)
        if engine.subscribers:
            engine.subscribers.emit("retrying", job._live_handle(), error)

    def _requeue(self, job: Job) -> None:
        job._stop = None
        self._engine.enter_line(job)

    def _settle(self, job: Job, status: Status, payload: Any) -> None:
        engine = self._engine
        job._outcome = status
        if status is COMPLETED:
            engine.tally.completed += 1
        else:
            engine.tally.others[status] += 1
        if not engine.subscribers:
            job._resolve(status, payload)
            return
        handle = job._live_handle()
        job._resolve(status, payload)
        failed = status is not COMPLETED and status is not Status.CANCELLED
        engine.subscribers.emit(status._value_, handle, payload if failed else None)

    def _release(self, job: Job) -> None:
        job._phase = OVER
        job._args = ()
        job._kwargs = None
        job._context = NO_CONTEXT
        if job._plan.kind == "coroutine":
            job._fn.close()
        if job._group is not None:
            job._plan.engine.groups.leave(job, job._group)
        job._released()
