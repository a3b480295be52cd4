"""`map`: one job per item, a bounded way ahead of whoever reads the results."""

import asyncio
import contextlib
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Awaitable, Iterable, Sized
from typing import Any, Self

from taskmill._core.future import TaskFuture
from taskmill._core.options import Overrides, check_count
from taskmill._core.task import task_name
lazy from taskmill._core.backend import Backend
lazy from taskmill._core.progress_bar import with_bar

_RESULTS_PER_TURN = 256


class MapResults[T]:
    """The results of `queue.map(...)`: an async iterator, and an async context manager that cleans up."""

    def __init__(
        self,
        backend: Backend,
        overrides: Overrides | None,
        fn: Any,
        items: Iterable[Any] | AsyncIterable[Any],
        ordered: bool,
        return_exceptions: bool,
        with_input: bool,
        progress: bool | str,
        total: int | None,
    ) -> None:
        backend.check(overrides, fn)
        total = known_total(items, total)
        source = items if isinstance(items, AsyncIterable) else iter(items)
        window = _Window(backend, overrides, fn, source, ordered)
        self._results: AsyncGenerator[Any] = window.results(return_exceptions, with_input)
        if progress:
            self._results = with_bar(self._results, bar_label(progress, fn), total)

    def __aiter__(self) -> AsyncIterator[T]:
        return self._results

    def __anext__(self) -> Awaitable[T]:
        return anext(self._results)

    async def aclose(self) -> None:
        """Stop reading, and cancel the handles of unfinished jobs."""
        await self._results.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()


def known_total(items: object, total: int | None) -> int | None:
    if total is not None:
        return check_count("total", total, 0, float("inf"))
    with contextlib.suppress(OverflowError):
        return len(items) if isinstance(items, Sized) else None
    return None


def bar_label(progress: bool | str, fn: Any) -> str:
    return progress if isinstance(progress, str) else fn if isinstance(fn, str) else task_name(fn)


class _Window:
    """A reader task submits items while there is room, so a slow source holds back no finished result."""

    def __init__(
        self,
        backend: Backend,
        overrides: Overrides | None,
        fn: Any,
        source: Iterable[Any] | AsyncIterable[Any],
        ordered: bool,
    ) -> None:
        self._backend = backend
        self._overrides = overrides
        self._fn = fn
        self._source = source
        self._ordered = ordered
        self._next_up: deque[TaskFuture[Any]] = deque()
        """In order: every unread job. Otherwise: the finished ones."""
        self._unread: dict[TaskFuture[Any], Any] = {}
        self._room = asyncio.Event()
        self._news = asyncio.Event()
        self._source_error: BaseException | None = None
        self._exhausted = False

    async def results(self, return_exceptions: bool, with_input: bool) -> AsyncGenerator[Any]:
        next_up, unread, room = self._next_up, self._unread, self._room
        reader = asyncio.create_task(self._read(), name="taskmill-map")
        without_pause = 0
        try:
            while True:
                if not next_up:
                    if self._exhausted and not unread:
                        break
                    self._news.clear()
                    await self._news.wait()
                    without_pause = 0
                    continue
                future = next_up[0]
                if not future.done():
                    await self._until_done(future)
                    without_pause = 0
                elif (without_pause := without_pause + 1) > _RESULTS_PER_TURN:
                    await asyncio.sleep(0)
                    without_pause = 0
                next_up.popleft()
                item = unread.pop(future)
                if not room.is_set():
                    room.set()
                try:
                    result = future.result()
                except (Exception, asyncio.CancelledError) as error:
                    if not return_exceptions:
                        raise
                    result = error
                yield (item, result) if with_input else result
            if self._source_error is not None:
                raise self._source_error
        finally:
            reader.cancel()
            for future in list(unread):
                future.cancel()
            await asyncio.wait([reader])

    async def _until_done(self, future: TaskFuture[Any]) -> None:
        done = asyncio.Event()
        future.add_done_callback(lambda _: done.set())
        await done.wait()

    async def _read(self) -> None:
        backend, overrides, fn, unread = self._backend, self._overrides, self._fn, self._unread
        offer = backend.stream(overrides)
        watch = backend.watches_on_demand
        source = self._source
        try:
            size = backend.read_ahead(overrides, fn)
            if isinstance(source, AsyncIterable):
                async with _closing_if_ours(source) as items:
                    async for item in items:
                        future = offer(overrides, fn, (item,), None)
                        self._add(await self._submit(item) if future is None else future, item, watch)
                        if len(unread) >= size:
                            size = await self._wait_for_room()
            else:
                for item in source:
                    future = offer(overrides, fn, (item,), None)
                    self._add(await self._submit(item) if future is None else future, item, watch)
                    if len(unread) >= size:
                        size = await self._wait_for_room()
        except BaseException as error:
            self._source_error = error
        finally:
            self._exhausted = True
            self._news.set()

    async def _submit(self, item: Any) -> TaskFuture[Any]:
        return await self._backend.submit(self._overrides, self._fn, (item,), None, always_wait=True)

    def _add(self, future: TaskFuture[Any], item: Any, watch: bool) -> None:
        self._unread[future] = item
        if not self._ordered:
            future.add_done_callback(self._finished)
            return
        if not self._next_up:
            self._news.set()
        self._next_up.append(future)
        if watch:
            future._watch()

    def _finished(self, future: TaskFuture[Any]) -> None:
        self._next_up.append(future)
        self._news.set()

    async def _wait_for_room(self) -> int:
        self._room.clear()
        await self._room.wait()
        return self._backend.read_ahead(self._overrides, self._fn)


def _closing_if_ours(source: Any) -> contextlib.AbstractAsyncContextManager[Any]:
    """An earlier stage of a pipeline ends with the later one. Any other source stays its owner's."""
    return source if isinstance(source, MapResults) else contextlib.nullcontext(source)
