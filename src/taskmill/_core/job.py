"""One in-memory job. It is its own handle, so a plain job costs one object."""

import asyncio
import os
import threading
import time
from contextvars import Context
from datetime import UTC, datetime
from typing import Any, Final

from taskmill._core.context import HasContext, JobContext
from taskmill._core.future import TaskFuture, mark_retrieved, set_cancelled, set_exception, set_result
from taskmill._core.info import JobInfo, Progress, Status
from taskmill._core.task import task_name
lazy from taskmill._core.engine import Engine
lazy from taskmill._core.groups import Group
lazy from taskmill._core.plans import Plan
lazy from taskmill._core.submitter import Submitter

# Where the engine has a job. Its status can be final earlier, while a stopped attempt unwinds.
HELD: Final = 0
"""Waits for a time, its key, its group or its own abandoned thread."""
READY: Final = 1
"""Waits for a slot only."""
STAGED: Final = 2
"""Ready, and laid out for the next thread that finishes a job."""
RUNNING: Final = 3
OVER: Final = 4

COMPLETED: Final = Status.COMPLETED
"""Reading a member from its enum is slow enough to show in a short job."""

_WALL_CLOCK_OFFSET = time.time() - time.monotonic()
_NAMING = threading.Lock()


class Job(TaskFuture[Any]):
    # No __init__: `Intake.offer` fills the slots, which saves a call on the hottest path.
    __slots__ = (
        "_args",
        "_attempts",
        "_context",
        "_finished",
        "_fn",
        "_kwargs",
        "_outcome",
        "_phase",
        "_plain",
        "_plan",
        "_started",
        "_submitted",
        "_task",
    )
    _args: tuple[Any, ...]
    _attempts: int
    _context: Context
    _finished: float
    _fn: Any
    _kwargs: dict[str, Any] | None
    _outcome: Status | None
    _phase: int
    _plain: bool
    """True while starting and completing need nothing below this line."""
    _plan: Plan
    _started: float
    _submitted: float
    _task: asyncio.Task[None] | None

    # Only the jobs that use these pay for them.
    _id = ""
    _priority = 0
    _cost = 1.0
    _due = 0.0
    _retries_used = 0
    _stop: Status | None = None
    """Why the current attempt was told to stop."""
    _stray_threads = 0
    _depth = 0
    """Above 0 once another job waits for this one: how many waits deep it is."""
    _key: str | None = None
    _ahead: Job | None = None
    """The job that has this one's key, and must end before this one starts."""
    _own_outcome: Status | None = None
    """How this handle ended, if it left a job that others still share."""
    _group_name: str | None = None
    _group_limit = 1
    _group: Group | None = None
    _progress: Progress | None = None
    _stopped: asyncio.Event | None = None
    _pinned = False
    """Whether the submitter chose the pool, so that `Router.route` leaves the job there."""

    @property
    def _engine(self) -> Engine:
        return self._plan.engine

    @property
    def _name(self) -> str:
        return self._plan.name or task_name(self._fn)

    @property
    def id(self) -> str:
        if not self._id:
            fresh = os.urandom(16).hex()
            with _NAMING:  # the job's thread and the loop may both be first to ask
                self._id = self._id or fresh
        return self._id

    @property
    def status(self) -> Status:
        return self._own_outcome or self._job_status()

    def _job_status(self) -> Status:
        return self._outcome or (Status.RUNNING if self._phase == RUNNING else Status.WAITING)

    def info(self) -> JobInfo:
        status = self._job_status()
        started = self._started if self._attempts else None
        finished = self._finished if status.is_final else None
        until = time.monotonic() if status is Status.RUNNING else finished
        return JobInfo(
            id=self.id,
            task=self._name,
            queue=self._engine.name,
            status=status,
            attempts=self._attempts,
            priority=self._priority,
            key=self._key,
            group=self._group_name,
            progress=self._progress,
            submitted_at=_wall_time(self._submitted),
            started_at=None if started is None else _wall_time(started),
            finished_at=None if finished is None else _wall_time(finished),
            run_time=None if started is None or until is None else until - started,
        )

    def cancel(self, msg: Any | None = None) -> bool:
        """Cancel the job. A waiting one never runs; a running one keeps its slot while it unwinds."""
        return not self.done() and self._give_up(Status.CANCELLED, msg)

    async def abort(self) -> None:
        if self._outcome is None:
            self._engine.outcomes.stop(self, Status.CANCELLED, None)
        if self._phase != OVER:
            self._plain = False
            self._stopped = self._stopped or asyncio.Event()
            await self._stopped.wait()

    def _has_stopped(self) -> bool:
        return self._phase == OVER

    def _wait_begins(self, waiter: HasContext) -> None:
        self._engine.loans.lend(waiter, self, self)

    def _give_up(self, status: Status, payload: Any) -> bool:
        """End this handle early, and with it the job unless it has other handles."""
        return self._engine.outcomes.stop(self, status, payload)

    def _live_handle(self) -> TaskFuture[Any]:
        """A handle that ends as the job does."""
        return self

    def _resolve(self, status: Status, payload: Any) -> None:
        """Hand the outcome to whoever waits. `payload` is the result, error or cancel message."""
        resolve(self, status, payload)

    def _released(self) -> None:
        """The job has finished and none of its code still runs."""
        if self._stopped is not None:
            self._stopped.set()

    def _inside(self) -> JobContext:
        return RunningJob(self)


class PlacedJob(Job):
    """A job with a priority, cost, delay or group. Slots hold them more cheaply than an instance's dictionary."""

    __slots__ = ("_cost", "_due", "_group", "_group_limit", "_group_name", "_priority")


def resolve(handle: TaskFuture[Any], status: Status, payload: Any) -> None:
    if status is COMPLETED:
        set_result(handle, payload)
    elif status is Status.CANCELLED:
        set_cancelled(handle, payload)
    else:
        set_exception(handle, payload)
        if status is Status.INTERRUPTED:
            mark_retrieved(handle)  # the close report has told of it
    if handle._waiters:
        handle._end_waits()


class RunningJob(JobContext):
    """The inside view of a job that runs on the loop or on a thread."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self.attempt = job._attempts

    # Properties, so that middleware which reads none of them costs next to nothing.
    @property
    def id(self) -> str:  # type: ignore[override]
        return self._job.id

    @property
    def task(self) -> str:  # type: ignore[override]
        return self._job._name

    @property
    def queue_name(self) -> str:  # type: ignore[override]
        return self._job._engine.name

    @property
    def stop_requested(self) -> bool:
        return self._job._stop is not None

    @property
    def queue(self) -> Submitter:
        return self._job._engine.front

    def _publish(self, progress: Progress) -> None:
        self._job._progress = progress


def _wall_time(monotonic: float) -> datetime:
    global _WALL_CLOCK_OFFSET
    offset = time.time() - time.monotonic()
    # Kept steady so that two snapshots agree, unless the clock was set or the machine slept.
    if abs(offset - _WALL_CLOCK_OFFSET) > 0.25:
        _WALL_CLOCK_OFFSET = offset
    return datetime.fromtimestamp(monotonic + _WALL_CLOCK_OFFSET, UTC)
