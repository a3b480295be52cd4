"""Jobs in warm processes."""

import asyncio
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

from benchmarks.harness import Row, Trial
from benchmarks.workloads import await_each, plain, rate, submit_and_collect
from taskmill import TaskQueue

PROCESSES = 2


def burn(item):
    sum(number * number for number in range(400_000))
    return item


JOBS = {"tiny": plain, "cpu": burn}


async def with_taskmill(job, count):
    async with TaskQueue(PROCESSES, run_in="process") as queue:
        await submit_and_collect(queue, burn, 2 * PROCESSES)  # starts every process
        return await rate(lambda count: submit_and_collect(queue, JOBS[job], count), count)


async def with_executor(job, count):
    loop = asyncio.get_running_loop()

    def run(fn, count):
        return await_each([loop.run_in_executor(executor, fn, item) for item in range(count)])

    with ProcessPoolExecutor(PROCESSES, multiprocessing.get_context("spawn")) as executor:
        await run(burn, 2 * PROCESSES)
        return await rate(lambda count: run(JOBS[job], count), count)


async def on_one_core(job, count):
    async def run(count):
        return [JOBS[job](item) for item in range(count)]

    return await rate(run, count)


def rows(scale):
    tiny = {"job": "tiny", "count": int(3_000 * scale)}
    peers = {"ProcessPoolExecutor": Trial(with_executor, **tiny)}
    yield Row("process jobs, tiny", Trial(with_taskmill, **tiny), peers, target=1)
    cpu = {"job": "cpu", "count": max(int(40 * scale), PROCESSES)}
    name, ours = f"process jobs, CPU-bound, {PROCESSES} processes", Trial(with_taskmill, **cpu)
    yield Row(name, ours, {"one core": Trial(on_one_core, **cpu)}, target=1.8)
    # Virtual cores may share a real one, so this shows how much the machine has to give.
    yield Row(f"{name}: the standard pool", ours, {"ProcessPoolExecutor": Trial(with_executor, **cpu)})
