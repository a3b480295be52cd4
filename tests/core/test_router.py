import asyncio

import pytest

from taskmill import JobDeadlock, QueueClosed, QueueFull, Router, TaskQueue, current_job, task
from tests.core.helpers import echo, forever, outcomes, turns


async def where(*_):
    return current_job().queue_name


@task(queue="pdf")
async def render(*_):
    return await where()


def two_pools(**pdf_settings):
    return Router({"io": TaskQueue(4), "pdf": TaskQueue(1, **pdf_settings)}, default="io")


async def test_the_nearest_queue_option_chooses_the_pool():
    async with two_pools() as router:
        futures = [await router.submit(where), router.submit_nowait(render)]
        futures += await router.options(queue="io").submit_many(render, [1])
        assert await outcomes(futures) == ["io", "pdf", "io"]
        assert [name async for name in router.map(render, range(2))] == ["pdf"] * 2
        assert await asyncio.to_thread(lambda: router.blocking().submit(render).result()) == "pdf"
    assert {name: stats.completed for name, stats in router.stats().items()} == {"io": 2, "pdf": 4}


async def test_each_pool_has_its_own_limits():
    async with two_pools(max_waiting=0, when_full="reject") as router:
        endless = await router.options(queue="pdf").submit(forever)
        with pytest.raises(QueueFull, match="'pdf'"):
            await router.submit(render)
        assert await (await router.submit(where)) == "io"
        endless.cancel()


async def test_an_unknown_pool_is_an_error_that_lists_the_known_ones():
    router = two_pools()
    for call in (lambda: router.options(queue="pfd"), lambda: router.route(where, "pfd")):
        with pytest.raises(ValueError, match=r"unknown pool 'pfd' \(the pools are 'io', 'pdf'\)"):
            call()
    with pytest.raises(ValueError, match="no default"):
        await Router(dict(router.pools)).submit(where)
    with pytest.raises(ValueError, match="at least one pool"):
        Router({})
    with pytest.raises(TypeError, match="must be a TaskQueue"):
        Router({"io": 4})


@pytest.mark.parametrize("options", [{}, {"priority": 1}, {"delay": 0.02}, {"group": "g"}, {"key": str}], ids=str)
async def test_route_moves_waiting_and_future_jobs_but_not_pinned_ones(options):
    async with two_pools() as router:
        router.pause()
        futures = [router.options(**options).submit_nowait(render, n) for n in range(3)]
        futures.append(router.options(queue="pdf").submit_nowait(render))
        assert router.route(render, "io") == 3
        assert (router.route(render, "pdf"), router.route(render, "io")) == (3, 3)
        futures.append(router.submit_nowait(render))
        assert [stats.waiting for stats in router.stats().values()] == [4, 1]
        router.resume()
        assert await outcomes(futures) == ["io", "io", "io", "pdf", "io"]
    assert [stats.completed for stats in router.stats().values()] == [4, 1]


async def test_route_moves_jobs_that_were_laid_out_for_a_thread(gate):
    async with two_pools() as router:
        router.route(gate.blocking_job, "pdf")
        futures = await router.submit_many(gate.blocking_job, range(4))
        await gate.reached()
        assert router.route(gate.blocking_job, "io") == 3
        await gate.reached(4)
        gate.open()
        assert await outcomes(futures) == [0, 1, 2, 3]


@pytest.mark.parametrize("options", [{"group": "g"}, {"key": "k", "rerun": True}], ids=str)
async def test_a_move_breaks_neither_a_key_nor_a_group(gate, options):
    async with two_pools() as router:
        view = router.options(**options)
        await view.submit(gate.job, 1)
        await gate.reached()
        second = await view.submit(gate.job, 2)
        assert router.route(gate.job, "pdf") == 1
        await turns()
        gate.open()
    assert (gate.started, gate.peak, second.info().queue) == ([1, 2], 1, "pdf")


async def test_waiting_behind_oneself_in_another_pool_raises():
    async def parent():
        await (await router.options(group="g").submit(render))

    async with two_pools() as router:
        assert isinstance((await outcomes([await router.options(group="g").submit(parent)]))[0], JobDeadlock)


@pytest.mark.parametrize("ending", ["join", "close"])
async def test_ending_waits_for_jobs_that_hop_between_pools(ending):
    async def hop(remaining):
        await asyncio.sleep(0.001)
        if remaining:
            await current_job().queue.options(queue=["io", "pdf"][remaining % 2]).submit(hop, remaining - 1)

    async with two_pools() as router:
        await router.submit(hop, 5)
        await getattr(router, ending)()
        assert sum(stats.completed for stats in router.stats().values()) == 6
    with pytest.raises(QueueClosed):
        await router.submit(echo)


async def test_control_and_the_close_report_cover_every_pool():
    router, kinds = two_pools(delay=600), []
    leave = router.subscribe(lambda event: kinds.append(event.kind))
    await router.submit(forever)
    await router.submit(render)
    await turns()
    assert (len(router.jobs()), router.clear()) == (2, 1)
    leave()
    await router.submit(render)
    report = await router.close(0)
    assert (len(report.interrupted), len(report.not_started)) == (1, 1)
    assert sorted(kinds) == ["cancelled", "started", "submitted", "submitted"]
