"""`python -m tests.stores.released.write`: add a store of each kind, as SQL text, for a new schema version."""

import asyncio
import contextlib
import math
import re
import sqlite3
import subprocess
import tempfile
from datetime import UTC, date, datetime
from pathlib import Path
from unittest import mock

from taskmill import DurableQueue, Worker
from taskmill._stores.procedures.finishing import SUSPECT_AFTER_CRASHES
from taskmill._stores.schema import MIGRATIONS
from tests.stores.bench import open_bench
from tests.stores.released.tasks import TASKS, echo, fail_once, hang_once, read_parents
from tests.support.postgres import Cluster, postgres_binaries

FOLDER = Path(__file__).parent


async def fill(url):
    async with DurableQueue(url) as queue:
        async with Worker(url, tasks=TASKS):
            completed = await queue.submit(echo, "completed", date(2024, 2, 29))
            kept = await queue.options(key="kept", unique_for=math.inf).submit(echo, "keeps its key")
            failed, timed_out = await queue.submit(fail_once, "failed"), await queue.submit(hang_once, "timed out")
            orphan = await queue.options(depends_on=failed).submit(echo, "failed for its parent")
            await asyncio.gather(completed, kept, failed, timed_out, orphan, return_exceptions=True)
            retrying = await queue.options(retries=1, backoff=86_400).submit(fail_once, "in backoff")
            while (await queue.details(retrying.id)).info.waiting_for != "time":
                await asyncio.sleep(0.01)
        async with open_bench(url, owner="dead-worker") as bench:
            claim = {"owner": "dead-worker", "queue": "default", "tasks": ["echo"]}
            await queue.submit(echo, "suspect")
            for _ in range(SUSPECT_AFTER_CRASHES):
                await bench.end(await bench.claim(**claim), "crashed")
            await queue.submit(echo, "running")
            await bench.claim(**claim)
            await (await queue.submit(echo, "cancelled")).abort()
            ready = await queue.options(priority=3).submit(echo, "ready")
            await queue.submit(echo, "large", padding="x" * 9000)
            await queue.submit("echo", "by name", "2024-02-29")
            await queue.options(at=datetime(2999, 1, 1, tzinfo=UTC)).submit(echo, "delayed")
            await queue.options(depends_on=[completed, ready]).submit(read_parents, "dependant")
            await queue.options(group="tenant").submit_many(echo, ["first in group", "second in group"])
            await bench.place()
        await queue.configure("limited", order="lifo", limit=3, rate=(10, 60))
        await queue.pause("limited")
        await queue.move("moved", "limited")
        await queue.add_schedule("nightly", echo, args=["tick"], cron="0 3 * * *", timezone="Europe/Paris")
        await queue.pause_schedule("nightly")


def sqlite_text():
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(fill(f"sqlite:///{folder}/jobs.db"))
        with contextlib.closing(sqlite3.connect(f"{folder}/jobs.db")) as connection:
            return "\n".join(connection.iterdump())


def postgres_text():
    with Cluster() as cluster:
        asyncio.run(fill(cluster.url))
        options = ["--inserts", "--no-owner", "--no-privileges", "--no-toast-compression"]
        dump = subprocess.check_output([postgres_binaries() / "pg_dump", *options, cluster.url], text=True)
    return re.sub(r"(?m)^(--.*|\\.*|)\n", "", dump)  # without comments and psql's own commands


def main():
    for dialect, make_text in (("sqlite", sqlite_text), ("postgres", postgres_text)):
        path = FOLDER / f"{dialect}-{len(MIGRATIONS[dialect])}.sql"
        if not path.exists():
            with mock.patch("socket.gethostname", return_value="host"):
                text = make_text()
            # Tracebacks keep their files' names, without the folders of whoever ran this.
            path.write_text(re.sub(r'(File \\")[^"]*/', r"\1", text).strip() + "\n")


if __name__ == "__main__":
    main()
