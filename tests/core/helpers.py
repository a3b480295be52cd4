"""Small jobs and ways to wait that the core's tests share."""

import asyncio
import contextlib
import subprocess
import sys
import textwrap
import threading
import time

from taskmill import current_job

PATIENCE = 20


async def echo(value=None):
    return value


def echo_blocking(value=None):
    return value


async def fail(error):
    raise error


def fail_blocking(error):
    raise error


async def forever(*_):
    await asyncio.Event().wait()


def until_stopped(*_):
    while not current_job().stop_requested:
        time.sleep(0.001)


async def until(condition):
    async with asyncio.timeout(PATIENCE):
        while not condition():
            await asyncio.sleep(0.001)


def until_sync(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "the condition never became true"
        time.sleep(0.002)


async def turns(count=10):
    """Let everything happen that needs only the loop."""
    for _ in range(count):
        await asyncio.sleep(0)


async def outcomes(futures):
    async with asyncio.timeout(PATIENCE):
        return await asyncio.gather(*futures, return_exceptions=True)


class Gate:
    """Jobs that note their start, and then wait until the test opens the gate."""

    def __init__(self):
        self.started = []
        self.inside = []
        self.peak = 0
        self._for_threads = threading.Event()
        self._for_tasks = asyncio.Event()

    async def job(self, value=None):
        with self._visit(value):
            await self._for_tasks.wait()
        return value

    def blocking_job(self, value=None):
        with self._visit(value):
            assert self._for_threads.wait(PATIENCE)
        return value

    async def stubborn_job(self, value=None):
        with self._visit(value):
            while not self._for_tasks.is_set():
                with contextlib.suppress(asyncio.CancelledError):
                    await self._for_tasks.wait()
        return value

    async def reached(self, count=1):
        await until(lambda: len(self.started) >= count)

    def open(self):
        self._for_threads.set()
        self._for_tasks.set()

    @contextlib.contextmanager
    def _visit(self, value):
        self.inside.append(value)
        self.peak = max(self.peak, len(self.inside))
        self.started.append(value)
        try:
            yield
        finally:
            self.inside.remove(value)


@contextlib.contextmanager
def start_script(folder, source):
    path = folder / "script.py"
    path.write_text(textwrap.dedent(source))
    command = [sys.executable, "-u", "-W", "error", "-W", "ignore:This process:DeprecationWarning", path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def run_script(folder, source):
    """Run a program that must end by itself and without complaint. Returns the words that it printed."""
    with start_script(folder, source) as process:
        output, errors = process.communicate(timeout=PATIENCE)
    assert (process.returncode, errors) == (0, "")
    return output.split()
