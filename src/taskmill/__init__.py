"""An asyncio task queue with awaitable results: in memory, on SQLite or on PostgreSQL."""

# Loaded on first use, so that an in-memory program loads no store, and `taskmill --help` not even asyncio.
lazy from taskmill._core.blocking import BlockingQueue
lazy from taskmill._core.blocking_future import BlockingFuture
lazy from taskmill._core.context import JobContext, current_job, in_job
lazy from taskmill._core.errors import (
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
lazy from taskmill._core.events import Event, Middleware
lazy from taskmill._core.future import TaskFuture
lazy from taskmill._core.info import CloseReport, JobInfo, Progress, Stats, Status, UnfinishedJob
lazy from taskmill._core.mapping import MapResults
lazy from taskmill._core.options import JobOptions
lazy from taskmill._core.queue import TaskQueue
lazy from taskmill._core.router import Router
lazy from taskmill._core.submitter import Submitter
lazy from taskmill._core.task import task
lazy from taskmill._durable.inspection import JobFilter
lazy from taskmill._durable.queue import DurableQueue
lazy from taskmill._durable.views import (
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
lazy from taskmill._durable.worker import Worker
lazy from taskmill._stores.errors import JobConflict, JobFailed, JobNotFound, LeaseLost, StoreError, StoreUnavailable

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
