"""What limits, groups and dependencies cost a drain, beside plain jobs on the same kind of store."""

import asyncio
from functools import partial

from benchmarks.harness import Row, Trial
from benchmarks.stored.contenders import contender
from benchmarks.stored.stores import EMPTY, STORES
from benchmarks.stored.tasks import echo
from benchmarks.stored.trials import Stopwatch, drain, expect

GROUPS = 1000
CHAINS = 1000
UNREACHED_RATE = (1_000_000, 1.0)


def group_of(item):
    return str(item % GROUPS)


async def configured(queue, job, count, **limits):
    await queue.configure("default", **limits)
    await queue.submit_many(job, range(count))


async def groups(queue, job, count):
    await queue.options(group=group_of).submit_many(job, range(count))


async def groups_behind_a_giant(queue, job, count):
    await queue.options(group="giant").submit_many(echo, range(10 * count))
    await groups(queue, job, count)


async def chains(queue, job, count):
    links = await queue.submit_many(job, range(min(CHAINS, count // 2)))
    for first in range(len(links), count, len(links)):
        pairs = zip(links, range(first, count), strict=False)
        links = await asyncio.gather(*(queue.options(depends_on=link).submit(job, item) for link, item in pairs))


async def fan_out(queue, job, count):
    await queue.options(depends_on=await queue.submit(job, 0)).submit_many(job, range(1, count))


async def fan_in(queue, job, count):
    await queue.options(depends_on=await queue.submit_many(job, range(1, count))).submit(job, 0)


async def features_elsewhere(queue, job, count):
    """Another queue, which this worker does not serve, has a limit, a rate, groups and dependants."""
    await queue.configure("other", limit=4, rate=(10, 1.0))
    await groups(queue.options(queue="other"), echo, count // 4)
    await fan_out(queue.options(queue="other"), echo, count // 4)
    await queue.submit_many(job, range(count))


FEATURES = {
    "a limit of 16": partial(configured, limit=16),
    "a limit of 256": partial(configured, limit=256),
    "a rate that is not reached": partial(configured, rate=UNREACHED_RATE),
    "1,000 groups": groups,
    "1,000 groups behind one ten times their total": groups_behind_a_giant,
    "1,000 chains": chains,
    "fan-out": fan_out,
    "fan-in": fan_in,
    "plain, with features in use elsewhere": features_elsewhere,
}


async def drain_with(url, count, feature):
    stopwatch = Stopwatch(count)
    async with contender("taskmill", url, stopwatch.body) as ours:
        await FEATURES[feature](ours.queue, ours.task, count)
        expect("waiting jobs", await ours.waiting(), count)
        async with ours.working(echo):
            rate = await stopwatch.rate(ours.finished)
        expect("completed jobs", await ours.queue.count(task=ours.task, status="completed"), count)
    return rate


def rows(scale):
    count = int(10_000 * scale)
    for store in STORES:
        plain = {"plain": Trial(drain, setup=EMPTY[store], system="taskmill", count=count)}
        for feature, prepare in FEATURES.items():
            ours = Trial(drain_with, setup=EMPTY[store], count=count, feature=feature)
            yield Row(f"{store}, {feature}", ours, plain, 0.95 if prepare is features_elsewhere else 0.25)
