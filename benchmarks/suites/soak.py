"""Ten minutes at full speed with pruning on, for each store. Throughput, memory and size must stay flat."""

import asyncio
import os
import sys
import time
from pathlib import Path

import asyncpg
import uvloop

from benchmarks.harness import Row, Trial
from benchmarks.stored.stores import EMPTY, STORES
from benchmarks.stored.tasks import echo
from benchmarks.stored.trials import expect, process
from benchmarks.workloads import resident_megabytes
from taskmill import DurableQueue, Worker, task

PERIODS = 10
SETTLED = 4
"""The period by which pruning and vacuuming have both had their turns."""
BACKLOG = 20_000
UNITS = {"throughput": "jobs/s", "memory": "MB", "store's size": "MB"}


async def produce(url):
    async with DurableQueue(url) as queue:
        while True:
            if await queue.count(status="waiting") < BACKLOG:
                await queue.submit_many(echo, range(BACKLOG // 4))
            else:
                await asyncio.sleep(0.05)


async def store_megabytes(url):
    if url.startswith("sqlite"):
        return sum(file.stat().st_size for file in Path(url.removeprefix("sqlite:///")).parent.iterdir()) / 2**20
    connection = await asyncpg.connect(url)
    try:
        return await connection.fetchval("SELECT pg_database_size(current_database())") / 2**20
    finally:
        await connection.close()


async def soak(url, seconds):
    ran = 0

    @task(name="echo")
    async def counted(item: int) -> int:
        nonlocal ran
        ran += 1
        return item

    figures = {}
    async with Worker(url, tasks=[counted], retention=seconds / 2) as worker, process("-m", __name__, url) as producer:
        while not ran and producer.returncode is None:
            await asyncio.sleep(0.05)
        for period in range(1, PERIODS + 1):
            started, before = time.perf_counter(), ran
            await asyncio.sleep(seconds)
            figures[f"throughput {period}"] = (ran - before) / (time.perf_counter() - started)
            figures[f"memory {period}"] = resident_megabytes(os.getpid())
            figures[f"store's size {period}"] = await store_megabytes(url)
        expect("as the producer's exit status", producer.returncode, None)
        expect("failed jobs", await worker.queue.count(status="failed"), 0)
    return figures


def rows(scale):
    for store in STORES:
        trial = Trial(soak, setup=EMPTY[store], seconds=60 * scale)
        for figure, unit in UNITS.items():
            for period in range(1, PERIODS + 1):
                settled = {f"minute {SETTLED}": trial.entry(f"{figure} {SETTLED}")} if period > SETTLED else {}
                name, ours = f"{store}, {figure}, minute {period}", trial.entry(f"{figure} {period}")
                yield Row(name, ours, settled, 0.8 if settled else None, unit=unit, most_rounds=1)


if __name__ == "__main__":
    uvloop.run(produce(sys.argv[1]))
