"""What subscribers and middleware are given."""

import logging
from collections.abc import Awaitable, Callable
from inspect import iscoroutinefunction
from typing import Any, Literal, NamedTuple

from taskmill._core.context import JobContext
from taskmill._core.future import TaskFuture
from taskmill._core.options import check_callable

log = logging.getLogger("taskmill")

EventKind = Literal[
    "submitted", "started", "slow", "retrying", "completed", "failed", "timed_out", "cancelled", "interrupted"
]

Middleware = Callable[[JobContext, Callable[[], Awaitable[Any]]], Awaitable[Any]]
"""`async def middleware(job, call_next)`: runs around each attempt, and returns its result."""


class Event(NamedTuple):
    """One step in a job's life."""

    kind: EventKind
    job: TaskFuture[Any]
    error: BaseException | None = None


class Subscribers(list[Callable[[Event], object]]):
    """False while empty, which is all that an unobserved job tests."""

    def add(self, callback: Callable[[Event], object]) -> Callable[[], None]:
        if iscoroutinefunction(check_callable("a subscriber", callback)):
            raise TypeError("a subscriber is called, not awaited, so it must be a plain function")
        self.append(callback)

        def unsubscribe() -> None:
            if callback in self:
                self.remove(callback)

        return unsubscribe

    def emit(self, kind: str, job: TaskFuture[Any], error: BaseException | None = None) -> None:
        event = tuple.__new__(Event, (kind, job, error))  # skips the generated __new__, which is Python
        for callback in self[:]:
            try:
                callback(event)
            except Exception:
                log.exception("subscriber %r raised on a %r event", callback, kind)
