"""The threads that run blocking jobs.

A trip through the loop costs far more than a short job. So the loop stages the blocking jobs that are next in
line, and a thread that finishes a job takes the next one in the same slot. Before the loop changes anything
about those jobs it calls `recall`, after which its own picture is complete again.
"""

import asyncio
import contextlib
import functools
import itertools
import threading
from collections import deque
from collections.abc import Awaitable
from contextvars import Context, copy_context
from queue import Empty, SimpleQueue
from time import monotonic
from types import CoroutineType
from typing import Any

from taskmill._core.attempt import call_blocking
from taskmill._core.job import READY, RUNNING, STAGED, Job
lazy from taskmill._core.engine import Engine

IDLE_SECONDS = 10.0
_MOST_STAGED = 512

Caller = asyncio.Future[tuple[Any, BaseException | None]]
Inbox = SimpleQueue[tuple[Job, Context, Caller | None] | None]


@functools.lru_cache(maxsize=256)
def _is_awaitable(kind: type) -> bool:
    return issubclass(kind, Awaitable)


class Threads:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._lock = threading.Lock()
        self._idle: dict[Inbox, bool] = {}
        self._outbox: deque[tuple[Job, Caller | None, Any, BaseException | None, Context | None, Job | None]]
        self._outbox = deque()
        self._loop_was_told = False
        self._callers: set[Caller] = set()
        self._numbers = itertools.count(1)
        self._closed = False
        self.alive: set[threading.Thread] = set()
        self.peak = 0
        self.staged: deque[Job] = deque()
        self.abandoned: set[Job | Caller] = set()

    def start(self, job: Job, context: Context, caller: Caller | None = None) -> None:
        try:
            inbox, _ = self._idle.popitem()  # the latest to go idle, so that the others can time out
        except KeyError:
            inbox = SimpleQueue()
            name = f"taskmill-{self._engine.name}-{next(self._numbers)}"
            thread = threading.Thread(target=self._serve, args=(inbox,), name=name, daemon=True)
            try:
                thread.start()
            except RuntimeError as error:  # the system has no thread left
                self._outbox.append((job, caller, None, error, None, None))
                self._engine.loop.call_soon(self.collect)
                return
            self.alive.add(thread)
            self.peak = max(self.peak, len(self.alive))
        inbox.put((job, context, caller))

    async def call(self, job: Job) -> tuple[Any, BaseException | None]:
        """Run the job's function for an attempt that also has work to do on the loop."""
        caller: Caller = self._engine.loop.create_future()
        self._callers.add(caller)
        self.start(job, copy_context(), caller)
        try:
            return await caller
        except asyncio.CancelledError:
            if caller in self._callers:
                self.abandon(job, caller)
            elif not caller.cancelled():
                _discard(caller.result()[0])
            raise
        finally:
            del job  # a traceback may hold this frame

    def abandon(self, job: Job, caller: Caller | None = None) -> None:
        """Stop waiting for the thread that runs `job`."""
        self.abandoned.add(caller or job)
        job._stray_threads += 1
        job._plain = False
        if job._plan.in_process:
            self._engine.processes.kill(job)
        self._engine.count_slots()

    def stage(self, backlog: deque[Job]) -> None:
        staged = self.staged
        for _ in range(min(_MOST_STAGED - len(staged), len(backlog))):
            job = backlog[0]
            if job._phase == READY:
                if not job._plan.thread_only or (not job._plain and job._group is not None):
                    return
                job._phase = STAGED
                staged.append(job)
            backlog.popleft()

    def recall(self) -> None:
        """Take back the staged jobs, and account for all that threads have done."""
        self.unstage()
        if self._outbox:
            self.collect()

    def unstage(self) -> None:
        with self._lock:
            jobs = list(self.staged)
            self.staged.clear()
        if jobs:
            for job in jobs:
                job._phase = READY
            fifo = self._engine.backlog.fifo
            assert fifo is not None, "jobs are unstaged before the backlog gains a second lane"
            fifo.extendleft(reversed(jobs))
            self._engine.wake()

    def collect(self) -> None:
        self._loop_was_told = False
        engine = self._engine
        outbox = self._outbox
        while outbox:
            job, caller, value, error, context, successor = outbox.popleft()
            if successor is not None:
                engine.occupy_slot(successor)
            if caller is not None:
                self._callers.remove(caller)
            if self.abandoned and (caller or job) in self.abandoned:
                self.abandoned.remove(caller or job)
                _discard(value)
                engine.count_slots()
                engine.outcomes.thread_returned(job)
            elif caller is not None:
                if caller.cancelled():
                    _discard(value)
                else:
                    caller.set_result((value, error))
            elif context is not None:
                engine.continue_on_loop(job, value, context)
            else:
                engine.end_attempt(job, value, error)
            # A subscriber that has just heard of `job` may have ended its successor already.
            if successor is not None and (engine.subscribers or not successor._plain) and successor in engine.running:
                engine.announce_start(successor)

    def close(self) -> list[threading.Thread]:
        """End the idle threads, and each busy one when its job returns. Returns all that are alive."""
        with self._lock:
            self._closed = True
            while self._idle:
                self._idle.popitem()[0].put(None)
        return list(self.alive.copy())

    def _serve(self, inbox: Inbox) -> None:
        try:
            while True:
                try:
                    work = inbox.get(timeout=IDLE_SECONDS)
                except Empty:
                    with self._lock:
                        retired = self._idle.pop(inbox, False)
                    if not retired:
                        continue  # the loop has just chosen this thread
                    self._engine.retire_idle_process()
                    return
                if work is None:
                    return
                self._run(inbox, *work)
                del work
        finally:
            self.alive.discard(threading.current_thread())

    def _run(self, inbox: Inbox, job: Job | None, context: Context, caller: Caller | None) -> None:
        staged = self.staged
        while job is not None:
            value, error = _outcome_of(job, context)
            resumes = value is not None and _is_awaitable(type(value))  # type: ignore[arg-type]
            successor = None
            with self._lock:
                if staged and caller is None and not resumes and job._stop is None:
                    successor = staged.popleft()
                    successor._attempts += 1
                    successor._started = monotonic()
                    successor._phase = RUNNING
                    context = successor._context.copy()
                elif self._closed:
                    inbox.put(None)
                else:
                    self._idle[inbox] = True
                self._outbox.append((job, caller, value, error, context if resumes else None, successor))
            if not self._loop_was_told:
                self._loop_was_told = True
                self._tell_loop()
            job = successor
        del value, error, context  # a traceback may hold this frame

    def _tell_loop(self) -> None:
        with contextlib.suppress(RuntimeError):  # the loop closed while this thread was stuck
            self._engine.loop.call_soon_threadsafe(self.collect, context=Context())


def _outcome_of(job: Job, context: Context) -> tuple[Any, BaseException | None]:
    try:
        return context.run(call_blocking, job), None
    except BaseException as error:
        del job, context  # the error's traceback holds this frame
        return None, error


def _discard(value: object) -> None:
    if isinstance(value, CoroutineType):
        value.close()
