"""Turns signals, and a supervisor's orders, into a worker's shutdown."""

import asyncio
import contextlib
import logging
import os
import sys
import threading
from multiprocessing.connection import Connection
from typing import Self

from taskmill import Worker
from taskmill.cli.errors import FAILED
from taskmill.cli.signals import STOP_SIGNALS, on_signals

log = logging.getLogger("taskmill.worker")

GRACEFULLY, NOW, WITHOUT_CLEANUP = 1, 2, 3
"""How urgently to stop, which is also the number of signals so far."""
LAST_SECONDS = 15
"""How long a worker that was told to stop now has to give its jobs back."""


def exit_within(seconds: float, exit_code: int, obstacle: str) -> None:
    """End the process then, if it is still there."""

    def end() -> None:
        log.warning("exiting, although %s", obstacle)
        with contextlib.suppress(OSError, ValueError):
            sys.stdout.flush()
        os._exit(exit_code)

    timer = threading.Timer(seconds, end)
    timer.daemon = True
    timer.start()


class Stopper:
    """Signals and orders are counted apart, since a terminal's Ctrl-C reaches a child both ways."""

    def __init__(self, worker: Worker, supervisor: Connection | None) -> None:
        self.cancelled_the_start = False
        self._worker = worker
        self._supervisor = supervisor
        self._loop = asyncio.get_running_loop()
        self._urgency = 0
        self._signals_seen = 0
        self._has_started = False
        self._stop_asked = asyncio.Event()
        self._cleanup = contextlib.ExitStack()

    def __enter__(self) -> Self:
        self._main = asyncio.current_task()
        self._cleanup.enter_context(on_signals(self._on_signal, *STOP_SIGNALS))
        if self._supervisor is not None:
            threading.Thread(target=self._obey_supervisor, args=(self._supervisor,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    async def wait(self) -> None:
        """Call this once the worker has started."""
        self._has_started = True
        if self._supervisor is not None:
            with contextlib.suppress(OSError):
                self._supervisor.send("started")
        await self._stop_asked.wait()

    def _on_signal(self) -> None:
        self._signals_seen += 1
        self._order(self._signals_seen)

    def _obey_supervisor(self, supervisor: Connection) -> None:
        urgency = 0
        while urgency < NOW:
            try:
                urgency = supervisor.recv()
            except EOFError, OSError:  # it was killed
                urgency = NOW
            self._order(urgency)

    def _order(self, urgency: int) -> None:
        """Runs even while a job blocks the loop."""
        _enforce(urgency)
        with contextlib.suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self._stop, urgency)

    def _stop(self, urgency: int) -> None:
        if urgency <= self._urgency:
            return
        self._urgency = urgency
        if not self._has_started and self._main is not None:
            self.cancelled_the_start = self._main.cancel()
        elif urgency == GRACEFULLY:
            log.info("stopping once the running jobs finish; signal again to give them back now")
        else:
            log.info("stopping now")
            self._worker.stop(now=True)
        self._stop_asked.set()


def _enforce(urgency: int) -> None:
    if urgency >= WITHOUT_CLEANUP:
        os._exit(FAILED)
    if urgency == NOW:
        exit_within(LAST_SECONDS, FAILED, "the shutdown is not complete; any jobs held here return after the lease")
