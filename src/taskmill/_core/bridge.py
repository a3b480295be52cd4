"""Reaching an event loop from other threads, and the background loop for programs that have none."""

import asyncio
import atexit
import concurrent.futures
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Coroutine
from contextvars import Context, copy_context
from typing import Any
from weakref import WeakValueDictionary

from taskmill._core.errors import QueueClosed
lazy from taskmill._core.backend import Backend

_CALLS_PER_TURN = 500


class Bridge:
    """Runs calls on a loop in the order posted, each in its caller's context, with one wake-up per batch."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.loop = loop
        self._inbox: deque[tuple[Context, Callable[..., object], tuple[Any, ...]]] = deque()
        self._loop_was_told = False
        self._tasks: set[asyncio.Task[Any]] = set()

    @property
    def backlog(self) -> int:
        return len(self._inbox)

    def is_here(self) -> bool:
        return asyncio._get_running_loop() is self.loop

    def refuse_own_loop(self) -> None:
        if self.is_here():
            raise RuntimeError("a blocking call on the queue's own event loop would never return; await instead")

    def post(self, function: Callable[..., object], *args: Any) -> None:
        self._check_loop()
        self._inbox.append((copy_context(), function, args))
        if not self._loop_was_told:
            self._loop_was_told = True
            self.loop.call_soon_threadsafe(self.drain, _CALLS_PER_TURN, context=Context())

    def drain(self, most: int = sys.maxsize) -> None:
        self._loop_was_told = False
        inbox = self._inbox
        for _ in range(min(most, len(inbox))):
            if inbox:  # a call may have drained the rest
                context, function, args = inbox.popleft()
                context.run(function, *args)
        if inbox and not self._loop_was_told:
            self._loop_was_told = True
            self.loop.call_soon(self.drain, _CALLS_PER_TURN, context=Context())

    def call[T](self, function: Callable[[], T]) -> T:
        """Call a plain function on the loop, after everything posted so far, and return its result."""
        if self.is_here() or self.loop.is_closed():
            self.drain()
            return function()
        answer: concurrent.futures.Future[T] = concurrent.futures.Future()
        self.post(_answer_with, answer, function)
        return self._wait(answer)

    def run[T](self, start: Callable[[], Coroutine[Any, Any, T]]) -> T:
        """Await `start()` on the loop, and return its result. Ctrl-C cancels it."""
        self.refuse_own_loop()
        answer: concurrent.futures.Future[T] = concurrent.futures.Future()
        started: list[asyncio.Task[T]] = []

        def begin() -> None:
            task = self.loop.create_task(start())
            started.append(task)
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
            task.add_done_callback(lambda _: _answer_with(answer, task.result))

        self.post(begin)
        try:
            return self._wait(answer)
        except KeyboardInterrupt:
            self.post(lambda: started[0].cancel())
            raise

    def _wait[T](self, answer: concurrent.futures.Future[T]) -> T:
        while True:
            try:
                answer.exception(timeout=1)
            except TimeoutError:
                self._check_loop()
            else:
                return answer.result()

    def _check_loop(self) -> None:
        if self.loop.is_closed():
            raise QueueClosed("the event loop that this queue belongs to has closed")


def _answer_with[T](answer: concurrent.futures.Future[T], function: Callable[[], T]) -> None:
    try:
        answer.set_result(function())
    except asyncio.CancelledError:
        answer.set_exception(concurrent.futures.CancelledError())
    except BaseException as error:
        answer.set_exception(error)


class _ProcessState:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.bridges: WeakValueDictionary[int, Bridge] = WeakValueDictionary()
        self.background: Bridge | None = None
        self.adopted: dict[Backend, None] = {}


_state = _ProcessState()
_inherited: list[object] = []


def _forget_parent() -> None:
    global _state
    _inherited.append(_state)  # finalising the parent's loop here would close sockets that it still uses
    _state = _ProcessState()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_parent)


def process_lock() -> threading.Lock:
    """A lock that a forked child never inherits in its locked state."""
    return _state.lock


def keep_inherited(leftover: object) -> None:
    """Never finalise something of the parent's, whose jobs would run their cleanup in this process too."""
    _inherited.append(leftover)


def bridge_to(loop: asyncio.AbstractEventLoop) -> Bridge:
    with _state.lock:
        return _state.bridges.setdefault(id(loop), Bridge(loop))


def background() -> Bridge:
    """The bridge to this process's background loop."""
    with _state.lock:
        if _state.background is None:
            loop = asyncio.new_event_loop()
            threading.Thread(target=Context().run, args=(loop.run_forever,), name="taskmill-loop", daemon=True).start()
            _state.background = _state.bridges[id(loop)] = Bridge(loop)
            _finish_at_exit()
        return _state.background


def adopt(backend: Backend) -> None:
    """Put a queue on the background loop, and close it when the program ends."""
    with _state.lock:
        _state.adopted = {other: None for other in _state.adopted if not other.closing().is_set()} | {backend: None}
    background().call(backend.claim_running_loop)


def _finish_at_exit() -> None:
    # Exit hooks run last to first, and jobs need what these two modules shut down in theirs.
    import multiprocessing.util  # noqa: F401

    if threading.main_thread().is_alive():
        threading._register_atexit(_join_adopted, getattr(sys.modules["__main__"], "__file__", None))  # type: ignore[attr-defined]
    atexit.register(_close_adopted)


def _ended_badly() -> bool:
    """As when an `async with` block raises, an uncaught error or Ctrl-C does not wait for jobs."""
    return hasattr(sys, "last_value") and not hasattr(sys, "ps1")


def _join_adopted(script: str | None) -> None:
    if script is not None:
        # Python drops this when the script's last line has run, and a new job process finds its tasks by it.
        vars(sys.modules["__main__"]).setdefault("__file__", script)
    if _state.background is not None and not _ended_badly():
        for backend in list(_state.adopted):
            _state.background.run(backend.finish_before_exit)


def _close_adopted() -> None:
    while _state.background is not None and _state.adopted:
        backend, _ = _state.adopted.popitem()
        _state.background.run(lambda: backend.close(0 if _ended_badly() else None))  # noqa: B023
