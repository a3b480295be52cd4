"""Small tasks that the tests of submitting share with the programs that they start."""

import asyncio
import contextlib
import math
import sqlite3

import psycopg

from taskmill import Worker, task


@task(name="double")
async def double(number: int) -> int:
    return number * 2


@task(name="echo")
async def echo(value=None):
    return value


@task(name="refuse")
async def refuse(reason: str) -> None:
    raise ValueError(reason)


@task(name="forever")
async def forever() -> None:
    await asyncio.Event().wait()


@task(name="once", key=lambda number: str(number), unique_for=math.inf)
async def once(number: int) -> int:
    return number * 2


TASKS = [double, echo, refuse, forever, once]


def worker(url, *tasks):
    return Worker(url, tasks=[*TASKS, *tasks], grace=0)


def connect(url):
    """A plain connection to the store's database, on which each statement commits."""
    if url.startswith("sqlite"):
        return contextlib.closing(sqlite3.connect(url.removeprefix("sqlite:///"), isolation_level=None, timeout=20))
    return psycopg.connect(url, autocommit=True)


def run_sql(url, statement):
    with connect(url) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


def stored_ids(url):
    return [id for (id,) in run_sql(url, "SELECT id FROM taskmill_jobs ORDER BY id")]
