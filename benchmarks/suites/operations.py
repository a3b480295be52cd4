"""How long the API, the commands and the dashboard take to read a million jobs, and how long start-up takes.

The store has a million jobs waiting, at least a tenth as many completed, and some that failed.
"""

import asyncio
import contextlib
import functools
import io
import logging
import os
import secrets
import statistics
import subprocess
import sys
import tempfile
import time

import aiohttp

from benchmarks.harness import Row, Trial
from benchmarks.stored.stores import EMPTY, STORES, backlogged
from benchmarks.stored.trials import PATIENCE, drain_part, expect, process
from taskmill import DurableQueue, Worker, task
from taskmill.cli.app import run

REPEATS = 3
REFRESH_SECONDS = 3
"""As in the dashboard's script."""

CALLS = ("stats", "history", "failures", "jobs")
PAGES = (
    *("/", "/queues", "/workers", "/failures", "/schedules", "/metrics", "/jobs/ID", "/jobs"),
    *("/jobs?status=waiting", "/jobs?status=completed", "/jobs?status=failed", "/jobs?queue=mail", "/jobs?key=7"),
)
COMMANDS = (
    *("status", "health", "queues", "workers", "schedules", "jobs failures", "jobs show ID", "jobs list"),
    *("jobs list --json", "jobs list --status failed", "jobs list --task bounce", "jobs list --key 7"),
)
TIMED_IMPORT = """
import asyncio, time
started = time.perf_counter()
from taskmill import TaskQueue, task
print(time.perf_counter() - started)
"""


@task(name="bounce", queue="mail", key=str)
async def bounce(number: int) -> None:
    raise (ConnectionError if number % 3 else ValueError)(f"message {number} bounced")


async def add_history(url, completed):
    logging.disable()
    async with DurableQueue(url) as queue:
        await queue.add_schedule("new year", "celebrate", cron="0 0 1 1 *")
        await queue.submit_many(bounce, range(completed // 50))
        await Worker(url, tasks=[bounce]).drain()
        expect("failed jobs", await queue.count(status="failed"), completed // 50)
    return await drain_part(url, completed)


@functools.cache
def lived_in(store, waiting):
    """The `setup` for the large store, once it has a history."""
    with_backlog = backlogged(store, waiting)
    give_history = functools.cache(Trial(add_history, setup=with_backlog, completed=waiting // 10).run)

    def setup():
        give_history()
        return with_backlog()

    return setup


@contextlib.asynccontextmanager
async def dashboard(url):
    """Starts `taskmill dashboard`, and yields a function that fetches a page of it."""
    token = secrets.token_hex(16)
    async with process("-m", "taskmill", "dashboard", "--store", url, "--port=0", f"--token={token}") as server:
        address = next(word for word in (await server.stdout.readline()).decode().split() if word.startswith("http"))
        async with aiohttp.ClientSession(address, headers={"Authorization": f"Bearer {token}"}) as session:

            async def fetch(page):
                async with session.get(page, allow_redirects=False) as response:
                    expect(f"as the status of {page}", response.status, 200)
                    await response.read()

            yield fetch


async def milliseconds(call):
    """The median, after a first call that pays for imports and templates."""
    times = []
    for _ in range(REPEATS + 1):
        started = time.perf_counter()
        await call()
        times.append(time.perf_counter() - started)
    return statistics.median(times[1:]) * 1000


def command(url, line):
    """As the real command, connecting included, but without starting Python."""
    with contextlib.redirect_stdout(io.StringIO()) as output:
        expect(f"as the exit code of {line!r}", run([*line.split(), "--store", url]), 0)
    expect(f"for whether {line!r} printed", bool(output.getvalue()), True)


async def reading_times(url):
    times = {}
    worker = process("-m", "benchmarks.stored.nap_worker", url, "4")
    async with asyncio.timeout(PATIENCE), DurableQueue(url) as queue, worker, dashboard(url) as fetch:
        while not await queue.workers():
            await asyncio.sleep(0.05)
        [failed] = await queue.jobs(status="failed", limit=1)
        for call in CALLS:
            times[f"{call}()"] = await milliseconds(getattr(queue, call))
        for page in PAGES:
            times[f"page {page}"] = await milliseconds(functools.partial(fetch, page.replace("ID", failed.id)))
        for line in COMMANDS:
            call = functools.partial(asyncio.to_thread, command, url, line.replace("ID", failed.id))
            times[f"taskmill {line}"] = await milliseconds(call)
    return times


async def drain_watched(url, count):
    """A drain while the overview is open in one tab."""

    async def refresh():
        while True:
            await fetch("/")
            await asyncio.sleep(REFRESH_SECONDS)

    async with dashboard(url) as fetch, asyncio.TaskGroup() as group:
        await fetch("/")
        tab = group.create_task(refresh())
        rate = await drain_part(url, count)
        tab.cancel()
    return rate


def start_up(arguments, url="", prints_its_time=False):
    """Median milliseconds of a fresh Python process, once a first run has filled a bytecode cache."""
    times = []
    with tempfile.TemporaryDirectory() as cache:
        settings = {"PYTHONPYCACHEPREFIX": cache, "PYTHONDONTWRITEBYTECODE": "", "TASKMILL_STORE": url}
        for _ in range(2 * REPEATS):
            started = time.perf_counter()
            output = subprocess.check_output([sys.executable, *arguments], env=os.environ | settings)
            times.append(float(output) if prints_its_time else time.perf_counter() - started)
    return statistics.median(times[1:]) * 1000


def rows(scale):
    once = functools.partial(Row, unit="ms", most_rounds=1)
    importing = Trial(start_up, arguments=["-c", TIMED_IMPORT], prints_its_time=True)
    yield once("from taskmill import TaskQueue, after asyncio", importing, limit=30)
    yield once("taskmill --help", Trial(start_up, arguments=["-m", "taskmill", "--help"]), limit=200)
    for store in STORES:
        submitting = Trial(start_up, setup=EMPTY[store], arguments=["-m", "taskmill", "jobs", "submit", "echo", "1"])
        yield once(f"{store}, taskmill jobs submit, start-up included", submitting)
        large = lived_in(store, int(1_000_000 * scale))
        reading = Trial(reading_times, setup=large)
        names = [f"{call}()" for call in CALLS] + [f"page {page}" for page in PAGES]
        for name in names + [f"taskmill {line}" for line in COMMANDS]:
            yield once(f"{store}, {name}", reading, limit=200, metric=name)
        watched, alone = (Trial(fn, setup=large, count=int(50_000 * scale)) for fn in (drain_watched, drain_part))
        yield Row(f"{store}, drain with the dashboard open", watched, {"closed": alone}, 0.95)
