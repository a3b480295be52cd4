"""The jobs, the ways of collecting results, and the stopwatch that the in-memory suites share."""

import asyncio
import gc
import subprocess
import time

SLOTS = 100
TIMEOUT = 30

VARIANTS = {
    "": {"timeout": TIMEOUT, "collect": "await", "loop": "uvloop"},
    ", no timeouts": {"timeout": None, "collect": "await", "loop": "uvloop"},
    ", gather": {"timeout": TIMEOUT, "collect": "gather", "loop": "uvloop"},
    ", stock loop": {"timeout": TIMEOUT, "collect": "await", "loop": "stock"},
}
"""By the end of a row's name."""


def is_headline(variant):
    """Targets are set for the first variant. Elsewhere the aim is to be ahead of other pools."""
    return not variant


async def returns(item):
    return item


async def yields(item):
    await asyncio.sleep(0)
    return item


def plain(item):
    return item


JOBS = {"returns at once": returns, "yields once": yields}


async def await_each(handles):
    return [await handle for handle in handles]


COLLECTORS = {"await": await_each, "gather": lambda handles: asyncio.gather(*handles)}


async def limited(timeout, fn, *args):
    """A timeout for peers that have none."""
    async with asyncio.timeout(timeout):
        return await fn(*args)


def check(results, count):
    if results != list(range(count)):
        raise AssertionError("the results are not those of the jobs submitted")


async def rate(run, count):
    """Jobs per second of `await run(count)`, after a warm-up. Job `i` must return `i`."""
    await run(max(count // 20, 1))
    gc.collect()  # or what a contender happened to import would decide whether a full collection falls in its run
    started = time.perf_counter()
    results = await run(count)
    elapsed = time.perf_counter() - started
    check(results, count)
    return count / elapsed


async def submit_and_collect(queue, fn, count, collect="await"):
    return await COLLECTORS[collect]([await queue.submit(fn, item) for item in range(count)])


def resident_megabytes(pid):
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(pid)])) / 1024
