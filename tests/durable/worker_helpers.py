"""Waiting for conditions, and real worker processes."""

import asyncio
import inspect
import json
import os
import signal
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

from tests.durable.worker_process import connect

ROOT = Path(__file__).parents[2]
PATIENCE = 60
SHORT_LEASE = 0.5


async def until(condition):
    """Poll a plain or async function until it gives something true, and return that."""
    deadline = time.monotonic() + PATIENCE
    while True:
        found = condition()
        if found := await found if inspect.isawaitable(found) else found:
            return found
        assert time.monotonic() < deadline, "the condition never came true"
        await asyncio.sleep(0.01)


async def soon(awaitable):
    return await asyncio.wait_for(awaitable, PATIENCE)


async def until_job(handle, **expected):
    async def matches():
        info = await handle.refresh()
        return all(getattr(info, name) == value for name, value in expected.items())

    await until(matches)


async def until_count(queue, number, **filters):
    async def matches():
        return await queue.count(**filters) == number

    await until(matches)


async def error_types(queue, handle):
    return [attempt.error.type for attempt in (await queue.details(handle.id)).failed_attempts]


def notes(folder):
    path = Path(folder) / "notes"
    return path.read_text().splitlines() if path.exists() else []


def sql(url, statement):
    with connect(url) as connection:
        cursor = connection.execute(statement)
        rows = cursor.fetchall() if cursor.description else None
        connection.commit()
        return rows


class Processes:
    """`with Processes(url) as processes:` starts workers on request, and kills them at the end."""

    def __init__(self, url):
        self._url = url
        self._started = []

    def start(self, **settings):
        settings = {"url": self._url, "lease": SHORT_LEASE, **settings}
        command = [sys.executable, "-m", "tests.durable.worker_process", json.dumps(settings)]
        self._started.append(subprocess.Popen(command, cwd=ROOT, stdin=subprocess.DEVNULL))
        return self._started[-1]

    async def keep_one_running(self, **settings):
        while True:
            await until(lambda process=self.start(**settings): process.poll() is not None)  # noqa: B008

    def freeze(self, process):
        """SIGSTOP, at a moment when it does not hold a SQLite file's one write lock."""
        while True:
            process.send_signal(signal.SIGSTOP)
            os.waitid(os.P_PID, process.pid, os.WSTOPPED)
            if not self._url.startswith("sqlite") or self._can_write():
                return
            process.send_signal(signal.SIGCONT)
            time.sleep(0.01)

    def _can_write(self):
        with connect(self._url) as connection:
            try:
                connection.executescript("PRAGMA busy_timeout = 200; BEGIN IMMEDIATE; ROLLBACK")
            except sqlite3.OperationalError:
                return False
            return True

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._started:
            process.kill()
            process.wait()
