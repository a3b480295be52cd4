"""What waiting jobs cost: the memory of one, and the time of each operation behind a million."""

import asyncio
import random
import statistics
import time
import tracemalloc
import typing

from benchmarks.harness import Row, Trial
from benchmarks.workloads import SLOTS, TIMEOUT, returns
from taskmill import TaskQueue
from taskmill._core.backlog import Order

BATCHES = 15


async def bytes_per_job(count):
    async with TaskQueue(SLOTS, timeout=TIMEOUT, max_waiting=count) as queue:
        queue.pause()
        tracemalloc.start()
        for _ in range(count):
            await queue.submit(returns, None)
        size, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    return size / count


async def operation_costs(order, waiting, batch):
    """Microseconds per operation, in the median batch, while about `waiting` jobs of mixed costs wait."""
    chance = random.Random(1)
    queue = TaskQueue(SLOTS, timeout=TIMEOUT, order=order, max_waiting=2 * waiting)
    views = [queue.options(cost=chance.lognormvariate(0, 2)) for _ in range(1000)]
    handles = []
    batch_started = asyncio.Event()
    starts_left = 0

    async def job():
        nonlocal starts_left
        starts_left -= 1
        if starts_left == 0:
            queue.pause()
            batch_started.set()

    def top_up(size):
        """Returns the seconds per submit."""
        chosen = chance.choices(views, k=size - queue.stats().waiting)
        began = time.perf_counter()
        handles.extend(view.submit_nowait(job) for view in chosen)
        return (time.perf_counter() - began) / len(chosen)

    def cancel_some():
        victims = []
        while len(victims) < batch:
            place = chance.randrange(len(handles))
            handles[place], handles[-1] = handles[-1], handles[place]
            if not (handle := handles.pop()).done():
                victims.append(handle)
        began = time.perf_counter()
        for handle in victims:
            handle.cancel()
        return (time.perf_counter() - began) / batch

    async def start_some():
        nonlocal starts_left
        starts_left = batch
        batch_started.clear()
        began = time.perf_counter()
        queue.resume()
        await batch_started.wait()
        while queue.stats().running:
            await asyncio.sleep(0)
        return (time.perf_counter() - began) / (batch - starts_left)

    async with queue:
        queue.pause()
        top_up(waiting + batch)
        costs = {"submit": [], "start": [], "cancel": []}
        for _ in range(BATCHES):
            costs["cancel"].append(cancel_some())
            costs["start"].append(await start_some())
            costs["submit"].append(top_up(waiting + batch))
        queue.clear()
    return {operation: statistics.median(seconds) * 1e6 for operation, seconds in costs.items()}


def rows(scale):
    yield Row("a waiting job", Trial(bytes_per_job, count=int(50_000 * scale)), unit="bytes", limit=600, most_rounds=1)
    small, large, batch = 10_000, int(1_000_000 * scale), 1_000
    for order in typing.get_args(Order):
        ours = Trial(operation_costs, order=order, waiting=large, batch=batch)
        peers = {f"{small:,} waiting": Trial(operation_costs, order=order, waiting=small, batch=batch)}
        for operation in ("submit", "start", "cancel"):
            name = f"{operation} with {large:,} waiting, {order}"
            yield Row(name, ours, peers, target=0.5, unit="µs", metric=operation, most_rounds=1)
