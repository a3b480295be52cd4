"""`map`: its speed, and what a long one does to memory and to the loop."""

import asyncio
import functools
import os
import statistics
import time

from benchmarks.harness import Row, Trial
from benchmarks.workloads import JOBS, SLOTS, TIMEOUT, VARIANTS, is_headline, rate, resident_megabytes, returns
from taskmill import TaskQueue

TICK = 0.001


async def with_taskmill(job, count, timeout):
    async def run(count):
        return [result async for result in queue.map(JOBS[job], range(count))]

    async with TaskQueue(SLOTS, timeout=timeout) as queue:
        return await rate(run, count)


async def with_tasklane(job, count, timeout):
    import tasklane

    return await rate(lambda count: tasklane.amap(JOBS[job], range(count), limit=SLOTS, timeout=timeout), count)


async def long_map(count):
    lags = []

    async def watch_the_loop():
        while True:
            due = time.perf_counter() + TICK
            await asyncio.sleep(TICK)
            lags.append(time.perf_counter() - due)

    watcher = asyncio.create_task(watch_the_loop())
    sizes = []
    async with TaskQueue(SLOTS, timeout=TIMEOUT) as queue:
        async for item in queue.map(returns, range(count)):
            if item % (count // 10) == count // 10 - 1:
                sizes.append(await asyncio.to_thread(resident_megabytes, os.getpid()))
    watcher.cancel()
    return {"growth": max(sizes) - sizes[0], "lag": statistics.quantiles(lags, n=100, method="inclusive")[-1] * 1000}


def rows(scale):
    for variant, settings in VARIANTS.items():
        if settings["collect"] == "gather":
            continue  # a map has no handles
        for job in JOBS:
            count = int(20_000 * scale)
            trial = functools.partial(Trial, job=job, count=count, timeout=settings["timeout"], loop=settings["loop"])
            peers = {"tasklane": trial(with_tasklane)}
            yield Row(f"map, {job}{variant}", trial(with_taskmill), peers, target=1.5 if is_headline(variant) else None)
    count = int(2_000_000 * scale)
    long = functools.partial(Row, ours=Trial(long_map, count=count), most_rounds=1)
    yield long(f"map over {count:,}: memory growth after the first tenth", metric="growth", unit="MB", limit=2)
    yield long(f"map over {count:,}: p99 loop lag", metric="lag", unit="ms", limit=10)
