import asyncio
import contextlib

import pytest

from taskmill._stores.errors import LeaseLost
from taskmill._stores.procedures import claiming, control, finishing, leases, reading
from taskmill._stores.procedures.claiming import Claim
from tests.stores.bench import ids_of, open_bench
from tests.support.clock import StoreClock


async def test_a_claim_takes_what_it_asks_for_and_only_of_its_tasks_and_queue(bench):
    mine = [id for _ in range(10) for task in "ab" for id in await bench.add(3, task=task)]
    await bench.add(5, task="unknown", urgency=-9)
    await bench.add(5, queue="other", urgency=-9)
    taken = []
    for most in (1, 2, 7, 20):
        jobs = await bench.claim(most, tasks="ab")
        assert len(jobs) == most
        taken += ids_of(jobs)
    assert taken + ids_of(await bench.claim(tasks="ab")) == mine
    assert await bench.claim(tasks="ab") == []


async def test_a_claim_by_id_takes_no_more_than_it_asks_for_in_the_order_given(bench):
    ids = await bench.add(6)
    assert ids_of(await bench.claim(2, ids=ids[::-1])) == [ids[5], ids[4]]
    assert ids_of(await bench.claim(2, ids=ids[::-1])) == [ids[3], ids[2]]


@pytest.mark.parametrize("tasks", ["a", "ab"])
async def test_every_order_holds_within_each_priority(bench, tasks):
    costs = [1e6, 1e-6, 1e12, 1.0]
    expected = {
        "fifo": [0, 1, 2, 3],
        "lifo": [3, 2, 1, 0],
        "shortest": [1, 3, 0, 2],
        "longest": [2, 0, 3, 1],
        "response_ratio": [1, 3, 0, 2],
    }
    for order, positions in expected.items():
        await bench.run(control.configure, order, {"ordering": order})
        ids = {}
        for urgency in (0, -1):
            for index, cost in enumerate(costs):
                (ids[urgency, index],) = await bench.add(
                    queue=order, task=tasks[index % len(tasks)], cost=cost, urgency=urgency
                )
        taken = [job.id for _ in range(4) for job in await bench.claim(2, queue=order, tasks=tasks)]
        assert taken == [ids[urgency, index] for urgency in (-1, 0) for index in positions], order


async def test_random_order_shuffles_within_each_priority(bench):
    await bench.run(control.configure, "q", {"ordering": "random"})
    low, high = await bench.add(30), await bench.add(30, urgency=-1)
    for submitted in (high, low):
        taken = ids_of(await bench.claim(30))
        assert sorted(taken) == submitted != taken


async def test_response_ratio_lets_a_long_job_overtake_once_it_has_waited(bench):
    await bench.run(control.configure, "q", {"ordering": "response_ratio"})
    (long,) = await bench.add(cost=10.0)
    await bench.add(cost=1.0)
    await bench.sql("UPDATE taskmill_jobs SET submitted_at = submitted_at - 10000 WHERE id = :id", id=long)
    assert ids_of(await bench.claim(1)) == [long]


@contextlib.asynccontextmanager
async def rivals(url):
    async with contextlib.AsyncExitStack() as stack:
        yield {owner: await stack.enter_async_context(open_bench(url, owner)) for owner in "wxyz"}


async def race(benches, **choice):
    async def keep_claiming(owner):
        taken = []
        while jobs := await benches[owner].claim(7, owner=owner, **choice):
            assert len(jobs) <= 7
            taken += ids_of(jobs)
        return taken

    return [id for taken in await asyncio.gather(*map(keep_claiming, benches)) for id in taken]


@pytest.mark.parametrize("tasks", ["a", "ab"])
async def test_racing_claims_take_each_job_once(store_url, tasks):
    async with rivals(store_url) as benches:
        ids = [id for task in tasks for id in await benches["w"].add(300, task=task)]
        assert sorted(await race(benches, tasks=tasks)) == ids


