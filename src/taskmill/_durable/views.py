"""The read-only values that describe a store."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple, overload

from taskmill._core.info import JobInfo, Progress, Status
from taskmill._durable.values import from_json
from taskmill._stores.procedures.common import WAITING
from taskmill._stores.procedures.reading import JobRow

WaitingFor = Literal["slot", "time", "dependency", "group", "task", "isolation"]

_WAITING_FOR: dict[str, WaitingFor] = {
    "ready": "slot",
    "delayed": "time",
    "dependency": "dependency",
    "group": "group",
    "unrouted": "task",
    "suspect": "isolation",
}
_LATEST_TIME = 253_402_000_000.0


class ErrorInfo(NamedTuple):
    """An error as its worker stored it."""

    type: str
    message: str
    traceback: str


@dataclass(frozen=True, slots=True, kw_only=True)
class StoredJobInfo(JobInfo):
    """A snapshot of a stored job. A job counts as running from the moment that a worker claims it."""

    waiting_for: WaitingFor | None = None
    """`task`: a worker that knows this name. `isolation`: a turn alone, since two workers died holding it."""
    due_at: datetime | None = None
    worker: str | None = None
    error: ErrorInfo | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class FailedAttempt:
    attempt: int
    started_at: datetime | None
    failed_at: datetime
    worker: str | None
    error: ErrorInfo


@dataclass(frozen=True, slots=True, kw_only=True)
class JobDetails:
    """All that is stored about a job. Values are plain JSON, and the lists hold at most 1,000 jobs."""

    info: StoredJobInfo
    args: list[Any]
    kwargs: dict[str, Any]
    result: Any
    failed_attempts: list[FailedAttempt]
    """The latest 100, oldest first."""
    submitted_by: str | None
    """The id of the job that submitted this one."""
    depends_on: list[StoredJobInfo]
    dependants: list[StoredJobInfo]


@dataclass(frozen=True, slots=True, kw_only=True)
class _Counts:
    waiting: int
    running: int
    completed: int
    failed: int
    timed_out: int
    cancelled: int
    ready: int
    """Those of `waiting` that wait only for a slot."""
    delayed: int
    """Those of `waiting` that wait for their time."""
    throughput: float
    """Jobs that finished per second, over about the last minute."""
    oldest_wait: float
    """Seconds for which the longest-waiting ready job has been ready, judged from each end of the line."""


@dataclass(frozen=True, slots=True, kw_only=True)
class QueueStats(_Counts):
    name: str
    paused: bool
    order: str
    limit: int | None
    rate: tuple[int, float] | None
    tasks: dict[str, dict[str, int]]
    """For each task, how many of its jobs have each status."""


@dataclass(frozen=True, slots=True, kw_only=True)
class StoreStats(_Counts):
    """Counts of the jobs that the store holds now. Pruned jobs are not among them."""

    queues: dict[str, QueueStats]
    routes: dict[str, str]
    """The queue of each task that was moved."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Period:
    """What happened in ten seconds, or so far in the current ten."""

    start: datetime
    seconds: float
    completed: int
    failed: int
    """Failed or timed out."""
    backlog: int
    """Jobs that were waiting at the end."""
    mean_wait: float | None
    """Seconds from being due to being claimed."""


@dataclass(frozen=True, slots=True, kw_only=True)
class FailureGroup:
    task: str
    error_type: str
    count: int
    latest: StoredJobInfo


@dataclass(frozen=True, slots=True, kw_only=True)
class WorkerInfo:
    id: str
    host: str
    pid: int
    tasks: list[str]
    slots: dict[str, int]
    running: dict[str, int]
    """Jobs that it holds, by queue. With very short jobs that is more than its slots."""
    started_at: datetime
    last_heartbeat: datetime
    heartbeat_age: float
    alive: bool
    """False once its lease has run out."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ScheduleInfo:
    name: str
    task: str
    cron: str | None
    timezone: str
    every: float | None
    overlap: bool
    declared: bool
    """Whether it comes from `@task`."""
    paused: bool
    args: list[Any]
    kwargs: dict[str, Any]
    next_at: datetime
    last_at: datetime | None
    last_job: str | None


def public_status(stored: str) -> Status:
    return Status.WAITING if stored in WAITING else Status(stored)


@overload
def moment(seconds: float) -> datetime: ...
@overload
def moment(seconds: float | None) -> datetime | None: ...
def moment(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(min(seconds, _LATEST_TIME), UTC)


def error_of(row: JobRow) -> ErrorInfo | None:
    return None if row.outcome is None or row.status == "completed" else ErrorInfo(*from_json(row.outcome))


def job_info(row: JobRow) -> StoredJobInfo:
    until = row.now if row.status == "running" else row.finished_at
    return StoredJobInfo(
        id=row.id,
        task=row.task,
        queue=row.queue,
        status=public_status(row.status),
        attempts=row.attempts,
        priority=-row.urgency,
        key=row.key,
        group=row.group,
        progress=None if row.progress is None else Progress(*from_json(row.progress)),
        submitted_at=moment(row.submitted_at),
        started_at=moment(row.started_at),
        finished_at=moment(row.finished_at),
        run_time=None if row.started_at is None or until is None else max(0.0, until - row.started_at),
        waiting_for=_WAITING_FOR.get(row.detail if row.status == "held" else row.status),
        due_at=moment(row.due_at),
        worker=row.owner if row.status == "running" else None,
        error=error_of(row),
    )
