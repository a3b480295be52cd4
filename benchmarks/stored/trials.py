"""Trials that run on any contender."""

import asyncio
import contextlib
import os
import random
import statistics
import sys
import time

from benchmarks.harness import ROOT
from benchmarks.stored.contenders import contender
from benchmarks.stored.loads import LOADS, Load
from benchmarks.workloads import resident_megabytes

PATIENCE = 120
FILL_BATCH = 20_000
SETTLING = 0.3
"""Seconds for a new worker to connect and fall idle."""


def expect(what, found, wanted):
    if found != wanted:
        raise AssertionError(f"expected {wanted} {what}, found {found}")


class Stopwatch:
    """Its `body` is the job. It runs from `start`, or else the first job, until `count` outcomes are recorded."""

    def __init__(self, count, load=None):
        self._count = count
        self._load = load or Load()
        self._seen = []
        self._started = None
        self._all_ran = asyncio.Event()
        self._loop = asyncio.get_running_loop()

    def start(self):
        self._started = time.perf_counter()

    def body(self, item):
        number = self._load.number_of(item)
        seen = self._seen
        if self._started is None:
            self.start()
        seen.append(number)
        if len(seen) == self._count:
            self._loop.call_soon_threadsafe(self._all_ran.set)
        if self._load.fail_every and number % self._load.fail_every == 0:
            raise ValueError(f"job {number} fails on purpose")
        return number

    async def rate(self, finished, already_finished=0):
        """`await finished()` asks the store how many jobs have ended."""
        async with asyncio.timeout(PATIENCE):
            await self._all_ran.wait()
            while await finished() < already_finished + self._count:
                await asyncio.sleep(0.001)
        elapsed = time.perf_counter() - self._started
        expect("jobs to run once each", len(set(self._seen)), len(self._seen))
        return self._count / elapsed


async def submit_and_drain(system, url, count, load="tiny", **settings):
    """Jobs per second into a store in one batch, and then out of it through one worker."""
    load = LOADS[load]()
    stopwatch = Stopwatch(count, load)
    async with contender(system, url, stopwatch.body, load.kind, **settings) as queue:
        items = list(map(load.make, range(count)))
        started = time.perf_counter()
        await queue.submit_many(items)
        submitting = time.perf_counter() - started
        expect("waiting jobs", await queue.waiting(), count)
        async with queue.working():
            rate = await stopwatch.rate(queue.finished)
        expect("finished jobs", await queue.finished(), count)
    return {"submit_many": count / submitting, "drain": rate}


async def end_to_end(system, url, count, load="tiny", **settings):
    """Jobs per second from submitting one batch until an idle worker in the same process has finished it."""
    load = LOADS[load]()
    stopwatch = Stopwatch(count, load)
    async with contender(system, url, stopwatch.body, load.kind, **settings) as queue, queue.working():
        items = list(map(load.make, range(count)))
        await asyncio.sleep(SETTLING)
        stopwatch.start()
        await queue.submit_many(items)
        return await stopwatch.rate(queue.finished)


async def drain(system, url, count, **settings):
    return (await submit_and_drain(system, url, count, **settings))["drain"]


async def drain_part(url, count, measure="rate"):
    """As `drain`, for the first `count` jobs of a backlog that is there already. Or the megabytes in use by then."""
    stopwatch = Stopwatch(count)
    async with contender("taskmill", url, stopwatch.body) as queue:
        before = await queue.finished()
        async with queue.working():
            rate = await stopwatch.rate(queue.finished, before)
            return rate if measure == "rate" else resident_megabytes(os.getpid())


async def top_up(url, waiting):
    """Returns how many jobs it added."""
    async with contender("taskmill", url) as queue:
        first = await queue.queue.count(task=queue.task)
        numbers = range(first, first + waiting - await queue.waiting())
        for start in range(0, len(numbers), FILL_BATCH):
            await queue.submit_many(numbers[start : start + FILL_BATCH])
    return len(numbers)


async def submit(system, url, count, coroutines=None, **settings):
    """Jobs per second from the first call until the last has returned. Without `coroutines`, it is one batch."""
    warm_up, items = range(50), range(count)

    async def one_by_one(share):
        for item in share:
            await queue.submit(item)

    async def send(items):
        if coroutines is None:
            await queue.submit_many(items)
        else:
            await asyncio.gather(*(one_by_one(items[first::coroutines]) for first in range(coroutines)))

    async with contender(system, url, **settings) as queue:
        await send(warm_up)
        started = time.perf_counter()
        await send(items)
        elapsed = time.perf_counter() - started
        expect("waiting jobs", await queue.waiting(), count + len(warm_up))
    return count / elapsed


@contextlib.asynccontextmanager
async def process(*arguments):
    """Another Python process, whose output can be read."""
    child = await asyncio.create_subprocess_exec(sys.executable, *arguments, stdout=asyncio.subprocess.PIPE, cwd=ROOT)
    try:
        yield child
    finally:
        with contextlib.suppress(ProcessLookupError):
            child.kill()
        await child.wait()


async def time_to_start(system, url, count, pause, **settings):
    """Median milliseconds from calling submit until the job starts in another process, idle for about `pause`."""
    chance = random.Random(1)
    delays = []
    async with (
        asyncio.timeout(PATIENCE),
        contender(system, url, kind=float, **settings) as queue,
        process("-m", "benchmarks.stored.echo_worker", system, url) as worker,
    ):
        for _ in range(count + 1):
            await queue.submit(time.monotonic())
            delays.append(float(await worker.stdout.readline()))
            await asyncio.sleep(pause * chance.uniform(0.5, 1.5))  # out of step with any polling
    return statistics.median(delays[1:]) * 1000
