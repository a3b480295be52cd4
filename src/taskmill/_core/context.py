"""What a job can learn and do from the inside."""

import math
from collections.abc import Mapping
from contextvars import ContextVar
from typing import Any, Protocol

from taskmill._core.info import Progress
lazy from taskmill._core.future import TaskFuture
lazy from taskmill._core.submitter import Submitter

_LONGEST_MESSAGE = 1000


class JobContext:
    """The running job, as `current_job()` gives it."""

    id: str
    task: str
    attempt: int
    """1 for the first."""
    queue_name: str

    @property
    def stop_requested(self) -> bool:
        """True once the job was timed out or cancelled. A job on a thread should check it and return."""
        return False

    @property
    def queue(self) -> Submitter:
        """Where to submit more jobs."""
        raise RuntimeError("a job in a process cannot submit jobs; return the work and submit it from there")

    @property
    def headers(self) -> Mapping[str, str]:
        """What the producer's `headers` function attached to a stored job."""
        return {}

    def report(self, done: float, total: float | None = None, message: str | None = None) -> None:
        """Publish progress. It shows in the handle's `info()`."""
        for name, number in (("done", done), ("total", 0 if total is None else total)):
            if not isinstance(number, (int, float)):
                raise TypeError(f"{name} must be a number, got {number!r}")
            if not math.isfinite(number):
                raise ValueError(f"{name} must be finite, got {number!r}")
        self._publish(Progress(done, total, None if message is None else str(message)[:_LONGEST_MESSAGE]))

    def resource[T](self, kind: type[T]) -> T:
        """The object of this type that the worker's `lifespan` yielded."""
        raise self._needs_worker("resource()")

    async def dependencies(self) -> list[TaskFuture[Any]]:
        """Finished handles of the jobs in this job's `depends_on`, in that order."""
        raise self._needs_worker("dependencies()")

    def dependency_results(self) -> list[Any]:
        """The results of the jobs in this job's `depends_on`, in that order, for a plain `def` task."""
        raise self._needs_worker("dependency_results()")

    async def complete_in(self, connection: object, result: object = None) -> None:
        """Mark this stored job completed inside the caller's open transaction."""
        raise self._needs_worker("complete_in()")

    def complete_in_sync(self, connection: object, result: object = None) -> None:
        """`complete_in` for a plain `def` task and a synchronous connection."""
        raise self._needs_worker("complete_in_sync()")

    def _publish(self, progress: Progress) -> None:
        raise NotImplementedError

    def _inside(self) -> JobContext:
        return self

    def _needs_worker(self, call: str) -> RuntimeError:
        return RuntimeError(
            f"{call} needs a stored job that runs in a Worker's own process; "
            "to call the task in a test, use taskmill.testing.job_context()"
        )


class HasContext(Protocol):
    def _inside(self) -> JobContext: ...


CURRENT: ContextVar[HasContext | None] = ContextVar("taskmill_job", default=None)
"""Holds the job itself, so that a job which never asks pays for no `JobContext`."""


def current_job() -> JobContext:
    """The job that this code runs in. Raises `RuntimeError` outside one."""
    job = CURRENT.get()
    if job is None:
        raise RuntimeError(
            "current_job() was called outside a job; to call a task in a test, use taskmill.testing.job_context()"
        )
    return job._inside()


def in_job() -> bool:
    """Whether `current_job()` would succeed."""
    return CURRENT.get() is not None
