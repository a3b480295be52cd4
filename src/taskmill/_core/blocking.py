"""`queue.blocking()`: the submit calls for synchronous code."""

import contextlib
import functools
import inspect
import itertools
from collections import deque
from collections.abc import Awaitable, Callable, Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, CancelledError, wait
from typing import Any, Literal, Self, Unpack, overload

from taskmill._core.backend import Args, Kwargs
from taskmill._core.blocking_future import BlockingFuture
from taskmill._core.bridge import Bridge
from taskmill._core.durations import Duration, to_seconds
from taskmill._core.future import TaskFuture
from taskmill._core.mapping import bar_label, known_total
from taskmill._core.options import SubmitOptions
from taskmill._core.submitter import Submitter, close_unstarted
lazy from taskmill._core.progress_bar import with_bar_sync


class BlockingQueue:
    """A queue's calls without `await`. Any number of threads may share it.

    A queue that has no loop yet runs on a background one. Its other methods (`stats`, `pause`, `get` and so
    on) are here too, under the same names.
    """

    def __init__(self, queue: Submitter) -> None:
        self._queue = queue
        self._backend = queue._backend

    @overload
    def submit[**P, T](
        self, fn: Callable[P, Awaitable[T]], /, *args: P.args, **kwargs: P.kwargs
    ) -> BlockingFuture[T]: ...
    @overload
    def submit[**P, T](self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> BlockingFuture[T]: ...
    @overload
    def submit(self, fn: str, /, *args: Any, **kwargs: Any) -> BlockingFuture[Any]: ...
    def submit(self, fn: Any, /, *args: Any, **kwargs: Any) -> BlockingFuture[Any]:
        """Make a job of `fn(*args, **kwargs)` and return its future."""
        try:
            return self._submit_one(fn, args, kwargs, always_wait=False)
        except Exception:
            close_unstarted(fn)
            raise

    @overload
    def submit_many[Item, T](
        self, fn: Callable[[Item], Awaitable[T]], iterable: Iterable[Item]
    ) -> list[BlockingFuture[T]]: ...
    @overload
    def submit_many[Item, T](self, fn: Callable[[Item], T], iterable: Iterable[Item]) -> list[BlockingFuture[T]]: ...
    @overload
    def submit_many(self, fn: str, iterable: Iterable[Any]) -> list[BlockingFuture[Any]]: ...
    def submit_many(self, fn: Any, iterable: Iterable[Any]) -> list[BlockingFuture[Any]]:
        """Make a job of `fn(item)` for each item, and return the futures in that order."""
        backend, overrides = self._backend, self._queue._overrides
        backend.bridge()
        backend.check(overrides, fn)
        listed = list(iterable)
        calls: list[tuple[Args, Kwargs]] = [((item,), None) for item in listed]
        return self._submit(fn, calls, lambda: backend.submit_many(overrides, fn, listed))

    # fmt: off
    @overload
    def map[Item, T](
        self, fn: Callable[[Item], Awaitable[T]], iterable: Iterable[Item], *, ordered: bool = ...,
        return_exceptions: Literal[False] = ..., with_input: Literal[False] = ...,
        progress: bool | str = ..., total: int | None = ...,
    ) -> Generator[T]: ...
    @overload
    def map[Item, T](
        self, fn: Callable[[Item], T], iterable: Iterable[Item], *, ordered: bool = ...,
        return_exceptions: Literal[False] = ..., with_input: Literal[False] = ...,
        progress: bool | str = ..., total: int | None = ...,
    ) -> Generator[T]: ...
    @overload
    def map[Item](
        self, fn: Callable[[Item], Any] | str, iterable: Iterable[Item], *, ordered: bool = ...,
        return_exceptions: bool = ..., with_input: bool = ...,
        progress: bool | str = ..., total: int | None = ...,
    ) -> Generator[Any]: ...
    # fmt: on
    def map[Item](
        self,
        fn: Callable[[Item], Any] | str,
        iterable: Iterable[Item],
        *,
        ordered: bool = True,
        return_exceptions: bool = False,
        with_input: bool = False,
        progress: bool | str = False,
        total: int | None = None,
    ) -> Generator[Any]:
        """Iterate over `fn(item)` for each item. Items are read on the calling thread, a bounded way ahead."""
        self._backend.bridge()
        self._backend.check(self._queue._overrides, fn)
        total = known_total(iterable, total)
        results = _unpack(self._finished_jobs(fn, iter(iterable), ordered), return_exceptions, with_input)
        if not progress:
            return results
        return with_bar_sync(results, bar_label(progress, fn), total)

    def options(self, **options: Unpack[SubmitOptions]) -> BlockingQueue:
        """A view whose jobs have these options."""
        return BlockingQueue(self._queue.options(**options))

    def join(self) -> None:
        """Wait until no in-memory job is waiting or running."""
        self._backend.bridge().run(self._backend.join)

    def close(self, timeout: Duration | None = None) -> Any:
        """Close the queue. For an in-memory one, returns its `CloseReport`."""
        seconds = None if timeout is None else to_seconds("timeout", timeout, endless=True)
        return self._backend.bridge().run(lambda: self._backend.close(seconds))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.close(None if kind is None else 0)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        method = None if name.startswith("_") else getattr(self._queue, name, None)
        if not callable(method):
            raise AttributeError(f"{type(self._queue).__name__}.blocking() has no call {name!r}")

        def call(*args: Any, **kwargs: Any) -> Any:
            bridge = self._backend.bridge()
            bound = functools.partial(method, *args, **kwargs)
            result = bridge.run(bound) if inspect.iscoroutinefunction(method) else bridge.call(bound)
            return self._wrap(bridge, [lambda: result])[0] if isinstance(result, TaskFuture) else result

        return call

    def _submit_one(self, fn: Any, args: Args, kwargs: Kwargs, *, always_wait: bool) -> BlockingFuture[Any]:
        async def on_loop() -> list[TaskFuture[Any]]:
            return [await self._backend.submit(self._queue._overrides, fn, args, kwargs, always_wait=always_wait)]

        return self._submit(fn, [(args, kwargs)], on_loop)[0]

    def _submit(
        self, fn: Any, calls: list[tuple[Args, Kwargs]], on_loop: Callable[[], Any]
    ) -> list[BlockingFuture[Any]]:
        bridge = self._backend.bridge()
        makers = self._backend.submit_from_thread(self._queue._overrides, fn, calls)
        if makers is None:
            makers = [functools.partial(_same, handle) for handle in bridge.run(on_loop)]
        return self._wrap(bridge, makers)

    def _wrap(self, bridge: Bridge, makers: list[Any]) -> list[BlockingFuture[Any]]:
        futures: list[BlockingFuture[Any]] = []
        for make_handle in makers:
            futures.append(BlockingFuture(bridge, on_demand=self._backend.watches_on_demand))
            bridge.post(futures[-1]._attach, make_handle)
        return futures

    def _finished_jobs(
        self, fn: Any, items: Iterable[Any], ordered: bool
    ) -> Generator[tuple[Any, BlockingFuture[Any]]]:
        backend = self._backend
        size = backend.read_ahead(self._queue._overrides, fn)
        unread: dict[BlockingFuture[Any], Any] = {}
        next_up: deque[Any] = deque()
        source_error = None
        try:
            while True:
                if source_error is None and len(unread) <= size // 2:
                    batch: list[Any] = []
                    try:
                        batch.extend(itertools.islice(items, size - len(unread)))
                    except Exception as error:
                        source_error = error
                    for future, item in zip(self._submit_batch(fn, batch), batch, strict=True):
                        unread[future] = item
                        if ordered:
                            next_up.append(future)
                if not unread:
                    break
                if not next_up:
                    next_up.extend(wait(unread, return_when=FIRST_COMPLETED).done)
                next_up[0].wait()
                future = next_up.popleft()
                yield unread.pop(future), future
            if source_error is not None:
                raise source_error
        finally:
            if unread:
                backend.bridge().call(lambda: [future.cancel() for future in unread])

    def _submit_batch(self, fn: Any, items: list[Any]) -> list[BlockingFuture[Any]]:
        if not self._backend.watches_on_demand:
            return [self._submit_one(fn, (item,), None, always_wait=True) for item in items]
        futures = self.submit_many(fn, items) if items else []
        for future in futures:
            future._link()
        return futures


def _same(handle: TaskFuture[Any]) -> TaskFuture[Any]:
    return handle


def _unpack(
    jobs: Generator[tuple[Any, BlockingFuture[Any]]], return_exceptions: bool, with_input: bool
) -> Generator[Any]:
    with contextlib.closing(jobs):
        for item, future in jobs:
            try:
                result = future.result()
            except (Exception, CancelledError) as error:
                if not return_exceptions:
                    raise
                result = error
            yield (item, result) if with_input else result
