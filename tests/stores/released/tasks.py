"""The tasks of the jobs in the released stores. The first argument of each job is a label that says what it is for."""

import asyncio
from datetime import date

from taskmill import current_job, task


@task(name="echo")
async def echo(label: str, day: date | None = None, padding: str = "") -> tuple[str, date | None, int]:
    return label, day, len(padding)


@task(name="fail_once")
async def fail_once(label: str) -> str:
    current_job().report(1, 2, "halfway")
    if current_job().attempt == 1:
        raise ValueError("the first attempt fails")
    return label


@task(name="hang_once", timeout=0.05)
async def hang_once(label: str) -> str:
    if current_job().attempt == 1:
        await asyncio.Event().wait()
    return label


@task(name="read_parents")
async def read_parents(label: str) -> list[str]:
    return [(await parent)[0] for parent in await current_job().dependencies()]


TASKS = [echo, fail_once, hang_once, read_parents]
