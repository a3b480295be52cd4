"""Blocking jobs on threads, and `blocking()` for callers on threads."""

import asyncio
import functools
from concurrent.futures import ThreadPoolExecutor

from benchmarks.harness import Row, Trial
from benchmarks.workloads import (
    COLLECTORS,
    SLOTS,
    VARIANTS,
    is_headline,
    limited,
    plain,
    rate,
    returns,
    submit_and_collect,
)
from taskmill import TaskQueue

THREADS = 8


async def with_taskmill(count, timeout, collect):
    async with TaskQueue(THREADS, timeout=timeout) as queue:
        return await rate(lambda count: submit_and_collect(queue, plain, count, collect), count)


async def with_executor(count, timeout, collect):
    loop = asyncio.get_running_loop()

    def submit(item):
        future = loop.run_in_executor(executor, plain, item)
        if timeout is not None:
            # The cheapest timeout there is: a timer, and no task.
            timer = loop.call_later(timeout, future.cancel)
            future.add_done_callback(lambda _: timer.cancel())
        return future

    with ThreadPoolExecutor(THREADS) as executor:
        return await rate(lambda count: COLLECTORS[collect]([submit(item) for item in range(count)]), count)


async def with_anyio(count, timeout, collect):
    import anyio.to_thread

    call = functools.partial(anyio.to_thread.run_sync, plain, limiter=anyio.CapacityLimiter(THREADS))
    if timeout is not None:
        call = functools.partial(limited, timeout, call)
    return await rate(lambda count: COLLECTORS[collect]([asyncio.create_task(call(i)) for i in range(count)]), count)


async def from_a_thread(through, count, one_at_a_time):
    loop = asyncio.get_running_loop()

    def threadsafe(fn, item):
        return asyncio.run_coroutine_threadsafe(fn(item), loop)

    def run(count):
        if one_at_a_time:
            return [submit(returns, item).result() for item in range(count)]
        return [future.result() for future in [submit(returns, item) for item in range(count)]]

    async with TaskQueue(SLOTS) as queue:
        submit = queue.blocking().submit if through == "taskmill" else threadsafe
        return await rate(lambda count: asyncio.to_thread(run, count), count)


def rows(scale):
    for variant, settings in VARIANTS.items():
        trial = functools.partial(Trial, count=int(8_000 * scale), **settings)
        peers = {"run_in_executor": trial(with_executor), "anyio": trial(with_anyio)}
        yield Row(f"thread jobs{variant}", trial(with_taskmill), peers, target=3 if is_headline(variant) else 1)
    for name, one_at_a_time, count in (("submit all, then collect", False, 10_000), ("one at a time", True, 3_000)):
        trial = functools.partial(Trial, from_a_thread, count=int(count * scale), one_at_a_time=one_at_a_time)
        peers = {"run_coroutine_threadsafe": trial(through="asyncio")}
        yield Row(f"blocking(), {name}", trial(through="taskmill"), peers, target=1)
