"""Tasks that talk to a test through files, and `python -m tests.durable.worker_process SETTINGS` to run them."""

import asyncio
import contextlib
import json
import logging
import os
import signal
import sqlite3
import sys
import time
from pathlib import Path

import psycopg

from taskmill import LeaseLost, Worker, current_job, task


def note(folder, text):
    with (Path(folder) / "notes").open("a") as file:
        file.write(f"{text}\n")


def connect(url):
    if url.startswith("sqlite"):
        return contextlib.closing(sqlite3.connect(url.removeprefix("sqlite:///"), timeout=60))
    return contextlib.closing(psycopg.connect(url))


@task
async def hold(folder: str, gate: str = "open") -> int:
    """Runs until the file `gate` exists."""
    note(folder, f"started {os.getpid()}")
    try:
        while not (Path(folder) / gate).exists():
            await asyncio.sleep(0.01)
    except asyncio.CancelledError:
        note(folder, f"stopped {os.getpid()}")
        raise
    return os.getpid()


@task(queue="other")
async def hold_elsewhere(folder: str) -> int:
    return await hold(folder)


@task
def award(url: str, number: int, folder: str | None = None) -> int:
    """Inserts `number` into the table `awards`. With `folder`, it first waits for a file named for its process."""
    if folder is not None:
        note(folder, f"started {os.getpid()}")
        while not (Path(folder) / str(os.getpid())).exists():
            time.sleep(0.01)
    with connect(url) as connection:
        connection.execute(f"INSERT INTO awards VALUES ({number})")
        try:
            current_job().complete_in_sync(connection, os.getpid())
        except LeaseLost:
            note(folder, f"refused {os.getpid()}")
            raise
        connection.commit()
    return os.getpid()


@task
async def kill_the_worker() -> None:
    os.kill(os.getpid(), signal.SIGKILL)


@task
async def process_id() -> int:
    return os.getpid()


@task(run_in="process")
def in_process(seconds: float, folder: str) -> int:
    note(folder, os.getpid())
    time.sleep(seconds)
    return os.getpid()


def main(url, *, loop="uvloop", clock_error=0.0, **settings):
    logging.basicConfig(level="INFO")
    true_time, true_time_ns = time.time, time.time_ns
    time.time = lambda: true_time() + clock_error
    time.time_ns = lambda: true_time_ns() + int(clock_error * 1e9)
    worker = Worker(url, tasks=[sys.modules[__name__]], **settings)
    if loop == "uvloop":
        import uvloop

        uvloop.run(worker.run())
    else:
        asyncio.run(worker.run())


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
