"""One unfinished job per key, shared by everyone who submits it."""

from collections.abc import Generator, Hashable
from types import CoroutineType, FunctionType, MethodType
from typing import Any

from taskmill._core.context import HasContext
from taskmill._core.future import TaskFuture, mark_retrieved
from taskmill._core.info import JobInfo, Status
from taskmill._core.job import COMPLETED, RUNNING, PlacedJob, resolve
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


class KeyedJob(PlacedJob):
    """It is its first submitter's handle. Each later one gets a `SharedHandle`, and any of them can leave alone."""

    __slots__ = ("_ahead", "_identity", "_key", "_sharers", "_successor")
    _ahead: KeyedJob | None
    _identity: Hashable
    _sharers: dict[SharedHandle, None] | None
    _successor: KeyedJob | None
    """The one job that runs after this one, under the same key."""

    def _job_to_share(self, rerun: bool) -> KeyedJob | None:
        """The job that a new submission joins, or `None` if it needs its own, after this one."""
        if self._successor is not None:
            return self._successor
        return None if self._outcome is not None or (rerun and self._phase == RUNNING) else self

    def _share(self) -> SharedHandle:
        handle = SharedHandle()
        handle._job = self
        if self._sharers is None:
            self._sharers = {}
        self._sharers[handle] = None
        return handle

    def _give_up(self, status: Status, payload: Any) -> bool:
        return self._drop_handle(self, status, payload)

    def _drop_handle(self, handle: KeyedJob | SharedHandle, status: Status, payload: Any) -> bool:
        sharers = self._sharers or {}
        if len(sharers) + (not self.done()) == 1:
            return self._engine.outcomes.stop(self, status, payload)
        self._engine.outcomes.check_thread()
        if isinstance(handle, SharedHandle):
            del sharers[handle]
        handle._own_outcome = status
        resolve(handle, status, payload)
        return True

    def _live_handle(self) -> TaskFuture[Any]:
        return next(iter(self._sharers)) if self._own_outcome and self._sharers else self

    def _resolve(self, status: Status, payload: Any) -> None:
        if self._ahead is not None:
            self._ahead._successor = None  # now, so that no new submission joins a settled job
            self._ahead = None
        if not self._sharers:
            resolve(self, status, payload)
            return
        # One handle logs an error that none retrieves, so it is logged once however many there are.
        reporter = self._live_handle()
        resolve(reporter, status, payload)
        for handle in self._sharers:
            if handle is not reporter:
                resolve(handle, status, payload)
                if status is not COMPLETED and status is not Status.CANCELLED:
                    mark_retrieved(handle)
                    handle._reporter = reporter
        self._sharers = None

    def _released(self) -> None:
        keys = self._plan.engine.keys
        successor = self._successor
        if successor is not None:
            keys[self._identity] = successor
            self._successor = successor._ahead = None
            successor._engine.enter_line(successor)
        elif keys.get(self._identity) is self:
            del keys[self._identity]
        self._identity = None
        if self._stopped is not None:
            super()._released()


class SharedHandle(TaskFuture[Any]):
    __slots__ = ("_job",)
    _job: KeyedJob
    _own_outcome: Status | None = None
    _reporter: TaskFuture[Any] | None = None

    @property
    def id(self) -> str:
        return self._job.id

    @property
    def status(self) -> Status:
        return self._own_outcome or self._job._job_status()

    def info(self) -> JobInfo:
        return self._job.info()

    def cancel(self, msg: Any | None = None) -> bool:
        return not self.done() and self._give_up(Status.CANCELLED, msg)

    async def abort(self) -> None:
        await self._job.abort()

    def result(self) -> Any:
        self._note_retrieval()
        return super().result()

    def exception(self) -> BaseException | None:
        self._note_retrieval()
        return super().exception()

    def __await__(self) -> Generator[Any, None, Any]:
        # The base class's own would not call `result`.
        if not self.done():
            self._asyncio_future_blocking = True
            yield self
        return self.result()

    def _note_retrieval(self) -> None:
        if self._reporter is not None:
            mark_retrieved(self._reporter)

    def _has_stopped(self) -> bool:
        return self._job._has_stopped()

    def _wait_begins(self, waiter: HasContext) -> None:
        self._job._engine.loans.lend(waiter, self, self._job)

    def _give_up(self, status: Status, payload: Any) -> bool:
        return self._job._drop_handle(self, status, payload)