@pytest.mark.parametrize("settings", [{"running_limit": 10}, {"rate_starts": 10, "rate_period": 3600.0}])
async def test_racing_claims_stop_exactly_at_the_limit_or_rate(store_url, settings):
    async with rivals(store_url) as benches:
        for queue in "pqrst":
            await benches["w"].run(control.configure, queue, settings)
            await benches["w"].add(40, queue=queue)
            assert len(await race(benches, queue=queue)) == 10


async def test_an_unchecked_claim_takes_nothing_from_a_queue_that_has_gained_settings(bench):
    for queue, settings in {"p": {"paused": 1}, "l": {"running_limit": 5}, "r": {"rate_starts": 5}, "q": {}}.items():
        await bench.add(queue=queue)
        await bench.run(control.configure, queue, settings)
        assert len(await bench.run(claiming.claim_plain, Claim("w", queue, ["a"], 9))) == (queue == "q")


async def test_a_dead_workers_jobs_count_against_the_limit_until_they_are_taken_back(bench):
    await bench.run(leases.register, "next", "host", 2, "[]", "{}", 30.0)
    await bench.run(control.configure, "q", {"running_limit": 2})
    await bench.add(5)
    held = await bench.claim()
    assert await bench.claim(owner="next") == []
    await bench.run(leases.recover, await bench.sql("SELECT id, seen_at FROM taskmill_workers WHERE id = 'w'"))
    assert await bench.claim() == []
    assert ids_of(await bench.claim(owner="next")) == ids_of(held)


async def test_the_rate_is_a_sliding_window(store_url, monkeypatch):
    clock = StoreClock(store_url, monkeypatch)
    async with open_bench(store_url) as bench:
        await bench.run(control.configure, "q", {"rate_starts": 10, "rate_period": 1000.0})
        await bench.add(50)
        assert len(await bench.claim(4)) == 4
        for seconds, allowed in ((600, 6), (300, 0), (200, 4), (400, 0), (200, 6)):
            clock.advance(seconds)
            assert len(await bench.claim()) == allowed


async def test_a_shorter_rate_period_applies_to_starts_already_made(store_url, monkeypatch):
    clock = StoreClock(store_url, monkeypatch)
    async with open_bench(store_url) as bench:
        await bench.run(control.configure, "q", {"rate_starts": 10, "rate_period": 86400.0})
        await bench.add(50)
        assert len(await bench.claim()) == 10
        await bench.run(control.configure, "q", {"rate_starts": 5, "rate_period": 100.0})
        clock.advance(101)
        assert len(await bench.claim()) == 5


async def test_a_large_quota_is_kept_in_few_rows(bench):
    await bench.run(control.configure, "q", {"rate_starts": 100_000, "rate_period": 86400.0})
    await bench.add(20)
    for _ in range(20):
        await bench.claim(1)
    ((rows, starts),) = await bench.sql("SELECT count(*), sum(jobs) FROM taskmill_starts")
    assert rows <= 2
    assert starts == 20


async def test_writes_under_an_earlier_claim_change_nothing(bench):
    (id,) = await bench.add()
    (stale,) = await bench.claim()
    await bench.end([stale], "crashed")
    for status in ("ready", "running"):
        for late in ("completed", "failed", "retry", "crashed", "unstarted"):
            await bench.end([stale], late)
        await bench.run(finishing.finish, [(id, stale.token, "completed", "", "1")])
        await bench.run(finishing.report_progress, [(id, stale.token, "[1,2,null]")])
        with pytest.raises(LeaseLost):
            await bench.run(finishing.complete, id, stale.token, "1")
        row = (await bench.run(reading.jobs, [id]))[id]
        assert (row.status, row.progress, row.outcome) == (status, None, None)
        if status == "ready":
            (current,) = await bench.claim()
    await bench.end([current])
    await bench.end([current], "failed")
    assert await bench.statuses([id]) == ["completed"]
