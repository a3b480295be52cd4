"""`feed`: poll for pending items, and run each one that is not in flight."""

import asyncio
import contextlib
import inspect
import logging
from collections.abc import AsyncIterable, Callable, Hashable
from typing import Any

from taskmill._core.durations import Duration, to_seconds
from taskmill._core.errors import QueueClosed
from taskmill._core.future import TaskFuture
from taskmill._core.options import Overrides, check_callable, check_plain_function
lazy from taskmill._core.backend import Backend

log = logging.getLogger("taskmill")


async def feed(
    backend: Backend,
    overrides: Overrides | None,
    source: Callable[[], Any],
    fn: Callable[[Any], object],
    key: Callable[[Any], Hashable] | None,
    every: Duration,
) -> None:
    check_callable("source", source)
    key_of = _item_itself if key is None else check_plain_function("key", key)
    interval = to_seconds("every", every, positive=True)
    backend.check(overrides, fn)
    backend.claim_running_loop()
    closing = backend.closing()
    in_flight: dict[Hashable, TaskFuture[Any]] = {}
    while not closing.is_set():
        # Only here, before the read: an item that finishes later may still show in that read as pending.
        in_flight = {name: future for name, future in in_flight.items() if not future._has_stopped()}
        for item in await _poll(source):
            name = key_of(item)
            if name not in in_flight:
                try:
                    in_flight[name] = await backend.submit(overrides, fn, (item,), None, always_wait=True)
                except QueueClosed:
                    return
                in_flight[name]._watch()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(interval):
                await closing.wait()


def _item_itself(item: Any) -> Hashable:
    if not isinstance(item, Hashable):
        raise TypeError(f"feed cannot tell {type(item).__name__} items apart; pass key=, such as a row's id")
    return item


async def _poll(source: Callable[[], Any]) -> list[Any]:
    try:
        found = source() if inspect.iscoroutinefunction(source) else await asyncio.to_thread(_read, source)
        if inspect.isawaitable(found):
            found = await found
        return [item async for item in found] if isinstance(found, AsyncIterable) else list(found)
    except Exception:
        log.exception("the source of a feed raised; it will be polled again")
        return []


def _read(source: Callable[[], Any]) -> Any:
    """On a thread, since both a plain function and the cursor or generator it returns may block."""
    found = source()
    return found if inspect.isawaitable(found) or isinstance(found, AsyncIterable) else list(found)
