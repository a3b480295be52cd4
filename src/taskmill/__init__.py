"""An asyncio task queue with awaitable results: in memory, on SQLite or on PostgreSQL."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from taskmill._core.blocking import BlockingQueue
    from taskmill._core.blocking_future import BlockingFuture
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

# Loaded on first use, so that an in-memory program loads no store, and `taskmill --help` not even asyncio.
_NAMES = {
    "_core.blocking": "BlockingQueue",
    "_core.blocking_future": "BlockingFuture",
    "_core.context": "JobContext current_job in_job",
    "_core.errors": "HookFailed JobCrashed JobDeadlock JobInterrupted JobTimeout QueueClosed QueueFull Snooze"
    " TaskmillError",
    "_core.events": "Event Middleware",
    "_core.future": "TaskFuture",
    "_core.info": "CloseReport JobInfo Progress Stats Status UnfinishedJob",
    "_core.mapping": "MapResults",
    "_core.options": "JobOptions",
    "_core.queue": "TaskQueue",
    "_core.router": "Router",
    "_core.submitter": "Submitter",
    "_core.task": "task",
    "_durable.inspection": "JobFilter",
    "_durable.queue": "DurableQueue",
    "_durable.views": "ErrorInfo FailedAttempt FailureGroup JobDetails Period QueueStats ScheduleInfo"
    " StoredJobInfo StoreStats WorkerInfo",
    "_durable.worker": "Worker",
    "_stores.errors": "JobConflict JobFailed JobNotFound LeaseLost StoreError StoreUnavailable",
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names.split()}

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
        if name not in _HOMES:
            raise AttributeError(f"module 'taskmill' has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f"taskmill.{_HOMES[name]}"), name)
        return value

    def __dir__() -> list[str]:
        return [*__all__, *(name for name in globals() if name.startswith("__"))]
