"""What a release stored opens whole, and its jobs can be finished."""

import asyncio
import contextlib
import math
import sqlite3
from datetime import UTC, date, datetime
from pathlib import Path

import psycopg
import pytest

from taskmill import DurableQueue, Worker
from taskmill._stores.schema import MIGRATIONS
from tests.stores.released.tasks import TASKS, echo

FOLDER = Path(__file__).parent / "released"
VERSIONS = [(dialect, number + 1) for dialect, steps in MIGRATIONS.items() for number in range(len(steps))]
LEAP_DAY = date(2024, 2, 29)

STATES = {
    "completed": ("completed", None),
    "keeps its key": ("completed", None),
    "failed": ("failed", None),
    "failed for its parent": ("failed", None),
    "timed out": ("timed_out", None),
    "cancelled": ("cancelled", None),
    "running": ("running", None),
    "ready": ("waiting", "slot"),
    "large": ("waiting", "slot"),
    "first in group": ("waiting", "slot"),
    "second in group": ("waiting", "group"),
    "in backoff": ("waiting", "time"),
    "delayed": ("waiting", "time"),
    "dependant": ("waiting", "dependency"),
    "by name": ("waiting", "task"),
    "suspect": ("waiting", "isolation"),
}


@pytest.fixture(params=VERSIONS, ids=lambda version: "{}-{}".format(*version))
def released_url(request):
    dialect, version = request.param
    script, url = (FOLDER / f"{dialect}-{version}.sql").read_text(), request.getfixturevalue(f"{dialect}_url")
    if dialect == "sqlite":
        with contextlib.closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as connection:
            connection.executescript(script)
    else:
        with psycopg.connect(url) as connection:
            connection.execute(script)
    return url


async def by_label(queue):
    found = [await queue.details(job.id) for job in await queue.jobs()]
    return {job.args[0]: job for job in found}


async def test_everything_in_a_released_store_can_be_read(released_url):
    async with DurableQueue(released_url) as queue:
        jobs, stats, (schedule,) = await by_label(queue), await queue.stats(), await queue.schedules()
        assert {label: (job.info.status.value, job.info.waiting_for) for label, job in jobs.items()} == STATES
        assert await (await queue.get(jobs["completed"].info.id, echo)) == ("completed", LEAP_DAY, 0)
        repeat = await queue.options(key="kept", unique_for=math.inf).submit(echo, "a repeat")
        assert await repeat == ("keeps its key", None, 0)
    assert [attempt.error.message for attempt in jobs["in backoff"].failed_attempts] == ["the first attempt fails"]
    assert jobs["failed"].info.progress.message == "halfway"
    assert jobs["delayed"].info.due_at == datetime(2999, 1, 1, tzinfo=UTC)
    assert (stats.waiting, stats.running, stats.completed, stats.failed) == (9, 1, 2, 2)
    limited = stats.queues["limited"]
    assert (limited.paused, limited.order, limited.limit, limited.rate) == (True, "lifo", 3, (10, 60))
    assert stats.routes == {"moved": "limited"}
    assert (schedule.cron, schedule.timezone, schedule.args) == ("0 3 * * *", "Europe/Paris", ["tick"])


async def test_every_job_in_a_released_store_can_be_finished(released_url):
    async with DurableQueue(released_url) as queue, asyncio.timeout(60):
        await queue.retry_many(status=["failed", "timed_out", "cancelled"])
        await Worker(released_url, tasks=TASKS, lease=1, retention=None).drain(skip_delays=True)
        jobs = await by_label(queue)
    assert {label: job.info.status.value for label, job in jobs.items()} == dict.fromkeys(STATES, "completed")
    assert jobs["large"].result == ["large", None, 9000]
    assert jobs["by name"].result == ["by name", "2024-02-29", 0]
    assert jobs["dependant"].result == ["completed", "ready"]
