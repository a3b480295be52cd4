"""Tasks for the trials that only taskmill takes part in."""

import asyncio
import os

from taskmill import task


@task(name="echo")
async def echo(item: int) -> int:
    return item


@task(name="nap")
async def nap(seconds: float) -> int:
    await asyncio.sleep(seconds)
    return os.getpid()
