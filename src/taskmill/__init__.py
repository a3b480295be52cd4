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

# Loaded on first use, so that `import taskmill` costs an in-memory program nothing more.
_LAZY = {
    "BlockingFuture": "_core.blocking_future",
    "BlockingQueue": "_core.blocking",
}

__all__ = [
    "BlockingFuture",
    "BlockingQueue",
    "CloseReport",
    "Event",
    "HookFailed",
    "JobContext",
    "JobCrashed",
    "JobDeadlock",
    "JobInfo",
    "JobInterrupted",
    "JobOptions",
    "JobTimeout",
    "MapResults",
    "Middleware",
    "Progress",
    "QueueClosed",
    "QueueFull",
    "Router",
    "Snooze",
    "Stats",
    "Status",
    "Submitter",
    "TaskFuture",
    "TaskQueue",
    "TaskmillError",
    "UnfinishedJob",
    "current_job",
    "in_job",
    "task",
]

if not TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name: str) -> Any:
        if name not in _LAZY:
            raise AttributeError(f"module 'taskmill' has no attribute {name!r}")
        return getattr(import_module(f"taskmill.{_LAZY[name]}"), name)
