"""One unfinished job per key, shared by everyone who submits it."""

from __future__ import annotations

from collections.abc import Generator, Hashable
from types import CoroutineType, FunctionType, MethodType
from typing import Any

from taskmill._core.context import HasContext
from taskmill._core.future import TaskFuture, mark_retrieved, set_cancelled, set_exception
from taskmill._core.info import JobInfo, Status
from taskmill._core.job import RUNNING, Job, resolve
from taskmill._core.task import innermost


def task_identity(name: str | None, fn: Any) -> Hashable:
    """What makes two submissions jobs of the same task."""
    target = fn if type(fn) is FunctionType else innermost(fn)
    if type(target) is MethodType:
        return id(target.__self__), target.__func__
    if name is not None:
        return name
    if type(target) is FunctionType:
        # A lambda is a new object each time its line runs, so it is known by that line.
        return id(target.__code__) if target.__name__ == "<lambda>" else target
    if type(target) is CoroutineType:
        return id(target.cr_code)
    return target if isinstance(target, Hashable) else id(target)


class KeyLine:
    """The job that holds a key, and at most one that runs after it."""

    __slots__ = ("current", "identity", "key", "lines", "successor")

    def __init__(self, lines: dict[Hashable, KeyLine], identity: Hashable, key: str, job: Job) -> None:
        self.lines = lines
        self.identity = identity
        self.key = key
        self.current: Job | None = job
        self.successor: Job | None = None

    def job_to_share(self, rerun: bool) -> Job | None:
        """The job that a new submission joins, or `None` if it needs its own, after the current one."""
        job = self.current
        if self.successor is not None:
            return self.successor
        if job is None or job._outcome is not None or (rerun and job._phase == RUNNING):
            return None
        return job

    def pass_on(self) -> Job | None:
        """Free the key, or give it to the successor and return that."""
        self.current, self.successor = self.successor, None
        if self.current is None:
            del self.lines[self.identity]
        return self.current


class KeyedJob(Job):
    """Nobody holds this job itself: each submitter has a `SharedHandle`, which it can cancel alone."""

    __slots__ = ("_handles", "_key")
    _handles: dict[SharedHandle, None]

    def _share(self) -> SharedHandle:
        handle = SharedHandle()
        handle._job = self
        self._handles[handle] = None
        return handle

    def _resolve(self, status: Status, payload: Any) -> None:
        # The job's own future logs an error that no handle retrieves, once however many there are.
        resolve(self, status, payload)
        failed = status is not Status.COMPLETED and status is not Status.CANCELLED
        for handle in self._handles:
            resolve(handle, status, payload)
            if failed:
                mark_retrieved(handle)
        self._handles.clear()


class SharedHandle(TaskFuture[Any]):
    __slots__ = ("_job",)
    _job: KeyedJob
    _own_outcome: Status | None = None

    @property
    def id(self) -> str:
        return self._job.id

    @property
    def status(self) -> Status:
        return self._own_outcome or self._job.status

    def info(self) -> JobInfo:
        return self._job.info()

    def cancel(self, msg: Any | None = None) -> bool:
        job = self._job
        if self.done():
            return False
        if len(job._handles) == 1:
            return job.cancel(msg)
        set_cancelled(self, msg)
        self._detach(Status.CANCELLED)
        return True

    async def abort(self) -> None:
        await self._job.abort()

    def result(self) -> Any:
        if self._exception is not None:
            self._note_retrieval()
        return super().result()

    def exception(self) -> BaseException | None:
        if self._exception is not None:
            self._note_retrieval()
        return super().exception()

    def __await__(self) -> Generator[Any, None, Any]:
        # The base class's own would not call `result`.
        if not self.done():
            self._asyncio_future_blocking = True
            yield self
        return self.result()

    def _note_retrieval(self) -> None:
        if self._own_outcome is None:
            mark_retrieved(self._job)

    def _has_stopped(self) -> bool:
        return self._job._has_stopped()

    def _wait_begins(self, waiter: HasContext) -> None:
        self._job._engine.loans.lend(waiter, self, self._job)

    def _refuse_wait(self, error: Exception) -> None:
        set_exception(self, error)
        self._detach(Status.FAILED)

    def _detach(self, outcome: Status) -> None:
        self._own_outcome = outcome
        del self._job._handles[self]
        self._end_waits()
