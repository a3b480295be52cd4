"""What a kind of queue provides, for `Submitter` to build the public calls on."""

import asyncio
import functools
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from taskmill._core.future import TaskFuture
from taskmill._core.options import Overrides
lazy from taskmill._core.bridge import Bridge

Args = tuple[Any, ...]
Kwargs = dict[str, Any] | None
MakeHandle = Callable[[], TaskFuture[Any]]

_MOST_REMEMBERED = 64


class Backend(ABC):
    watches_on_demand = False
    """Whether a handle learns of its job's end only while someone waits for it."""

    @abstractmethod
    def check(self, overrides: Overrides | None, fn: Any) -> None:
        """Raise if `fn` cannot be called with one item for a job here."""

    @abstractmethod
    def check_overrides(self, overrides: Overrides) -> None:
        """Raise if this kind of queue cannot honour the options."""

    @functools.cached_property
    def remembered_overrides(self) -> Callable[..., Overrides]:
        """For options that are numbers, since `options(timeout=5).submit(...)` makes a view per job."""

        @functools.lru_cache(_MOST_REMEMBERED, typed=True)
        def checked(**options: float) -> Overrides:
            overrides = Overrides(options, None)
            self.check_overrides(overrides)
            return overrides

        return checked

    @abstractmethod
    def offer(self, overrides: Overrides | None, fn: Any, args: Args, kwargs: Kwargs) -> TaskFuture[Any] | None:
        """Accept a job if that needs no waiting. `None` means: call `submit`."""

    @abstractmethod
    async def submit(
        self, overrides: Overrides | None, fn: Any, args: Args, kwargs: Kwargs, *, always_wait: bool = False
    ) -> TaskFuture[Any]:
        """Accept a job. With `always_wait`, a full queue is waited for whatever its policy."""

    @abstractmethod
    def submit_nowait(self, overrides: Overrides | None, fn: Any, args: Args, kwargs: Kwargs) -> TaskFuture[Any]: ...

    @abstractmethod
    async def submit_many(self, overrides: Overrides | None, fn: Any, items: list[Any]) -> list[TaskFuture[Any]]: ...

    def stream(self, overrides: Overrides | None) -> Callable[..., TaskFuture[Any] | None]:
        """An `offer` for `map`, which may report a refusal through the future instead."""
        return self.offer

    @abstractmethod
    def read_ahead(self, overrides: Overrides | None, fn: Any) -> int:
        """How many jobs a `map` keeps unfinished or unread."""

    @abstractmethod
    def closing(self) -> asyncio.Event:
        """Set once the queue refuses new jobs."""

    @abstractmethod
    def claim_running_loop(self) -> None:
        """Belong to the running loop, unless the queue has one."""

    @abstractmethod
    def bridge(self) -> Bridge:
        """The way to this queue's loop from another thread. Starts a background loop if it has none."""

    @abstractmethod
    def submit_from_thread(
        self, overrides: Overrides | None, fn: Any, calls: list[tuple[Args, Kwargs]]
    ) -> list[MakeHandle] | None:
        """Accept jobs without waiting for the loop, which calls each result later. `None` means: ask the loop."""

    @abstractmethod
    async def join(self) -> None:
        """Wait for the work that would be lost if the process ended."""

    async def finish_before_exit(self) -> None:
        """The `join` of a program that is ending, which nobody is left to unblock."""
        await self.join()

    @abstractmethod
    async def close(self, timeout: float | None) -> Any: ...
