"""What one job costs the PostgreSQL server, from its submit until its outcome is stored. It reads Linux's /proc."""

import asyncio
import contextlib
import os
from pathlib import Path

import asyncpg

from benchmarks.harness import Row, Trial
from benchmarks.stored.stores import EMPTY
from benchmarks.stored.tasks import echo
from benchmarks.stored.trials import SETTLING, expect
from taskmill import DurableQueue, Worker

UNITS = {"server CPU": "µs", "write-ahead log": "bytes", "tables and indexes": "bytes"}


def _stat(pid):
    """The fields after the command's name."""
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def _cpu_seconds(postmaster):
    """Of the server's first process, its children that have ended, and those that run."""
    ticks = sum(map(int, _stat(postmaster)[11:15]))
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (fields := _stat(process.name))[1] == postmaster:
                ticks += sum(map(int, fields[11:13]))
    return ticks / os.sysconf("SC_CLK_TCK")


async def _totals(connection):
    logged, size = await connection.fetchrow(
        "SELECT pg_current_wal_lsn() - '0/0', pg_total_relation_size('taskmill_jobs')"
    )
    return _cpu_seconds(_stat(connection.get_server_pid())[1]) * 1e6, int(logged), size


async def cost_per_job(url, batches, size):
    """Each batch is submitted, run and read before the next."""
    async with contextlib.AsyncExitStack() as stack:
        queue = await stack.enter_async_context(DurableQueue(url))
        await stack.enter_async_context(Worker(url, tasks=[echo]))
        connection = await asyncpg.connect(url)
        stack.push_async_callback(connection.close)
        await asyncio.sleep(SETTLING)
        before = await _totals(connection)
        for _ in range(batches):
            await asyncio.gather(*await queue.submit_many(echo, range(size)))
        after = await _totals(connection)
        expect("completed jobs", await queue.count(status="completed"), batches * size)
    return {name: (end - start) / (batches * size) for name, start, end in zip(UNITS, before, after, strict=True)}


def rows(scale):
    for batches, size in ((2_000, 1), (300, 100), (10, 10_000)):
        trial = Trial(cost_per_job, setup=EMPTY["PostgreSQL"], batches=max(int(batches * scale), 1), size=size)
        for figure, unit in UNITS.items():
            yield Row(f"{figure} per job, {size:,} at a time", trial.entry(figure), unit=unit)
