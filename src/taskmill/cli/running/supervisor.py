"""`--processes`: keeps several workers running."""

import asyncio
import contextlib
import dataclasses
import logging
import multiprocessing
import os
import sys
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from time import monotonic

import anyio

from taskmill.cli.errors import FAILED
from taskmill.cli.running.settings import Settings
from taskmill.cli.running.stopping import WITHOUT_CLEANUP
from taskmill.cli.signals import STOP_SIGNALS, on_signals
lazy from taskmill.cli.running.process import run_worker

log = logging.getLogger("taskmill.supervisor")

_FIRST_PAUSE = 0.5
_LONGEST_PAUSE = 30.0
_HEALTHY_SECONDS = 30.0
_POLL_SECONDS = 0.1


def supervise(settings: Settings, count: int) -> int:
    """Run `count` workers until a signal comes, and return the exit code."""
    settings.start_logging()
    return anyio.run(_Supervisor(settings, count).run)


class _Child:
    def __init__(self, settings: Settings) -> None:
        spawn = multiprocessing.get_context("spawn")
        self.pipe, far_end = spawn.Pipe()
        self.process: BaseProcess = spawn.Process(target=_child_main, args=(settings, far_end))
        with far_end:
            self.process.start()

    def stop(self, urgency: int) -> None:
        if urgency >= WITHOUT_CLEANUP:
            self.process.kill()
        with contextlib.suppress(OSError):  # it has ended already
            self.pipe.send(urgency)

    async def starts(self) -> bool:
        """Wait until its worker runs or it has ended."""
        while self.process.is_alive() and not self.pipe.poll():
            await asyncio.sleep(_POLL_SECONDS / 5)
        with contextlib.suppress(EOFError, OSError):
            return self.pipe.poll() and self.pipe.recv() == "started"
        return False

    async def exit_code(self) -> int:
        # Polled, because a process that a job forked can hold the child's pipes open after its death.
        while (code := self.process.exitcode) is None:
            await asyncio.sleep(_POLL_SECONDS)
        self.pipe.close()
        return code


class _Supervisor:
    def __init__(self, settings: Settings, count: int) -> None:
        port = settings.metrics_port
        self._settings = [dataclasses.replace(settings, metrics_port=port and port + n) for n in range(count)]
        self._children: dict[int, _Child] = {}
        self._stopping = asyncio.Event()
        self._urgency = 0

    async def run(self) -> int:
        loop = asyncio.get_running_loop()
        with on_signals(lambda: loop.call_soon_threadsafe(self._pass_signal_on), *STOP_SIGNALS):
            return await self._run_children()

    async def _run_children(self) -> int:
        first = self._start(0)  # alone, so that a mistake in the options or the tasks is reported once
        if not await first.starts():
            code = await first.exit_code()
            return 0 if self._stopping.is_set() else code if code > 0 else FAILED
        codes = await asyncio.gather(*map(self._keep_running, range(len(self._settings))))
        return FAILED if any(codes) else 0

    def _start(self, place: int) -> _Child:
        child = self._children[place] = _Child(self._settings[place])
        return child

    async def _keep_running(self, place: int) -> int:
        pause = _FIRST_PAUSE
        while place in self._children or not self._stopping.is_set():
            child, began = self._children.get(place) or self._start(place), monotonic()
            has_started = place == 0 or await child.starts()
            code = await child.exit_code()
            del self._children[place]
            if self._stopping.is_set():
                return code if has_started else 0
            if monotonic() - began > _HEALTHY_SECONDS:
                pause = _FIRST_PAUSE
            ending = f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"
            log.warning("worker process %d %s; another starts in %.1f s", child.process.pid, ending, pause)
            with anyio.move_on_after(pause):
                await self._stopping.wait()
            pause = min(pause * 2, _LONGEST_PAUSE)
        return 0

    def _pass_signal_on(self) -> None:
        self._urgency += 1
        self._stopping.set()
        for child in self._children.values():
            child.stop(self._urgency)


def _child_main(settings: Settings, supervisor: Connection) -> None:
    if sys.platform != "win32":
        os.set_inheritable(supervisor.fileno(), False)
    sys.exit(run_worker(settings, supervisor))
