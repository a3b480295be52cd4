"""The exceptions that taskmill raises, and `Snooze`, which jobs raise."""

import asyncio

from taskmill._core.durations import Duration, to_seconds


class TaskmillError(Exception):
    """Base of every error that is particular to taskmill."""


class QueueFull(TaskmillError, asyncio.QueueFull):
    """The backlog is at `max_waiting` and the caller chose not to wait."""


class QueueClosed(TaskmillError, RuntimeError):
    """The queue no longer accepts jobs."""


class JobTimeout(TaskmillError, TimeoutError):
    """The job's last attempt ran past its `timeout`."""


class JobInterrupted(TaskmillError):
    """The queue closed before the job could finish."""


class JobCrashed(TaskmillError, RuntimeError):
    """The job ended in a way that cannot be raised in its awaiter: it exited, or its process died."""


class JobDeadlock(TaskmillError, RuntimeError):
    """A job began a wait that could never end."""


class HookFailed(TaskmillError):
    """A `before` or `after` hook raised. `phase` names which, and `__cause__` is its error."""

    phase: str


class Snooze(Exception):
    """Raise this in a job to run it again after `delay`, without using a retry."""

    def __init__(self, delay: Duration) -> None:
        self.delay = to_seconds("Snooze delay", delay)
        super().__init__(self.delay)
