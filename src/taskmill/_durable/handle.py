"""The handle of a stored job."""

import time
import weakref
from collections.abc import Callable
from contextvars import Context
from typing import Any, Self

from taskmill._core.context import HasContext
from taskmill._core.durations import Duration
from taskmill._core.errors import JobTimeout
from taskmill._core.future import TaskFuture, mark_retrieved, set_cancelled, set_exception, set_result
from taskmill._core.info import Status
from taskmill._durable.codec import TaskCodec
from taskmill._durable.views import StoredJobInfo, error_of, job_info, moment, public_status
from taskmill._stores.errors import JobFailed, JobNotFound
from taskmill._stores.procedures import control, reading
from taskmill._stores.procedures.reading import JobRow
from taskmill._stores.procedures.submitting import NewJob
lazy from taskmill._durable.session import Session


class Origin:
    """What the handles of one submission share."""

    __slots__ = ("codec", "has_duplicates", "mark", "queue", "session", "submitted_at")

    def __init__(self, session: Session, codec: TaskCodec, queue: str, mark: int | None = None) -> None:
        self.session = session
        self.codec = codec
        self.queue = queue
        self.submitted_at = time.time()
        self.has_duplicates = False
        self.mark = mark
        """Identifies the user's transaction that inserted the jobs, until it is known to have ended."""

    def handles(self, jobs: list[NewJob], duplicates: dict[str, str]) -> list[Any]:
        watcher = self.session.watcher
        self.has_duplicates = bool(duplicates)
        previous = watcher.newest()
        handles = []
        for job in jobs:
            handle = StoredFuture()
            handle._origin = self
            handle._id = duplicates.get(job[0], job[0]) if duplicates else job[0]
            handle._row = handle._next = None
            if previous is not None:
                previous._next = weakref.ref(handle)
            handles.append(previous := handle)
        if previous is not None:
            watcher.newest = weakref.ref(previous)
        return handles


class StoredFuture(TaskFuture[Any]):
    """It costs the store nothing until someone waits for it."""

    __slots__ = ("_id", "_next", "_origin", "_row")
    _id: str
    _next: Callable[[], StoredFuture | None] | None
    """The handle that was made after this one, which is likely to be awaited after it."""
    _origin: Origin
    _row: JobRow | None
    _is_stored = True
    _always_watched = False

    @classmethod
    def of(cls, session: Session, row: JobRow, codec: TaskCodec | None) -> StoredFuture:
        handle = cls()
        handle._origin = Origin(session, codec or TaskCodec(row.task), row.queue)
        handle._id = row.id
        handle._next = None
        handle._update(row)
        return handle

    @property
    def id(self) -> str:
        return self._id

    @property
    def status(self) -> Status:
        return Status.WAITING if self._row is None else public_status(self._row.status)

    def info(self) -> StoredJobInfo:
        if self._row is not None:
            return job_info(self._row)
        origin = self._origin
        return StoredJobInfo(
            id=self._id,
            task=origin.codec.name,
            queue=origin.queue,
            status=Status.WAITING,
            submitted_at=moment(origin.submitted_at),
        )

    async def refresh(self) -> StoredJobInfo:
        origin = self._origin
        in_doubt = origin.mark is not None and not await origin.session.watcher.has_ended(origin)
        row = (await origin.session.read(lambda: reading.jobs([self._id]))).get(self._id)
        if row is not None:
            self._update(row)
        elif not in_doubt:
            raise not_found(self._id)
        return self.info()

    async def wait(self, timeout: Duration | None = None) -> bool:
        if not await super().wait(timeout):
            await self._origin.session.watcher.check_once(self)  # the timeout may be shorter than a read
        return self.done()

    def cancel(self, msg: Any | None = None) -> bool:
        """Stop waiting. The job goes on; `abort()` stops it."""
        if not set_cancelled(self, msg):
            return False
        self._finished()
        return True

    async def abort(self) -> None:
        session = self._origin.session
        if self._origin.mark is not None:
            await self.refresh()
            if self._row is None:
                raise JobNotFound(f"job {self._id} is not in the store until its transaction commits")
        await session.write(lambda: control.abort([self._id]), "chores", "done")
        await self.refresh()
        assert self._row is not None
        twin = StoredFuture.of(session, self._row, None)  # this handle may have been cancelled
        await twin.wait()
        assert twin._row is not None
        if twin._row.finished_at is None:
            twin.result()  # raises what ended the wait, such as the queue closing
        self._update(twin._row)

    def add_done_callback(self, fn: Callable[[Self], object], /, *, context: Context | None = None) -> None:
        super().add_done_callback(fn, context=context)
        if self._is_stored and not self.done():
            self._origin.session.watcher.add(self)

    def remove_done_callback(self, fn: Callable[[Self], object], /) -> int:
        removed = super().remove_done_callback(fn)
        if not self._callbacks and not self._always_watched:
            self._origin.session.watcher.discard(self)
        return removed

    def _watch(self) -> None:
        self._always_watched = True
        if self._is_stored and not self.done():
            self._origin.session.watcher.add(self)

    def _wait_begins(self, waiter: HasContext) -> None:
        lend_for = getattr(waiter, "_lend_for", None)  # only a stored job's worker can fetch another
        if lend_for is not None:
            lend_for(self)

    def _update(self, row: JobRow) -> None:
        self._row = row
        if row.finished_at is None or self.done():
            return
        try:
            if row.status == "completed":
                set_result(self, self._origin.codec.decode_result(row.outcome))
            elif (failure := error_of(row)) is None:
                set_cancelled(self, None)
            else:
                self._fail(JobTimeout(failure.message) if row.status == "timed_out" else JobFailed(*failure))
        except Exception as error:  # an outcome that cannot be read spoils only its own handle
            self._fail(error)
        self._finished()

    def _fail(self, error: Exception) -> None:
        if not self.done():
            set_exception(self, error)
            if self._row is not None:
                mark_retrieved(self)  # the worker has logged it, and the store keeps it
            self._finished()

    def _finished(self) -> None:
        self._origin.session.watcher.discard(self)
        if self._waiters:
            self._end_waits()


def not_found(id: str) -> JobNotFound:
    return JobNotFound(f"job {id!r} is not in the store: it never was, its transaction rolled back, or it was pruned")
