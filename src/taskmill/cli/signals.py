"""Signal handlers that work on every platform, which a loop's own do not."""

import contextlib
import signal
from collections.abc import Callable, Iterator
lazy import asyncio

lazy import anyio

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


@contextlib.contextmanager
def on_signals(handler: Callable[[], object], *numbers: signal.Signals) -> Iterator[None]:
    """`handler` interrupts whatever the main thread is doing, even a job that blocks the loop."""
    with contextlib.ExitStack() as restore:
        for number in numbers:
            restore.callback(signal.signal, number, signal.signal(number, lambda *_: handler()))
        yield


@contextlib.contextmanager
def until_terminated() -> Iterator[None]:
    """SIGTERM ends the block, with its cleanup. A container's first process would otherwise ignore that signal."""
    loop = asyncio.get_running_loop()
    with anyio.CancelScope() as scope, on_signals(lambda: loop.call_soon_threadsafe(scope.cancel), signal.SIGTERM):
        yield
