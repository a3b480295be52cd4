"""The read-only values that describe jobs and queues."""

import enum
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple


class Status(enum.StrEnum):
    """Where a job stands. Every status but the first two is final."""

    WAITING = "waiting"
    RUNNING = "running"
    COMPLETED = "completed"
    FAILED = "failed"
    TIMED_OUT = "timed_out"
    CANCELLED = "cancelled"
    INTERRUPTED = "interrupted"

    @property
    def is_final(self) -> bool:
        return self is not Status.WAITING and self is not Status.RUNNING


class Progress(NamedTuple):
    """What a job last passed to `current_job().report()`."""

    done: float
    total: float | None = None
    message: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class JobInfo:
    """A snapshot of one job. Times are in UTC, and `started_at` is that of the latest attempt."""

    id: str
    task: str
    queue: str
    status: Status
    attempts: int = 0
    priority: int = 0
    key: str | None = None
    group: str | None = None
    progress: Progress | None = None
    submitted_at: datetime
    started_at: datetime | None = None
    finished_at: datetime | None = None
    run_time: float | None = None
    """Seconds that the latest attempt took, or has taken so far."""


class Timing(NamedTuple):
    """Seconds, over all attempts that have ended."""

    mean: float
    max: float


class ThreadStats(NamedTuple):
    """`abandoned` threads still run a job that was timed out or cancelled."""

    alive: int
    peak: int
    abandoned: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Stats:
    """A snapshot of a `TaskQueue`."""

    name: str
    waiting: int
    running: int
    completed: int
    failed: int
    timed_out: int
    cancelled: int
    interrupted: int
    retried: int
    concurrency: int
    max_waiting: int
    free_slots: int
    free_capacity: int
    """How many more jobs can be submitted before the queue is full."""
    paused: bool
    closed: bool
    threads: ThreadStats
    wait_time: Timing
    run_time: Timing


@dataclass(frozen=True, slots=True)
class UnfinishedJob:
    """Enough of a job to submit it again: `queue.submit(job.fn, *job.args, **job.kwargs)`."""

    id: str
    task: str
    fn: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class CloseReport:
    """The jobs that `close` gave up on."""

    not_started: list[UnfinishedJob] = field(default_factory=list)
    interrupted: list[UnfinishedJob] = field(default_factory=list)
