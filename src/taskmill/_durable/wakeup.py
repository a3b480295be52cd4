"""A flag that one coroutine sleeps on."""

import asyncio
from collections.abc import Coroutine
from contextvars import Context
from typing import Any


class Wakeup:
    def __init__(self) -> None:
        self._is_set = False
        self._sleeper: asyncio.Future[None] | None = None

    def set(self) -> None:
        self._is_set = True
        if self._sleeper is not None and not self._sleeper.done():
            self._sleeper.set_result(None)

    async def wait(self, timeout: float | None = None) -> None:
        """Return once `set` was called since the last wait, or at the timeout."""
        if not self._is_set:
            loop = asyncio.get_running_loop()
            self._sleeper = loop.create_future()
            timer = None if timeout is None else loop.call_later(max(timeout, 0.001), self.set)
            try:
                await self._sleeper
            finally:
                self._sleeper = None
                if timer is not None:
                    timer.cancel()
        self._is_set = False


def start_service(coroutine: Coroutine[Any, Any, None], name: str) -> asyncio.Task[None]:
    """A task that belongs to no job and no request, whoever happened to start it."""
    return asyncio.Task(coroutine, name=f"taskmill-{name}", context=Context())


async def stop_services(*tasks: asyncio.Task[None] | None) -> None:
    started = [task for task in tasks if task is not None]
    for task in started:
        task.cancel()
    if started:
        await asyncio.wait(started)
