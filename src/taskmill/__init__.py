"""An asyncio task queue with awaitable results: in memory, on SQLite or on PostgreSQL."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from taskmill._core.context import JobContext, current_job, in_job
from taskmill._core.errors import (
    HookFailed,
    JobCrashed,
    JobDeadlock,
    JobInterrupted,
    JobTimeout,
    QueueClosed,
    QueueFull,
    Snooze,
    TaskmillError,
)
from taskmill._core.events import Event, Middleware
from taskmill._core.future import TaskFuture
from taskmill._core.info import CloseReport, JobInfo, Progress, Stats, Status, UnfinishedJob
from taskmill._core.mapping import MapResults
from taskmill._core.options import JobOptions
from taskmill._core.queue import TaskQueue
from taskmill._core.router import Router
from taskmill._core.submitter import Submitter
from taskmill._core.task import task

if TYPE_CHECKING:
    from taskmill._core.blocking import BlockingQueue
    from taskmill._core.blocking_future import BlockingFuture
    from taskmill._durable.inspection import JobFilter
    from taskmill._durable.queue import DurableQueue
    from taskmill._durable.views import (
        ErrorInfo,
        FailedAttempt,
        FailureGroup,
        JobDetails,
        Period,
        QueueStats,
        ScheduleInfo,
        StoredJobInfo,
        StoreStats,
        WorkerInfo,
    )
    from taskmill._durable.worker import Worker
    from taskmill._stores.errors import JobConflict, JobFailed, JobNotFound, LeaseLost, StoreError, StoreUnavailable

# Loaded on first use, so that `import taskmill` costs an in-memory program nothing more.
_LAZY = {
    "BlockingFuture": "_core.blocking_future",
    "BlockingQueue": "_core.blocking",
    "DurableQueue": "_durable.queue",
    "Worker": "_durable.worker",
    "JobFilter": "_durable.inspection",
    "ErrorInfo": "_durable.views",
    "FailedAttempt": "_durable.views",
    "FailureGroup": "_durable.views",
    "JobDetails": "_durable.views",
    "Period": "_durable.views",
    "QueueStats": "_durable.views",
    "ScheduleInfo": "_durable.views",
    "StoredJobInfo": "_durable.views",
    "StoreStats": "_durable.views",
    "WorkerInfo": "_durable.views",
    "JobConflict": "_stores.errors",
    "JobFailed": "_stores.errors",
    "JobNotFound": "_stores.errors",
    "LeaseLost": "_stores.errors",
    "StoreError": "_stores.errors",
    "StoreUnavailable": "_stores.errors",
}

__all__ = [
    "BlockingFuture",
    "BlockingQueue",
    "CloseReport",
    "DurableQueue",
    "ErrorInfo",
    "Event",
    "FailedAttempt",
    "FailureGroup",
    "HookFailed",
    "JobConflict",
    "JobContext",
    "JobCrashed",
    "JobDeadlock",
    "JobDetails",
    "JobFailed",
    "JobFilter",
    "JobInfo",
    "JobInterrupted",
    "JobNotFound",
    "JobOptions",
    "JobTimeout",
    "LeaseLost",
    "MapResults",
    "Middleware",
    "Period",
    "Progress",
    "QueueClosed",
    "QueueFull",
    "QueueStats",
    "Router",
    "ScheduleInfo",
    "Snooze",
    "Stats",
    "Status",
    "StoreError",
    "StoreStats",
    "StoreUnavailable",
    "StoredJobInfo",
    "Submitter",
    "TaskFuture",
    "TaskQueue",
    "TaskmillError",
    "UnfinishedJob",
    "Worker",
    "WorkerInfo",
    "current_job",
    "in_job",
    "task",
]

if not TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name: str) -> Any:
        if name not in _LAZY:
            raise AttributeError(f"module 'taskmill' has no attribute {name!r}")
        return getattr(import_module(f"taskmill.{_LAZY[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, *(name for name in globals() if name.startswith("__"))]
