"""What each feature costs, against plain jobs on the same kind of queue."""

import asyncio
import statistics
import typing

from benchmarks.harness import Row, Trial
from benchmarks.workloads import SLOTS, TIMEOUT, await_each, plain, rate, returns, submit_and_collect
from taskmill import Router, Snooze, TaskQueue, current_job
from taskmill._core.backlog import Order


async def pass_through(job, call_next):
    return await call_next()


def ignore(*_):
    pass


SETTINGS = {
    "retries": {"retries": 3},
    "priority": {"priority": 1},
    "delay": {"delay": 0.001},
    "key": {"key": str},
    "group, 1,000 groups": {"group": lambda item: str(item % 1000)},
    "group, one per job": {"group": str},
    "rate": {"rate": (10_000_000, 1.0)},
    "hooks": {"before": ignore, "after": ignore},
    "warn_after": {"warn_after": 10},
    "middleware": {"middleware": [pass_through]},
    **{f"order={order}": {"order": order} for order in typing.get_args(Order) if order != "fifo"},
}
PER_CALL = {
    "options(priority=) per call": lambda item: {"priority": item % 10},
    "options(timeout=) per call": lambda item: {"timeout": TIMEOUT + item % 10},
}
FEATURES = [*SETTINGS, "subscribe", "Router", "options() reused", *PER_CALL]


async def with_feature(feature, count):
    async with TaskQueue(SLOTS, timeout=TIMEOUT, **SETTINGS.get(feature, {})) as queue:
        front = queue
        if feature == "subscribe":
            queue.subscribe(ignore)
        elif feature == "Router":
            front = Router({"io": queue, "other": TaskQueue()}, default="io")
        elif feature == "options() reused":
            front = queue.options(timeout=TIMEOUT / 2, priority=1)
        elif options := PER_CALL.get(feature):

            async def run(count):
                return await await_each([await queue.options(**options(i)).submit(returns, i) for i in range(count)])

            return await rate(run, count)
        return await rate(lambda count: submit_and_collect(front, returns, count), count)


async def _use_every_feature(queue):
    async def snoozes_then_fails_once(item):
        if (attempt := current_job().attempt) < 3:
            raise Snooze(0.001) if attempt == 1 else ConnectionError()

    async def parent(item):
        return await (await current_job().queue.submit(returns, item))

    unsubscribe = queue.subscribe(ignore)
    for options in (
        settings for settings in SETTINGS.values() if not settings.keys() & {"rate", "middleware", "order"}
    ):
        await submit_and_collect(queue.options(**options), returns, 200)
    await submit_and_collect(queue.options(retries=1, backoff=0.001), snoozes_then_fails_once, 200)
    await submit_and_collect(queue, parent, 200)
    await submit_and_collect(queue, plain, 200)
    await asyncio.to_thread(lambda: queue.blocking().submit(returns, 0).result())
    queue.pause()
    queue.resize(SLOTS)
    queue.resume()
    unsubscribe()


async def used_and_fresh(count):
    """Both queues take turns in one process, since the difference sought is less than that between processes."""
    async with TaskQueue(SLOTS, timeout=TIMEOUT) as used, TaskQueue(SLOTS, timeout=TIMEOUT) as fresh:
        await _use_every_feature(used)
        rates = {used: [], fresh: []}
        for queue in (used, fresh, fresh, used) * 4:
            rates[queue].append(await rate(lambda n, queue=queue: submit_and_collect(queue, returns, n), count))
    return (1 - statistics.median(rates[used]) / statistics.median(rates[fresh])) * 100


def rows(scale):
    count = int(20_000 * scale)
    name = "plain jobs after other tasks used features: loss against a fresh queue"
    yield Row(name, Trial(used_and_fresh, count=count), unit="%", limit=5)
    baseline = {"plain": Trial(with_feature, feature=None, count=count)}
    for feature in FEATURES:
        yield Row(f"with {feature}", Trial(with_feature, feature=feature, count=count), baseline, target=0.5)
