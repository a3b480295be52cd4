import asyncio
import re

import pytest

from taskmill import DurableQueue, Router, TaskQueue
from taskmill.dashboard import _pools, create_app
from tests.dashboard.helpers import TOKEN, client_of, echo, eventually, linger, read, shows


async def test_a_routers_pools_are_shown_live_and_can_be_paused(monkeypatch):
    monkeypatch.setattr(_pools, "_SHORTEST_GAP", 1e-6)
    router = Router({"io": TaskQueue(1), "pdf": TaskQueue(2)}, default="io")
    async with router, client_of(create_app(router, token=TOKEN)) as client:
        await (await router.submit(echo))
        running, waiting = await router.submit(linger), await router.submit(echo)
        text = await shows(client, "/", "3 of 8 · resizing")
        assert re.search(f"io Working .* Completed 1 .*{running.id} Running .*{waiting.id} Waiting .* pdf Idle", text)
        await read(client, "/")
        assert 'aria-label="Backlog: now 1,' in (await client.get("/")).text
        await client.post("/memory/pause", data={"name": "pdf"})
        assert [stats.paused for stats in router.stats().values()] == [False, True]
        assert (await client.post("/memory/pause", data={"name": "other"})).status_code == 404
        assert "was given no store" in (await client.get("/jobs")).text
        running.cancel()


async def test_a_queue_on_another_threads_loop_is_shown_and_paused():
    pool = TaskQueue(name="background")
    job = await asyncio.to_thread(lambda: pool.blocking().submit(linger))
    try:
        async with client_of(create_app(pool, token=TOKEN)) as client:
            await shows(client, "/", f"{job.id} Running")
            await client.post("/memory/pause", data={"name": "background"})
            assert pool.stats().paused
    finally:
        job.cancel()
        await asyncio.to_thread(pool.blocking().close, 0)


async def test_a_store_given_by_the_environment_is_shown_and_closed_with_the_app(sqlite_url, monkeypatch):
    monkeypatch.setenv("TASKMILL_STORE", sqlite_url)
    async with DurableQueue() as queue:
        job = await queue.submit(echo)
    app, tasks = create_app(token=TOKEN), asyncio.all_tasks()

    async def is_disconnected():
        return asyncio.all_tasks() <= tasks

    for _ in range(2):
        async with app.router.lifespan_context(app), client_of(app) as client:
            assert job.id in await read(client, "/jobs")
        await eventually(is_disconnected)


@pytest.mark.parametrize(
    ("sources", "error", "words"),
    [
        ([], ValueError, "TASKMILL_STORE is not set"),
        (["sqlite:///a.db", "sqlite:///b.db"], ValueError, "one store, got two"),
        ([TaskQueue(), TaskQueue()], ValueError, "two in-memory queues are named 'default'"),
        ([[TaskQueue()]], TypeError, "got list"),
    ],
)
def test_sources_that_cannot_be_shown_are_refused(sources, error, words, monkeypatch):
    monkeypatch.delenv("TASKMILL_STORE", raising=False)
    with pytest.raises(error, match=words):
        create_app(*sources, token=TOKEN)
