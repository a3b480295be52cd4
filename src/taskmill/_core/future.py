"""`TaskFuture`: the handle that every kind of queue gives for a job."""

import asyncio
import functools
from collections.abc import Callable
from contextvars import Context
from typing import Any, NoReturn, Self

from taskmill._core.context import CURRENT, HasContext
from taskmill._core.durations import Duration, to_seconds
from taskmill._core.info import JobInfo, Status

# A handle refuses these from outside, so the queues call the base class.
set_result: Callable[[asyncio.Future[Any], Any], None] = asyncio.Future.set_result
set_exception: Callable[[asyncio.Future[Any], BaseException], None] = asyncio.Future.set_exception
set_cancelled: Callable[[asyncio.Future[Any], Any], bool] = asyncio.Future.cancel
mark_retrieved: Callable[[asyncio.Future[Any]], object] = asyncio.Future.exception
_add_done_callback = asyncio.Future.add_done_callback


class TaskFuture[T](asyncio.Future[T]):
    """A job's result, to come. It is a real `asyncio.Future`."""

    _waiters: list[Any] | None = None
    """The jobs that wait for this handle."""

    @property
    def id(self) -> str:
        """The job's unique id."""
        raise NotImplementedError

    @property
    def status(self) -> Status:
        """Where the job stands. For a stored job, the last seen."""
        raise NotImplementedError

    def info(self) -> JobInfo:
        """A snapshot of the job. For a stored job, the last seen."""
        raise NotImplementedError

    async def refresh(self) -> JobInfo:
        """Read the job's state again, and return `info()`."""
        return self.info()

    async def abort(self) -> None:
        """Stop the job itself, wherever it runs, and return once it has stopped."""
        raise NotImplementedError

    async def wait(self, timeout: Duration | None = None) -> bool:
        """Return `True` once the job has finished, or `False` at the timeout.

        It never raises the job's error and never cancels the job.
        """
        seconds = None if timeout is None else to_seconds("timeout", timeout, endless=True)
        if not self.done():
            if self.get_loop() is not asyncio.get_running_loop():
                raise RuntimeError("this job's handle belongs to another event loop; use a handle of queue.blocking()")
            await asyncio.wait([self], timeout=seconds)
        return self.done()

    def add_done_callback(self, fn: Callable[[Self], object], /, *, context: Context | None = None) -> None:
        # Every way of waiting for a future comes through here, which is how a parent's wait is seen.
        waiter = CURRENT.get()
        if waiter is not None and not self.done() and is_wait(fn):
            self._wait_begins(waiter)
        if context is None:
            _add_done_callback(self, fn)
        else:
            _add_done_callback(self, fn, context=context)

    def remove_done_callback(self, fn: Callable[[Self], object], /) -> int:
        removed = super().remove_done_callback(fn)
        if removed and self._waiters and (waiter := CURRENT.get()) is not None and is_wait(fn):
            self._wait_ends(waiter)
        return removed

    def set_result(self, result: T, /) -> NoReturn:
        raise RuntimeError("only the job sets the result of a TaskFuture")

    def set_exception(self, exception: type | BaseException, /) -> NoReturn:
        raise RuntimeError("only the job sets the exception of a TaskFuture")

    def _watch(self) -> None:
        """Make sure that this handle learns when its job ends."""

    def _wait_begins(self, waiter: HasContext) -> None:
        """The job `waiter` now waits for this handle."""

    def _note_waiter(self, waiter: object) -> None:
        if self._waiters is None:
            self._waiters = []
        self._waiters.append(waiter)

    def _wait_ends(self, waiter: Any) -> None:
        if self._waiters and waiter in self._waiters:
            self._waiters.remove(waiter)
            waiter._engine.loans.take_back(waiter, self)

    def _end_waits(self) -> None:
        """Give the waiting jobs their slots back, before anything else can start in them."""
        while self._waiters:
            waiter = self._waiters.pop()
            waiter._engine.loans.take_back(waiter, self)

    def _has_stopped(self) -> bool:
        """Whether the job has finished and none of its code still runs."""
        return self.done()

    def _peek_error(self) -> BaseException | None:
        """The error, without counting as its retrieval."""
        return self._exception

    def __repr__(self) -> str:
        info = self.info()
        return f"<TaskFuture {info.task} {info.id} {info.status}>"


def is_wait(callback: Any) -> bool:
    """Tell a task's wake-up, `gather`, `wait` and the like from a callback of the user's own."""
    if isinstance(getattr(callback, "__self__", None), asyncio.Task):
        return True
    if isinstance(callback, functools.partial):
        callback = callback.func
    return str(getattr(callback, "__module__", "")).startswith(("asyncio.", "taskmill._core.mapping"))
