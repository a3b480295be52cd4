"""Submit coroutine jobs one by one and collect their results, against every pool that gives per-job handles."""

import asyncio
import functools

from benchmarks.harness import Row, Trial
from benchmarks.workloads import COLLECTORS, JOBS, SLOTS, VARIANTS, is_headline, limited, rate, submit_and_collect
from taskmill import TaskQueue

# taskmill has its default backlog. Each peer has the one, of 100, 1,000, 10,000 and none, that it ran best with.


def _peer_job(job, timeout):
    return JOBS[job] if timeout is None else functools.partial(limited, timeout, JOBS[job])


async def with_taskmill(job, count, timeout, collect):
    async with TaskQueue(SLOTS, timeout=timeout) as queue:
        return await rate(lambda count: submit_and_collect(queue, JOBS[job], count, collect), count)


async def with_aiojobs(job, count, timeout, collect):
    import aiojobs

    fn = _peer_job(job, timeout)

    async def run(count):
        jobs = [await scheduler.spawn(fn(item)) for item in range(count)]
        return await COLLECTORS[collect](job.wait() for job in jobs)

    async with aiojobs.Scheduler(limit=SLOTS, pending_limit=10_000) as scheduler:
        return await rate(run, count)


async def with_asyncio_pool(job, count, timeout, collect):
    from asyncio_pool import AioPool

    fn = _peer_job(job, timeout)

    async def run(count):
        return await COLLECTORS[collect]([await pool.spawn(fn(item)) for item in range(count)])

    async with AioPool(SLOTS) as pool:
        return await rate(run, count)


async def with_aiolibs_executor(job, count, timeout, collect):
    from aiolibs_executor import Executor

    fn = _peer_job(job, timeout)

    async def run(count):
        return await COLLECTORS[collect]([await executor.submit(fn(item)) for item in range(count)])

    async with Executor(SLOTS, max_pending=100) as executor:
        return await rate(run, count)


async def with_recipe(job, count, timeout, collect):
    """What people write by hand: a Queue, consumers, a Semaphore and `wait_for`."""
    queue, semaphore, loop = asyncio.Queue(1_000), asyncio.Semaphore(SLOTS), asyncio.get_running_loop()

    async def consume():
        while True:
            future, fn, args = await queue.get()
            async with semaphore:
                try:
                    future.set_result(await (fn(*args) if timeout is None else asyncio.wait_for(fn(*args), timeout)))
                except Exception as error:
                    future.set_exception(error)

    class Recipe:
        async def submit(self, fn, *args):
            future = loop.create_future()
            await queue.put((future, fn, args))
            return future

    consumers = [asyncio.create_task(consume()) for _ in range(SLOTS)]
    try:
        return await rate(lambda count: submit_and_collect(Recipe(), JOBS[job], count, collect), count)
    finally:
        for consumer in consumers:
            consumer.cancel()


LIBRARIES = {"aiojobs": with_aiojobs, "asyncio-pool": with_asyncio_pool, "aiolibs-executor": with_aiolibs_executor}


def rows(scale):
    for variant, settings in VARIANTS.items():
        for job in JOBS:
            trial = functools.partial(Trial, job=job, count=int(20_000 * scale), **settings)
            ours, name = trial(with_taskmill), f"submit, {job}{variant}"
            libraries = {library: trial(fn) for library, fn in LIBRARIES.items()}
            yield Row(f"{name}: libraries", ours, libraries, target=2 if is_headline(variant) else 1)
            yield Row(
                f"{name}: by hand", ours, {"recipe": trial(with_recipe)}, target=1.5 if is_headline(variant) else None
            )
