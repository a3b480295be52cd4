"""Tasks for the commands to work on. Those in a worker process tell of their progress through files."""

import asyncio
import contextlib
import logging
import os
import threading
import time
from pathlib import Path

from taskmill import DurableQueue, current_job, task

HOSTILE = "[bold]x[/bold] :smile: \x1b[2J\x9b\u202e"


@task(name="echo")
async def echo(*args, **kwargs):
    logging.getLogger("sample").info("echoing")
    return [list(args), kwargs]


@task(name="boom", retries=1, backoff=0)
async def boom(message: str):
    raise ValueError(message)


@task(name="mail", queue="mail")
def mail():
    return os.getpid()


@task(name="hold")
async def hold():
    Path("holding").touch()
    while not Path("release").exists():
        await asyncio.sleep(0.01)
    return "released"


@task(name="block")
async def block():
    Path("holding").touch()
    time.sleep(100)


@task(name="linger")
async def linger():
    threading.Thread(target=time.sleep, args=(100,), daemon=False).start()


@task(name="in_process", run_in="process")
def in_process():
    return os.getppid()


@task(name="default_store")
async def default_store():
    return DurableQueue().url


@task(name="resource")
async def resource():
    return current_job().resource(str)


async def resources():
    yield "from the lifespan"
    Path("left").touch()


@contextlib.asynccontextmanager
async def never_ready():
    Path("holding").touch()
    yield await asyncio.Event().wait()


@contextlib.asynccontextmanager
async def only_once():
    Path("entered").touch(exist_ok=False)
    yield
