import asyncio
import random
import time
from datetime import UTC, datetime, timedelta

import pytest

from taskmill import Status, TaskQueue
from taskmill._core.backlog import ORDERS
from tests.core.helpers import echo, fail, outcomes, turns


async def clock(*_):
    return time.monotonic()


async def start_order(order, options_per_job, cancel=()):
    async def note(number):
        started.append(number)

    started = []
    async with TaskQueue(1, order=order) as queue:
        queue.pause()
        futures = [queue.options(**options).submit_nowait(note, n) for n, options in enumerate(options_per_job)]
        for number in cancel:
            futures[number].cancel()
    return started


@pytest.mark.parametrize(
    ("order", "expected"),
    [("fifo", [0, 1, 2, 3]), ("lifo", [3, 2, 1, 0]), ("shortest", [3, 2, 0, 1]), ("longest", [1, 0, 2, 3])],
)
async def test_jobs_start_in_the_chosen_order(order, expected):
    assert await start_order(order, [{"cost": cost} for cost in (5.01, 90, 5, 0)]) == expected


async def test_random_order_runs_each_job_once():
    started = await start_order("random", [{}] * 50)
    assert started != sorted(started) == list(range(50))


async def test_response_ratio_prefers_short_jobs_without_starving_long_ones():
    assert await start_order("response_ratio", [{"cost": 1e9}, {"cost": 1e-3}]) == [1, 0]
    async with TaskQueue(1, order="response_ratio") as queue:
        queue.pause()
        old = await queue.options(cost=1.5).submit(clock)
        await asyncio.sleep(0.2)
        new = await queue.options(cost=1).submit(clock)
        queue.resume()
        assert await old < await new


@pytest.mark.parametrize("order", ORDERS)
async def test_priority_comes_first_under_every_order_despite_many_cancellations(order):
    chance = random.Random(1)
    jobs = [{"priority": chance.randint(-2, 2), "cost": chance.random()} for _ in range(900)]
    cancelled = chance.sample(range(900), 800)
    started = await start_order(order, jobs, cancelled)
    assert sorted(started + cancelled) == list(range(900))
    priorities = [jobs[number]["priority"] for number in started]
    assert priorities == sorted(priorities, reverse=True)


async def test_delay_and_at_start_no_sooner_and_hold_no_slot():
    async with TaskQueue(1) as queue:
        distant = await queue.options(delay="1h").submit(echo)
        begin = time.monotonic()
        options = [{"delay": 0.03}, {"at": datetime.now(UTC) + timedelta(seconds=0.03)}, {"at": time.time() + 0.03}]
        starts = await outcomes([await queue.options(**chosen).submit(clock) for chosen in options])
        assert min(starts) - begin >= 0.029
        assert await (await queue.options(at=0).submit(echo, "overdue")) == "overdue"
        assert distant.cancel()


class HastyLoop(asyncio.SelectorEventLoop):
    def call_later(self, delay, *args, **kwargs):
        return super().call_later(delay / 2, *args, **kwargs)


def test_timers_that_fire_early_strand_and_repeat_nothing():
    async def lateness(due):
        return time.monotonic() - due

    async def main():
        async with TaskQueue() as queue:
            futures = [queue.options(delay=delay).submit_nowait(lateness, time.monotonic() + delay) for delay in delays]
            assert min(await outcomes(futures)) >= 0
        return queue.stats().completed

    delays = [n * 0.00037 for n in range(1, 100)]
    with asyncio.Runner(loop_factory=HastyLoop) as runner:
        assert runner.run(main()) == len(delays)


async def test_cancelling_most_delayed_jobs_leaves_the_rest_on_time():
    async with TaskQueue() as queue:
        futures = [queue.options(delay=0.02).submit_nowait(echo, n) for n in range(3000)]
        for future in futures[:-2100]:
            future.cancel()
        assert await outcomes(futures[-2100:]) == list(range(900, 3000))
        assert queue._backend.engine.delays.count == 0


async def test_rate_bounds_the_starts_in_every_window_retries_included():
    async def attempt(_):
        starts.append(time.monotonic())
        await fail(ValueError())

    starts = []
    async with TaskQueue(rate=(3, 0.03), retries=1, backoff=0) as queue:
        await outcomes(await queue.submit_many(attempt, range(6)))
    assert len(starts) == 12
    assert min(later - earlier for earlier, later in zip(starts, starts[3:], strict=False)) >= 0.03


async def test_a_cancelled_job_uses_none_of_the_rate():
    async with TaskQueue(rate=(1, "1h")) as queue:
        queue.submit_nowait(echo).cancel()
        allowed, held_back = await queue.submit_many(echo, [1, 2])
        assert await allowed == 1
        await turns()
        assert held_back.status is Status.WAITING
        held_back.cancel()
