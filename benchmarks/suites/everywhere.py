"""Every interface on work that nothing was tuned for, at two sizes. `--rank` puts the widest gaps first.

A peer that has no such interface runs the same jobs in its usual way: one batch to an idle worker, no result read.
"""

import asyncio
import contextlib
import functools
import random
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks import workloads
from benchmarks.harness import Row, Trial
from benchmarks.stored.connections import DRIVERS, in_transactions
from benchmarks.stored.stores import EMPTY, STORES
from benchmarks.stored.tasks import echo, nap
from benchmarks.stored.trials import SETTLING, end_to_end, expect, submit, submit_and_drain
from taskmill import DurableQueue, Router, TaskQueue, Worker
from tests.support.proxy import Proxy

PEERS = {"PostgreSQL": "pgqueuer", "SQLite": "huey"}
LARGE_SIZES = {"100 KB payloads": 500, "Pydantic arguments": 5_000, "20% failures": 5_000}
ROUND_TRIP = 0.005


async def gathered(queue, count, fn=echo):
    return await asyncio.gather(*await queue.submit_many(fn, range(count)))


async def mapped(queue, count):
    return [result async for result in queue.map(echo, range(count))]


def _blocking(queue, count):
    return [future.result() for future in queue.blocking().submit_many(echo, range(count))]


PATHS = {
    "all handles awaited at once": gathered,
    "handles awaited in turn": lambda queue, count: _in_turn(queue.submit_many(echo, range(count))),
    "map": mapped,
    "blocking()": lambda queue, count: asyncio.to_thread(_blocking, queue, count),
    "submit by name": lambda queue, count: gathered(queue, count, "echo"),
    "keys": lambda queue, count: gathered(queue.options(key=str), count),
}


async def _in_turn(submission):
    return await workloads.await_each(await submission)


async def stored_path(url, path, count):
    """From the first submit to the last result, with the worker in the same process."""
    async with DurableQueue(url) as queue, Worker(url, tasks=[echo]):
        await asyncio.sleep(SETTLING)
        return await workloads.rate(functools.partial(PATHS[path], queue), count)


async def memory_path(path, count, routed=False):
    queue = Router({"only": TaskQueue()}, default="only") if routed else TaskQueue()
    async with queue:
        return await workloads.rate(functools.partial(PATHS[path], queue), count)


async def bare_tasks(count):
    return await workloads.rate(lambda count: asyncio.gather(*map(echo, range(count))), count)


async def bare_threads(count):
    with ThreadPoolExecutor(16) as pool:
        return await workloads.rate(lambda n: asyncio.to_thread(list, pool.map(workloads.plain, range(n))), count)


async def mixed_durations(count, url=None):
    """Most jobs return at once, a tenth take 5 ms and a hundredth 100 ms. Without a store, they run in memory."""
    durations = random.Random(1).choices([0.0, 0.005, 0.1], [89, 10, 1], k=count)
    async with contextlib.AsyncExitStack() as stack:
        queue = await stack.enter_async_context(DurableQueue(url) if url else TaskQueue())
        if url:
            await stack.enter_async_context(Worker(url, tasks=[nap]))
        started = time.perf_counter()
        await asyncio.gather(*await queue.submit_many(nap, durations))
        elapsed = time.perf_counter() - started
        expect("completed jobs", (await queue.stats() if url else queue.stats()).completed, count)
    return count / elapsed


@contextlib.contextmanager
def distant_postgres():
    with EMPTY["PostgreSQL"]() as store, Proxy(store["url"]) as proxy:
        proxy.latency = ROUND_TRIP / 2
        yield {"url": proxy.url}


def in_memory(size):
    count = size(50_000)
    tasks = {"bare tasks": Trial(bare_tasks, count=count)}
    for interface in ("TaskQueue", "Router"):
        for path in ("all handles awaited at once", "map", "blocking()"):
            ours = Trial(memory_path, path=path, count=count, routed=interface == "Router")
            peers = {"ThreadPoolExecutor": Trial(bare_threads, count=count)} if path == "blocking()" else tasks
            yield f"{interface}, {path}, {count:,} jobs", ours, peers


def beside_the_peer(place, peer, setup, count, load):
    for step, fn, entry in (("submit_many", submit_and_drain, "submit_many"), ("end to end", end_to_end, None)):
        ours, theirs = (
            Trial(fn, setup=setup, system=system, count=count, load=load).entry(entry) for system in ("taskmill", peer)
        )
        yield f"{place}, {step}, {count:,} jobs", ours, {peer: theirs}


def on_a_store(store, size):
    setup, peer = EMPTY[store], PEERS[store]
    count = size(10_000)
    usual = Trial(end_to_end, setup=setup, system=peer, count=count)
    for path in PATHS:
        yield f"{store}, {path}, {count:,} jobs", Trial(stored_path, setup=setup, path=path, count=count), {peer: usual}
    ours, limit = Trial(mixed_durations, setup=setup, count=count), Trial(mixed_durations, count=count)
    yield f"{store}, mixed durations, {count:,} jobs", ours, {"in memory": limit}
    for load, large in LARGE_SIZES.items():
        yield from beside_the_peer(f"{store}, {load}", peer, setup, size(large), load)
    count = size(300)
    for driver in DRIVERS[store]:
        trial = Trial(in_transactions, setup=setup, store=store, driver=driver, count=count)
        for call, ours, without in (("connection=", "submit", "bare"), ("complete_in", "completes", "returns")):
            yield (
                f"{store}, {call} on {driver}, {count:,} jobs",
                trial.entry(ours),
                {"without it": trial.entry(without)},
            )


def far_away(size):
    place = "PostgreSQL 5 ms away"
    yield from beside_the_peer(place, "pgqueuer", distant_postgres, size(10_000), "tiny")
    count = size(1_000)
    ours, theirs = (
        Trial(submit, setup=distant_postgres, system=system, count=count, coroutines=50, pool=True)
        for system in ("taskmill", "pgqueuer")
    )
    yield f"{place}, 50 coroutines submitting, {count:,} jobs", ours, {"pgqueuer": theirs}


def rows(scale):
    for share in (0.1, 1):

        def size(large, share=share):
            return max(int(large * share * scale), 2)

        for group in (in_memory(size), *(on_a_store(store, size) for store in STORES), far_away(size)):
            for name, ours, peers in group:
                yield Row(name, ours, peers, most_rounds=3)
