"""What the tests of several workers on one store share."""

import asyncio
import contextlib
import inspect
from collections import Counter

import pytest

from taskmill import DurableQueue, Worker, task
from tests.support.clock import StoreClock

PATIENCE = 60


@task(name="echo")
async def echo(value: int = 0) -> int:
    return value


@task(name="broken")
async def broken(message: str = "it broke") -> None:
    raise ValueError(message)


@task(name="endless")
async def endless() -> None:
    await asyncio.Event().wait()


@contextlib.asynccontextmanager
async def fleet(url, *tasks, size=3, **options):
    async with contextlib.AsyncExitStack() as stack:
        yield [await stack.enter_async_context(Worker(url, tasks=tasks, grace=0, **options)) for _ in range(size)]


async def drain(url, *tasks, **options):
    async with asyncio.timeout(PATIENCE):
        await Worker(url, tasks=tasks, **options).drain()


async def eventually(read, expected=True):
    """Poll a function, sync or async, until it gives `expected`."""
    deadline = asyncio.get_running_loop().time() + PATIENCE
    while (value := await seen if inspect.isawaitable(seen := read()) else seen) != expected:
        assert asyncio.get_running_loop().time() < deadline, f"still {value!r}, not {expected!r}"
        await asyncio.sleep(0.005)


class Gauge:
    """The most jobs that were inside at once, for each label."""

    def __init__(self):
        self.now = Counter()
        self.peak = Counter()

    @contextlib.contextmanager
    def inside(self, label=None):
        self.now[label] += 1
        self.peak[label] = max(self.peak[label], self.now[label])
        try:
            yield
        finally:
            self.now[label] -= 1


@pytest.fixture(name="clock")
def clock_fixture(store_url, monkeypatch):
    return StoreClock(store_url, monkeypatch)


@pytest.fixture(name="queue")
async def queue_fixture(store_url, request):
    if "clock" in request.fixturenames:
        request.getfixturevalue("clock")
    async with DurableQueue(store_url) as queue:
        yield queue
