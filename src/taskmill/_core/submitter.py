"""The submit calls, written once for every kind of queue."""

import asyncio
from collections.abc import AsyncIterable, Awaitable, Callable, Coroutine, Hashable, Iterable
from types import CoroutineType
from typing import Any, Literal, Protocol, Unpack, overload, runtime_checkable

from taskmill._core.durations import Duration
from taskmill._core.feed import feed
from taskmill._core.future import TaskFuture
from taskmill._core.mapping import MapResults
from taskmill._core.options import Overrides, SubmitOptions
lazy from taskmill._core.backend import Backend
lazy from taskmill._core.blocking import BlockingQueue

type Items[Item] = Iterable[Item] | AsyncIterable[Item]

_NUMBERS = frozenset({int, float})


@runtime_checkable
class Submitter(Protocol):
    """Anything that has the submit calls: a `TaskQueue`, `Router`, `DurableQueue` or `options()` view."""

    _backend: Backend
    _overrides: Overrides | None

    @overload
    async def submit[**P, T](
        self, fn: Callable[P, Awaitable[T]], /, *args: P.args, **kwargs: P.kwargs
    ) -> TaskFuture[T]: ...
    @overload
    async def submit[**P, T](self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> TaskFuture[T]: ...
    @overload
    async def submit[T](self, fn: Coroutine[Any, Any, T], /) -> TaskFuture[T]: ...
    @overload
    async def submit(self, fn: str, /, *args: Any, **kwargs: Any) -> TaskFuture[Any]: ...
    async def submit(self, fn: Any, /, *args: Any, **kwargs: Any) -> TaskFuture[Any]:
        """Make a job of `fn(*args, **kwargs)` and return its future. Every keyword goes to `fn`."""
        try:
            future = self._backend.offer(self._overrides, fn, args, kwargs)
            if future is None:
                return await self._backend.submit(self._overrides, fn, args, kwargs)
            return future
        except BaseException:
            close_unstarted(fn)
            raise

    @overload
    def submit_nowait[**P, T](
        self, fn: Callable[P, Awaitable[T]], /, *args: P.args, **kwargs: P.kwargs
    ) -> TaskFuture[T]: ...
    @overload
    def submit_nowait[**P, T](self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> TaskFuture[T]: ...
    @overload
    def submit_nowait[T](self, fn: Coroutine[Any, Any, T], /) -> TaskFuture[T]: ...
    def submit_nowait(self, fn: Any, /, *args: Any, **kwargs: Any) -> TaskFuture[Any]:
        """`submit` for plain code on the loop. Raises `QueueFull` instead of waiting. In memory only."""
        try:
            return self._backend.submit_nowait(self._overrides, fn, args, kwargs)
        except BaseException:
            close_unstarted(fn)
            raise

    @overload
    async def submit_many[Item, T](
        self, fn: Callable[[Item], Awaitable[T]], iterable: Items[Item]
    ) -> list[TaskFuture[T]]: ...
    @overload
    async def submit_many[Item, T](self, fn: Callable[[Item], T], iterable: Items[Item]) -> list[TaskFuture[T]]: ...
    @overload
    async def submit_many(self, fn: str, iterable: Items[Any]) -> list[TaskFuture[Any]]: ...
    async def submit_many(self, fn: Any, iterable: Items[Any]) -> list[TaskFuture[Any]]:
        """Make a job of `fn(item)` for each item, and return the futures in that order."""
        self._backend.check(self._overrides, fn)
        # Read first, so that an iterable which raises leaves no job without a handle.
        listed = [item async for item in iterable] if isinstance(iterable, AsyncIterable) else list(iterable)
        return await self._backend.submit_many(self._overrides, fn, listed)

    # fmt: off
    @overload
    def map[Item, T](
        self, fn: Callable[[Item], Awaitable[T]], iterable: Items[Item], *, ordered: bool = ...,
        return_exceptions: Literal[False] = ..., with_input: Literal[False] = ...,
        progress: bool | str = ..., total: int | None = ...,
    ) -> MapResults[T]: ...
    @overload
    def map[Item, T](
        self, fn: Callable[[Item], Awaitable[T]], iterable: Items[Item], *, ordered: bool = ...,
        return_exceptions: Literal[False] = ..., with_input: Literal[True],
        progress: bool | str = ..., total: int | None = ...,
    ) -> MapResults[tuple[Item, T]]: ...
    @overload
    def map[Item, T](
        self, fn: Callable[[Item], Awaitable[T]], iterable: Items[Item], *, ordered: bool = ...,
        return_exceptions: bool, with_input: Literal[False] = ...,
        progress: bool | str = ..., total: int | None = ...,
    ) -> MapResults[T | BaseException]: ...
    @overload
    def map[Item, T](
        self, fn: Callable[[Item], Awaitable[T]], iterable: Items[Item], *, ordered: bool = ...,
        return_exceptions: bool, with_input: Literal[True],
        progress: bool | str = ..., total: int | None = ...,
    ) -> MapResults[tuple[Item, T | BaseException]]: ...
    @overload
    def map[Item, T](
        self, fn: Callable[[Item], T], iterable: Items[Item], *, ordered: bool = ...,
        return_exceptions: Literal[False] = ..., with_input: Literal[False] = ...,
        progress: bool | str = ..., total: int | None = ...,
    ) -> MapResults[T]: ...
    @overload
    def map[Item, T](
        self, fn: Callable[[Item], T], iterable: Items[Item], *, ordered: bool = ...,
        return_exceptions: Literal[False] = ..., with_input: Literal[True],
        progress: bool | str = ..., total: int | None = ...,
    ) -> MapResults[tuple[Item, T]]: ...
    @overload
    def map[Item, T](
        self, fn: Callable[[Item], T], iterable: Items[Item], *, ordered: bool = ...,
        return_exceptions: bool, with_input: Literal[False] = ...,
        progress: bool | str = ..., total: int | None = ...,
    ) -> MapResults[T | BaseException]: ...
    @overload
    def map[Item, T](
        self, fn: Callable[[Item], T], iterable: Items[Item], *, ordered: bool = ...,
        return_exceptions: bool, with_input: Literal[True],
        progress: bool | str = ..., total: int | None = ...,
    ) -> MapResults[tuple[Item, T | BaseException]]: ...
    @overload
    def map(
        self, fn: str, iterable: Items[Any], *, ordered: bool = ...,
        return_exceptions: bool = ..., with_input: bool = ...,
        progress: bool | str = ..., total: int | None = ...,
    ) -> MapResults[Any]: ...
    # fmt: on
    def map(
        self,
        fn: Any,
        iterable: Items[Any],
        *,
        ordered: bool = True,
        return_exceptions: bool = False,
        with_input: bool = False,
        progress: bool | str = False,
        total: int | None = None,
    ) -> MapResults[Any]:
        """Iterate over `fn(item)` for each item, reading a bounded way ahead.

        `progress` shows a bar on standard error; a string is its label. Use the result as an async context
        manager to have unfinished jobs cancelled when you leave early.
        """
        return MapResults(
            self._backend, self._overrides, fn, iterable, ordered, return_exceptions, with_input, progress, total
        )

    async def feed[Item](
        self,
        source: Callable[[], Awaitable[Iterable[Item]] | Items[Item]],
        fn: Callable[[Item], object],
        *,
        key: Callable[[Item], Hashable] | None = None,
        every: Duration = 1.0,
    ) -> None:
        """Poll `source()` and submit `fn(item)` for each item that is not in flight, until the queue closes."""
        await feed(self._backend, self._overrides, source, fn, key, every)

    def options(self, **options: Unpack[SubmitOptions]) -> Submitter:
        """A cheap, reusable view of this queue whose jobs have these options."""
        backend = self._backend
        if self._overrides is None and _NUMBERS.issuperset(map(type, options.values())):
            return _View(backend, backend.remembered_overrides(**options))
        overrides = Overrides(options, self._overrides)
        backend.check_overrides(overrides)
        return _View(backend, overrides)

    def blocking(self) -> BlockingQueue:
        """The same calls for synchronous code."""
        if asyncio._get_running_loop() is not None:
            self._backend.claim_running_loop()
        return BlockingQueue(self)


class _View(Submitter):
    def __init__(self, backend: Backend, overrides: Overrides) -> None:
        self._backend = backend
        self._overrides = overrides


def close_unstarted(fn: object) -> None:
    """Close a refused coroutine object, which would otherwise warn that it was never awaited."""
    if isinstance(fn, CoroutineType) and not fn.cr_running and not fn.cr_suspended:
        fn.close()
