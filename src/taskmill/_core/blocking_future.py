"""The handle that synchronous code gets for a job."""

import concurrent.futures
import contextlib
import math
import weakref
from collections.abc import Callable
from contextvars import Context
from typing import Any

from taskmill._core.backend import MakeHandle
from taskmill._core.bridge import Bridge
from taskmill._core.context import CURRENT
from taskmill._core.durations import Duration, to_seconds
from taskmill._core.errors import QueueClosed
from taskmill._core.future import TaskFuture, is_wait
from taskmill._core.info import JobInfo, Status


class BlockingFuture[T](concurrent.futures.Future[T]):
    """A `concurrent.futures.Future` that also has `id`, `status`, `info()` and `abort()`."""

    _source: TaskFuture[T] | None = None
    _refusal: Exception | None = None

    def __init__(self, bridge: Bridge, *, on_demand: bool) -> None:
        super().__init__()
        self._bridge = bridge
        self._linked = not on_demand
        if on_demand or CURRENT.get() is not None:
            self._waiters = _NoticedWaiters(self)

    @property
    def id(self) -> str:
        return self._handle().id

    @property
    def status(self) -> Status:
        return self._handle().status

    def info(self) -> JobInfo:
        return self._handle().info()

    def refresh(self) -> JobInfo:
        """Read the job's state again, and return `info()`."""
        return self._bridge.run(self._handle().refresh)

    def abort(self) -> None:
        """Stop the job itself, wherever it runs, and return once it has stopped."""
        self._bridge.run(self._handle().abort)
        self._bridge.call(self._copy_outcome)

    def wait(self, timeout: Duration | None = None) -> bool:
        """Return `True` once the job has finished, or `False` at the timeout. Never raises the job's error."""
        seconds = None if timeout is None else to_seconds("timeout", timeout, endless=True)
        with contextlib.suppress(TimeoutError, concurrent.futures.CancelledError):
            self._wait(None if seconds == math.inf else seconds)
        return self.done()

    def cancel(self) -> bool:
        """As `TaskFuture.cancel`: unlike an executor's future, it also stops a running in-memory job."""
        if not super().done():
            self._bridge.call(self._cancel_source)
        return self.cancelled()

    def running(self) -> bool:
        return self.status is Status.RUNNING

    def done(self) -> bool:
        self._link()
        return super().done()

    def add_done_callback(self, fn: Callable[[concurrent.futures.Future[T]], object]) -> None:
        self._link()
        if is_wait(fn):  # `asyncio.wrap_future`
            self._begin_wait()
            # The wrapper takes the error over without calling `exception`.
            super().add_done_callback(lambda done: done.cancelled() or done.exception())
        super().add_done_callback(fn)

    def result(self, timeout: float | None = None) -> T:
        if self.exception(timeout) is None:
            return self._result  # type: ignore[return-value]  # final now, so it needs no second lock
        return super().result()

    def exception(self, timeout: float | None = None) -> BaseException | None:
        error = self._wait(timeout)
        if error is not None and self._source is not None:
            self._source.exception()  # so that it is not logged as never retrieved
        return error

    def _wait(self, timeout: float | None) -> BaseException | None:
        if super().done():
            return super().exception()
        if timeout != 0:
            self._bridge.refuse_own_loop()
        self._begin_wait()
        try:
            return super().exception(timeout)
        finally:
            self._end_wait()

    def _begin_wait(self) -> None:
        self._link()
        if CURRENT.get() is not None:
            self._bridge.post(self._lend_slot)

    def _end_wait(self) -> None:
        if CURRENT.get() is not None and not super().done():
            with contextlib.suppress(QueueClosed):
                self._bridge.post(self._take_slot_back)

    def _link(self) -> None:
        if not self._linked:
            self._linked = True
            source = self._source
            if source is not None and source.done() and not source.cancelled():
                self._copy_outcome()  # it was read along with an earlier handle, which saves a trip to the loop
            else:
                self._bridge.post(self._follow_source)

    def _handle(self) -> TaskFuture[T]:
        if self._source is None:
            self._bridge.call(lambda: None)
        if self._source is None:
            raise self._refusal or QueueClosed("the queue's event loop ended before it took the job")
        return self._source

    # The rest runs on the loop.

    def _attach(self, make_handle: MakeHandle) -> None:
        try:
            self._source = make_handle()
        except Exception as error:  # the queue closed while the job was on its way
            self._refusal = error
            self.set_exception(error)
        else:
            if self._linked:
                self._follow_source()

    def _follow_source(self) -> None:
        if self._source is not None:
            self._source.add_done_callback(self._copy_outcome, context=Context())

    def _cancel_source(self) -> None:
        if self._source is not None:
            self._source.cancel()
            self._copy_outcome()

    def _copy_outcome(self, _: object = None) -> None:
        source = self._source
        if source is None or not source.done() or super().done():
            return
        if source.cancelled():
            super().cancel()
            self.set_running_or_notify_cancel()
            return
        try:
            if (error := source._peek_error()) is not None:
                self.set_exception(error)
            else:
                self.set_result(source.result())
        except concurrent.futures.InvalidStateError:
            pass  # `_link` on another thread was first

    def _lend_slot(self) -> None:
        if self._source is not None and not self._source.done() and (waiter := CURRENT.get()) is not None:
            self._source._wait_begins(waiter)

    def _take_slot_back(self) -> None:
        if self._source is not None:
            self._source._wait_ends(CURRENT.get())


class _NoticedWaiters(list[Any]):
    """`concurrent.futures.wait` and `as_completed` call no method of a future: they only join this list."""

    def __init__(self, future: BlockingFuture[Any]) -> None:
        self._future = weakref.proxy(future)

    def append(self, waiter: Any) -> None:
        super().append(waiter)
        self._future._begin_wait()

    def remove(self, waiter: Any) -> None:
        super().remove(waiter)
        self._future._end_wait()
