"""The kinds of job. Each takes its name, enters its attempt in the ledger, and returns its name and attempt."""

import asyncio
import contextlib
import math
import os
import signal
import time

from taskmill import StoreUnavailable, current_job, task
from tests.chaos import effects
from tests.chaos.ledger import describe, lane_of, record, result_of

LEASE = 2.0
GRACE = 0.1
QUEUES = {"default": 16, "limited": 4, "effects": 4}
QUEUE_LIMIT = 4
CREW_LIMIT = 3
DOOMED_RETRIES = 2
WITH_EFFECT = ("effect", "slow_effect", "unique")

_UNTIL_IT_WORKS = {"retries": 1000, "backoff": 0.1}


@contextlib.contextmanager
def attempt(name):
    """Gives the result that this attempt is to return."""
    job = current_job()
    record("started", name, job.id, job.attempt)
    try:
        yield result_of(name, job.attempt)
    except BaseException as error:
        record("raised", name, job.id, job.attempt, describe(error))
        raise
    record("returned", name, job.id, job.attempt)


async def _linger(name):
    """Long enough for jobs that wrongly run together to be seen doing so."""
    with attempt(name) as result:
        await asyncio.sleep(0.005)
        return result


def _take_effect(name, after=0.0):
    with attempt(name) as result:
        time.sleep(after)
        effects.commit(os.environ["CHAOS_EFFECTS"], current_job(), name, result)
        return result


@task
async def plain(name: str) -> str:
    with attempt(name) as result:
        return result


@task(queue="effects", **_UNTIL_IT_WORKS)
def effect(name: str) -> str:
    return _take_effect(name)


@task(queue="effects", **_UNTIL_IT_WORKS)
def slow_effect(name: str) -> str:
    """A thread cannot be cancelled, so after a freeze this one goes on to try its commit."""
    return _take_effect(name, after=0.25)


@task(queue="effects", key=lane_of, unique_for=math.inf, **_UNTIL_IT_WORKS)
def unique(name: str) -> str:
    return _take_effect(name)


@task(key=lane_of)
async def keyed(name: str) -> str:
    return await _linger(name)


@task(group=lane_of)
async def ordered(name: str) -> str:
    return await _linger(name)


@task(group=lane_of, group_limit=CREW_LIMIT)
async def crew(name: str) -> str:
    return await _linger(name)


@task(queue="limited")
async def limited(name: str) -> str:
    return await _linger(name)


@task(retries=2, backoff=0.02)
async def flaky(name: str) -> str:
    with attempt(name) as result:
        if current_job().attempt <= 2:
            raise ValueError("not yet")
        return result


@task(retries=DOOMED_RETRIES, backoff=0.02)
async def doomed(name: str) -> str:
    with attempt(name):
        raise ValueError("never")


@task(retry_on=StoreUnavailable, **_UNTIL_IT_WORKS)
async def parent(name: str) -> str:
    job = current_job()
    with attempt(name) as result:
        names = [f"plain::{name.rpartition(':')[2]}.{job.attempt}.{index}" for index in range(3)]
        children = await job.queue.submit_many(plain, names)
        for child_name, child in zip(names, children, strict=True):
            record("accepted", child_name, child.id)
        for child_name, child, answer in zip(names, children, await asyncio.gather(*children), strict=True):
            record("resolved", child_name, child.id, detail=answer)
        return result


@task(priority=1)
async def hog(name: str) -> str:
    with attempt(name) as result:
        if current_job().attempt == 1:
            time.sleep(2.5 * LEASE)
        return result


@task(priority=1)
async def poison(name: str) -> None:
    with attempt(name):
        os.kill(os.getpid(), signal.SIGKILL)
