import asyncio
import random

from taskmill._stores.procedures import control, placing, pruning, reading
from taskmill._stores.procedures.common import FINAL
from taskmill._stores.procedures.submitting import Template


async def assert_counts_are_true(bench):
    real = await bench.sql("SELECT queue, task, status, detail, count(*) FROM taskmill_jobs GROUP BY 1, 2, 3, 4")
    kept = await bench.sql(
        "SELECT queue, task, status, detail, sum(change) FROM taskmill_counts "
        "GROUP BY 1, 2, 3, 4 HAVING sum(change) <> 0"
    )
    assert sorted(kept) == sorted(real)
    assert await bench.run(reading.counts) == {row[:4]: row[4] for row in real}


async def do_anything(bench, chance, ids):
    queue, task = chance.choice("qr"), chance.choice("ab")
    some = chance.sample(ids, min(len(ids), 6))
    match chance.randrange(10):
        case 0 | 1 | 2:
            kinds = [{}, {"key": "k", "unique_for": 1e-3}, {"group": "g"}, {"delay": 1e-3}, {"stage": "unrouted"}]
            ids += await bench.add(chance.randint(1, 9), queue=queue, task=task, **chance.choice(kinds))
        case 3 | 4:
            for job in await bench.claim(5, queue=queue, tasks="ab"):
                await bench.end([job], chance.choice([*FINAL, "completed", "retry", "crashed", "unstarted"]))
        case 5:
            await bench.run(chance.choice([control.abort, control.retry]), some)
        case 6:
            await bench.run(control.refile, some, queue)
        case 7:
            await bench.run(
                placing.route_named_jobs, [task], lambda job: (job.id, "[]", None, None, Template(task, queue))
            )
            await bench.place()
        case 8:
            await bench.run(pruning.free_expired_keys)
            await bench.run(pruning.delete, some, chance.choice(FINAL), 0.0, FINAL)
        case 9:
            await bench.run(pruning.fold_counts)


async def test_the_counts_equal_a_real_count_after_every_kind_of_change(bench):
    chance, ids = random.Random(1), []
    for _ in range(150):
        await do_anything(bench, chance, ids)
        await assert_counts_are_true(bench)


async def test_the_counts_stay_true_when_changes_and_folding_race(bench):
    ids = []

    async def churn(chance):
        for _ in range(50):
            await do_anything(bench, chance, ids)

    await asyncio.gather(*(churn(random.Random(seed)) for seed in range(4)))
    await assert_counts_are_true(bench)


async def test_folding_keeps_the_counts_and_leaves_one_row_for_each_kind_of_old_job(bench):
    for _ in range(3):
        for _ in range(4):
            await bench.add(5)
        await bench.end(await bench.claim(20))
        await bench.run(pruning.fold_counts)
        await assert_counts_are_true(bench)
        await bench.sql("UPDATE taskmill_counts SET period = period - 7200 WHERE period > 0")
        await bench.run(pruning.fold_counts)
        await assert_counts_are_true(bench)
    assert await bench.sql("SELECT period, status, change FROM taskmill_counts") == [(0, "completed", 60)]
