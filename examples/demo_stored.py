"""Store jobs in a SQLite file, kill their worker with SIGKILL, and count how often each one took effect.

python examples/demo_stored.py
"""

import asyncio
import contextlib
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from taskmill import DurableQueue, current_job, task

JOBS = 400
LEASE = 2


@task(name="pay", retries=3)
def pay(file: str, invoice: int) -> None:
    time.sleep(0.05)  # long enough for the kill to find jobs under way
    with contextlib.closing(sqlite3.connect(file)) as connection, connection:
        connection.execute("INSERT INTO payments VALUES (?)", (invoice,))
        current_job().complete_in_sync(connection)  # the payment and "done" commit together, or neither does


@contextlib.contextmanager
def worker(url: str) -> Iterator[int]:
    """Runs `taskmill worker` until the end of the block, and then kills it."""
    command = [sys.executable, "-m", "taskmill", "worker", Path(__file__).stem, "--store", url, f"--lease={LEASE}"]
    with subprocess.Popen([*command, "--log-level=error"], cwd=Path(__file__).parent) as process:
        try:
            yield process.pid
        finally:
            process.kill()


async def main(file: Path) -> bool:
    url = f"sqlite:///{file}"
    with contextlib.closing(sqlite3.connect(file)) as connection:
        connection.execute("CREATE TABLE payments (invoice integer)")
        async with asyncio.timeout(90), DurableQueue(url) as queue:
            jobs = [await queue.submit(pay, str(file), invoice) for invoice in range(JOBS)]
            print(f"Stored {JOBS} jobs in a SQLite file. Each records one payment.")

            with worker(url) as pid:
                await jobs[JOBS // 3]
            stats = await queue.stats()
            print(
                f"Killed worker {pid}: {stats.completed} done, {stats.running} in its hands, {stats.waiting} waiting."
            )

            with worker(url) as pid:
                print(f"Worker {pid} carries on, and takes over when the dead one's {LEASE} s lease runs out.")
                await asyncio.gather(*jobs)
        payments, invoices = connection.execute("SELECT count(*), count(DISTINCT invoice) FROM payments").fetchone()
    again = sum(job.info().attempts > 1 for job in jobs)
    print(f"{again} jobs had a second attempt.")
    print(f"{payments} payments: {JOBS - invoices} invoices missed, {payments - invoices} paid twice.")
    return payments == invoices == JOBS


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(0 if asyncio.run(main(Path(folder, "demo.db"))) else 1)
