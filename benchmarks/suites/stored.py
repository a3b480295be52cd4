"""Stored jobs beside pgqueuer, procrastinate and huey: one worker on default settings, results kept, fsync on.

Slow peers get fewer jobs, since it is their rate that counts.
"""

import asyncio
import contextlib
import time
from collections import Counter

from benchmarks.harness import Row, Trial
from benchmarks.stored import tasks
from benchmarks.stored.stores import EMPTY, STORES, backlogged, freshly_filled
from benchmarks.stored.trials import PATIENCE, drain, drain_part, expect, process, submit, time_to_start
from taskmill import DurableQueue, Worker

WORKERS = 4


async def idle_cpu(url, seconds):
    """Percent of a core, in the worker's process."""
    async with Worker(url, tasks=[tasks.echo]) as worker:
        await asyncio.sleep(seconds / 4)
        started, used = time.perf_counter(), time.process_time()
        await asyncio.sleep(seconds)
        share = (time.process_time() - used) / (time.perf_counter() - started)
        expect("as the result", await (await worker.queue.submit(tasks.echo, 7)), 7)
    return share * 100


async def busiest_share(url, count, seconds, slots):
    """How many of the jobs the busiest of several idle workers takes."""
    async with asyncio.timeout(PATIENCE), DurableQueue(url) as queue, contextlib.AsyncExitStack() as stack:
        for _ in range(WORKERS):
            await stack.enter_async_context(process("-m", "benchmarks.stored.nap_worker", url, str(slots)))
        while len(await queue.workers()) < WORKERS:
            await asyncio.sleep(0.05)
        pids = await asyncio.gather(*await queue.submit_many(tasks.nap, [seconds] * count))
    return max(Counter(pids).values())


def rows(scale):
    def trial(store, fn, system, count, **params):
        return Trial(fn, setup=EMPTY[store], system=system, count=max(int(count * scale), 3), **params)

    def postgres(name, fn, counts, target, pools=(False,), unit="jobs/s", **params):
        ours, pgqueuer, procrastinate = counts
        peers = {
            "pgqueuer" + " (pool)" * pool: trial("PostgreSQL", fn, "pgqueuer", pgqueuer, pool=pool, **params)
            for pool in pools
        }
        peers["procrastinate"] = trial("PostgreSQL", fn, "procrastinate", procrastinate, **params)
        return Row(f"PostgreSQL, {name}", trial("PostgreSQL", fn, "taskmill", ours, **params), peers, target, unit=unit)

    def sqlite(name, fn, counts, target=None, limit=None, unit="jobs/s", **params):
        ours = trial("SQLite", fn, "taskmill", counts[0], **params)
        peers = {"huey": trial("SQLite", fn, "huey", counts[1], **params)}
        return Row(f"SQLite, {name}", ours, peers, target, limit, unit)

    yield postgres("drain", drain, (20_000, 20_000, 400), 2, pools=(False, True))
    yield postgres("50 coroutines submitting", submit, (20_000, 2_000, 500), 10, pools=(True,), coroutines=50)
    yield postgres("one coroutine submitting", submit, (1_500, 1_500, 400), 1.5, coroutines=1)
    yield postgres("submit_many", submit, (20_000, 20_000, 5_000), 1.5)
    yield postgres("submit to start, p50", time_to_start, (40, 40, 15), 1, unit="ms", pause=0.02)
    yield sqlite("drain", drain, (20_000, 2_000), 10)
    yield sqlite("50 coroutines submitting", submit, (20_000, 2_000), 5, coroutines=50)
    yield sqlite("one coroutine submitting", submit, (2_000, 2_000), 0.5, coroutines=1)
    yield sqlite("submit_many", submit, (20_000, 2_000), 10)
    yield sqlite("submit to start, p50", time_to_start, (40, 6), limit=5, unit="ms", pause=0.02)
    rested = trial("SQLite", time_to_start, "taskmill", 5, pause=1)
    yield Row("SQLite, submit to start after a quiet second, p50", rested, limit=5, unit="ms", most_rounds=3)

    count, backlog = int(20_000 * scale), int(1_000_000 * scale)
    for store in STORES:
        large = backlogged(store, backlog)
        small = {f"{count:,} waiting": Trial(drain_part, setup=freshly_filled(store, count), count=count)}
        name = f"{store}, backlog of {backlog:,}"
        yield Row(f"{name}, drain", Trial(drain_part, setup=large, count=count), small, 0.8)
        longer = Trial(drain_part, setup=large, count=3 * count, measure="memory")
        yield Row(f"{name}, worker's memory", longer, limit=150, unit="MB", most_rounds=1)
        idle = Trial(idle_cpu, setup=EMPTY[store], seconds=max(3 * scale, 0.5))
        yield Row(f"{store}, idle worker", idle, limit=2, unit="% of a core", most_rounds=3)
        shared = Trial(busiest_share, setup=EMPTY[store], count=40, seconds=max(scale, 0.2), slots=4)
        name = f"{store}, 40 long jobs on {WORKERS} workers of 4 slots, the busiest"
        yield Row(name, shared, limit=13, unit="jobs", most_rounds=1)
