import asyncio
from collections import defaultdict

import pytest

from taskmill import JobFailed, current_job, task
from taskmill._stores.procedures import placing
from tests.durable.fleet import Gauge, broken, drain, echo, endless, eventually, fleet, queue_fixture  # noqa: F401


async def test_a_group_runs_one_at_a_time_in_order_across_workers_and_retries(queue, store_url):
    gauge, attempts = Gauge(), defaultdict(list)

    @task(name="step", group=lambda number: str(number % 4), retries=1, backoff=0.01)
    async def step(number: int) -> None:
        with gauge.inside(number % 4):
            attempts[number % 4].append(number)
            await asyncio.sleep(0.001)
            if number % 3 == 0 and current_job().attempt == 1:
                raise ValueError("once more")

    async with fleet(store_url, step):
        await asyncio.gather(
            *[await queue.submit(step, n) for n in range(8)], *await queue.submit_many(step, range(8, 40))
        )
    assert set(gauge.peak.values()) == {1}
    for group in range(4):
        assert attempts[group] == [n for n in range(group, 40, 4) for _ in range(1 + (n % 3 == 0))]


async def test_a_group_limit_is_reached_and_never_exceeded_across_queues(queue, store_url):
    gauge, started, go = Gauge(), [], asyncio.Event()

    @task(name="call", group="host", group_limit=3)
    async def call(number: int) -> None:
        with gauge.inside():
            started.append(number)
            await go.wait()
            await asyncio.sleep(0.002)

    futures = [await queue.options(queue="ab"[number % 2]).submit(call, number) for number in range(20)]
    async with fleet(store_url, call, queues=["a", "b"]):
        await eventually(lambda: sorted(started), [0, 1, 2])
        assert (await futures[3].refresh()).waiting_for == "group"
        go.set()
        await asyncio.gather(*futures)
    assert gauge.peak[None] == 3


async def test_a_tenant_with_a_huge_backlog_does_not_delay_another(queue, store_url):
    await queue.options(group="huge").submit_many(echo, range(20_000))
    small = await queue.options(group="small").submit_many(echo, range(3))
    async with fleet(store_url, echo, size=2, queues={"default": 1}):
        await asyncio.gather(*small)
    overtaking = await queue.jobs(status="completed", limit=10_000)
    assert len([job for job in overtaking if job.finished_at <= small[-1].info().finished_at]) < 100


async def test_a_delayed_job_joins_its_group_only_when_it_is_due(queue, store_url):
    await queue.options(group="g", delay="1h").submit(echo, 1)
    async with fleet(store_url, echo, size=1):
        assert await (await queue.options(group="g").submit(echo, 2)) == 2


async def test_groups_hold_for_jobs_that_were_submitted_by_name(queue, store_url):
    gauge, seen = Gauge(), []

    @task(name="ordered", group="g")
    async def ordered(number: int) -> None:
        with gauge.inside():
            await asyncio.sleep(0.001)
            seen.append(number)

    await queue.submit_many("ordered", range(10))
    await drain(store_url, ordered)
    assert (seen, gauge.peak[None]) == (list(range(10)), 1)


async def test_submits_during_a_run_make_one_rerun_after_it(queue, store_url):
    gauge, seen, go = Gauge(), [], asyncio.Event()

    @task(name="reindex", key="index", rerun=True)
    async def reindex(version: int) -> int:
        with gauge.inside():
            seen.append(version)
            await go.wait()
            return version

    async with fleet(store_url, reindex):
        first = await queue.submit(reindex, 1)
        await eventually(lambda: seen, [1])
        later = await asyncio.gather(*(queue.submit(reindex, 2) for _ in range(5)))
        assert len({future.id for future in later} - {first.id}) == 1
        go.set()
        assert await asyncio.gather(first, *later) == [1, 2, 2, 2, 2, 2]
    assert (seen, gauge.peak[None]) == ([1, 2], 1)


async def test_aborting_a_rerun_gives_the_key_back_to_the_running_job(queue, store_url):
    @task(name="stay", key="k")
    async def stay() -> None:
        await asyncio.Event().wait()

    async with fleet(store_url, stay, size=1):
        first = await queue.submit(stay)
        await eventually(lambda: queue.count(status="running"), 1)
        await (await queue.options(rerun=True).submit(stay)).abort()
        assert (await queue.submit(stay)).id == first.id


async def test_jobs_by_name_keep_their_turn_among_other_tasks_and_other_submissions(queue, store_url):
    seen = []

    def noting(name):
        @task(name=name, group=lambda number: "g" if number >= 0 else None)
        async def note(number: int) -> None:
            if number >= 0:
                seen.append(number)

        return note

    first, second = noting("first"), noting("second")
    await queue.submit_many("first", [-1] * (2 * placing.ROUTED_PER_TURN) + [0])
    await queue.submit("second", 1)
    await drain(store_url, first, second)
    named = await queue.submit("second", 2)
    await queue.submit(first, 3)
    submitted_at = (await named.refresh()).submitted_at
    await drain(store_url, first, second)
    assert seen == [0, 1, 2, 3]
    assert (await named.refresh()).submitted_at == submitted_at


async def test_a_rerun_whose_dependency_fails_gives_the_key_back_to_the_running_job(queue, store_url):
    async with fleet(store_url, endless, broken, size=1):
        first = await queue.options(key="k").submit(endless)
        await eventually(lambda: queue.count(status="running"), 1)
        rerun = await queue.options(key="k", rerun=True, depends_on=[await queue.submit(broken)]).submit(endless)
        with pytest.raises(JobFailed, match="DependencyFailed"):
            await rerun
        assert (await queue.options(key="k").submit(endless)).id == first.id
