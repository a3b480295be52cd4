"""Starting, embedding and stopping a worker."""

import asyncio
import contextlib
import os
import signal
import subprocess
import sys
import textwrap
import threading

import anyio
import pytest

from taskmill import DurableQueue, JobFailed, Status, StoreError, TaskQueue, Worker, current_job, task
from tests.durable.worker_helpers import PATIENCE, ROOT, error_types, notes, soon, until
from tests.durable.worker_process import hold, process_id


@pytest.fixture
async def queue(store_url):
    async with DurableQueue(store_url) as queue:
        yield queue


async def assert_went_back(queue, handle):
    assert (await handle.refresh()).status is Status.WAITING
    assert await error_types(queue, handle) == []
    assert await queue.workers() == []


async def run_script(path, code, *arguments):
    path.write_text(textwrap.dedent(code))
    done = await asyncio.to_thread(
        subprocess.run,
        [sys.executable, "-W", "error", path, *arguments],
        env={**os.environ, "PYTHONPATH": str(ROOT)},
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.strip()


async def test_a_stopping_worker_finishes_running_jobs_and_starts_no_more(store_url, queue, tmp_path):
    first, second = await queue.submit_many(hold, [str(tmp_path)] * 2)
    worker = Worker(store_url, tasks=[hold], queues={"default": 1}, grace=600)
    running = asyncio.create_task(worker.run())
    await until(lambda: notes(tmp_path))
    worker.stop()
    assert not (await asyncio.wait([running], timeout=0.1))[0]
    (tmp_path / "open").touch()
    await soon(running)
    assert (await first.refresh()).status is Status.COMPLETED
    await assert_went_back(queue, second)
    assert second.info().attempts == 0


async def test_a_job_that_outlasts_the_grace_goes_back_without_using_a_retry(store_url, queue, tmp_path):
    handle = await queue.submit(hold, str(tmp_path))
    worker = Worker(store_url, tasks=[hold], grace=0.05)
    async with worker:
        await until(lambda: notes(tmp_path))
    await assert_went_back(queue, handle)
    (tmp_path / "open").touch()
    await soon(worker.drain())
    assert await handle == os.getpid()


@pytest.mark.parametrize("how", ["stop now", "cancel", "cancel in grace", "scope", "scope in grace"])
async def test_a_hurried_worker_puts_its_jobs_back_at_once(store_url, queue, tmp_path, how):
    handle = await queue.submit(hold, str(tmp_path))
    worker, scope = Worker(store_url, tasks=[hold], grace=600), anyio.CancelScope()

    async def work():
        with scope:
            await worker.run()

    running = asyncio.create_task(work())
    await until(lambda: notes(tmp_path))
    if how.endswith("in grace"):
        worker.stop()
        await asyncio.wait([running], timeout=0.05)
    {"stop": lambda: worker.stop(now=True), "cancel": running.cancel, "scope": scope.cancel}[how.split()[0]]()
    assert (await asyncio.wait([running], timeout=PATIENCE))[0]
    assert running.cancelled() == how.startswith("cancel")
    assert notes(tmp_path)[-1].startswith("stopped")
    await assert_went_back(queue, handle)


@pytest.mark.parametrize(
    "start", ["await worker.__aenter__()", "running = asyncio.create_task(worker.run())"], ids=["entered", "task"]
)
async def test_a_loop_that_ends_with_a_worker_open_puts_its_jobs_back(store_url, queue, tmp_path, start):
    handle = await queue.submit(hold, str(tmp_path))
    code = f"""
        import asyncio, os, sys
        from taskmill import Worker
        from tests.durable.worker_process import hold

        async def main():
            worker = Worker(sys.argv[1], tasks=[hold])
            {start}
            while not os.path.exists(sys.argv[2]):
                await asyncio.sleep(0.01)

        asyncio.run(main())
    """
    await run_script(tmp_path / "script.py", code, store_url, tmp_path / "notes")
    await assert_went_back(queue, handle)


async def test_a_loop_that_ends_while_a_worker_is_stopping_puts_its_jobs_back(sqlite_url, tmp_path):
    code = """
        import asyncio, sys
        from taskmill import Worker, task

        started, unwinding = asyncio.Event(), asyncio.Event()

        @task
        async def slow_to_stop() -> None:
            try:
                started.set()
                await asyncio.sleep(600)
            finally:
                unwinding.set()
                await asyncio.sleep(1)

        async def main():
            worker = Worker(sys.argv[1], tasks=[slow_to_stop])
            print((await worker.queue.submit(slow_to_stop)).id)
            running = asyncio.create_task(worker.run())
            await started.wait()
            running.cancel()
            await unwinding.wait()

        asyncio.run(main())
    """
    id = await run_script(tmp_path / "script.py", code, sqlite_url)
    async with DurableQueue(sqlite_url) as queue:
        await assert_went_back(queue, await queue.get(id))


async def test_a_stuck_thread_does_not_hold_up_the_stop(store_url, queue, monkeypatch):
    monkeypatch.setattr("taskmill._durable.shift._UNWIND_SECONDS", 0.5)
    started, release = threading.Event(), threading.Event()

    @task
    def stuck() -> None:
        started.set()
        release.wait()

    handle = await queue.submit(stuck)
    try:
        async with Worker(store_url, tasks=[stuck], grace=0):
            await until(started.is_set)
        assert (await handle.refresh()).status is Status.WAITING
    finally:
        release.set()


async def test_an_embedded_worker_leaves_signal_handlers_alone(sqlite_url):
    def handlers():
        return [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)]

    before = handlers()
    async with Worker(sqlite_url, tasks=[process_id]) as worker:
        await soon(await worker.queue.submit(process_id))
        assert handlers() == before
    assert handlers() == before


async def test_a_script_and_a_worker_that_imports_it_agree_on_its_tasks(sqlite_url, tmp_path):
    producer = """
        import sys
        from taskmill import DurableQueue, task

        @task
        def double(number: int) -> int:
            return 2 * number

        if __name__ == "__main__":
            print(DurableQueue(sys.argv[1]).blocking().submit(double, 21).id)
    """
    worker = """
        import asyncio, sys
        import report
        from taskmill import Worker

        asyncio.run(Worker(sys.argv[1], tasks=[report]).drain())
    """
    id = await run_script(tmp_path / "report.py", producer, sqlite_url)
    await run_script(tmp_path / "work.py", worker, sqlite_url)
    async with DurableQueue(sqlite_url) as queue:
        assert (await queue.get(id)).result() == 42


async def test_the_lifespan_surrounds_all_jobs_and_gives_them_resources(store_url, queue):
    steps = []

    @contextlib.asynccontextmanager
    async def lifespan():
        steps.append("entered")
        yield {"name": "shop", "size": 3}
        steps.append("left")

    @task
    async def use() -> None:
        try:
            steps.append(current_job().resource(str))
            await asyncio.Event().wait()
        finally:
            await asyncio.sleep(0.02)
            steps.append("unwound")

    @task
    def miss() -> None:
        current_job().resource(bytes)

    await queue.submit(use)
    async with Worker(store_url, tasks=[use, miss], lifespan=lifespan, grace=0):
        with pytest.raises(JobFailed, match="yielded no bytes"):
            await soon(await queue.submit(miss))
    assert steps == ["entered", "shop", "unwound", "left"]


async def test_a_lifespan_that_fails_claims_nothing(store_url, queue):
    @contextlib.asynccontextmanager
    async def broken():
        raise OSError("no pool")
        yield

    handle = await queue.submit(process_id)
    with pytest.raises(OSError, match="no pool"):
        await Worker(store_url, tasks=[process_id], lifespan=broken).run()
    await assert_went_back(queue, handle)


async def test_a_bare_generator_as_lifespan_is_explained(sqlite_url):
    async def bare():
        yield

    with pytest.raises(TypeError, match="asynccontextmanager"):
        await Worker(sqlite_url, tasks=[process_id], lifespan=bare).run()


async def test_a_store_that_cannot_be_opened_raises_at_the_start(tmp_path):
    with pytest.raises(StoreError, match="does not exist"):
        await Worker(f"sqlite:///{tmp_path}/missing/tasks.db", tasks=[process_id]).run()


async def test_a_worker_cannot_run_twice_at_once(sqlite_url):
    async with Worker(sqlite_url, tasks=[process_id]) as worker:
        with pytest.raises(RuntimeError, match="running already"):
            await worker.run()
        assert await soon(await worker.queue.submit(process_id)) == os.getpid()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"tasks": []}, "given no task"),
        ({"tasks": "shop.tasks"}, "import 'shop.tasks'"),
        ({"tasks": [print]}, "not a task"),
        ({"tasks": [task(name="x")(lambda: 1), task(name="x")(lambda: 2)]}, "two different tasks"),
        ({"queues": {}}, "would run nothing"),
        ({"queues": {"mail": 0}}, "slots of queue 'mail'"),
        ({"lease": 0}, "lease must be at least"),
        ({"grace": -1}, "grace"),
    ],
)
def test_bad_settings_are_refused_by_name(sqlite_url, settings, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Worker(sqlite_url, **{"tasks": [process_id], **settings})


@task
async def trivial() -> None:
    pass


async def test_drain_joins_a_worker_that_is_still_starting(queue, store_url):
    await queue.submit(trivial)
    worker = Worker(store_url, tasks=[trivial])
    running = asyncio.create_task(worker.run())
    await soon(asyncio.gather(worker.drain(), worker.drain()))
    assert ((await queue.stats()).completed, running.done()) == (1, False)
    worker.stop()
    await soon(running)


async def test_drain_returns_when_its_worker_is_ended(queue, store_url):
    await queue.options(delay=600).submit(trivial)
    now = await queue.submit(trivial)
    async with Worker(store_url, tasks=[trivial]) as worker:
        draining = asyncio.create_task(worker.drain())
        await soon(now)
    await soon(draining)
    assert (await queue.stats()).waiting == 1


async def test_drain_does_not_wait_for_a_pool_that_was_closed(queue, store_url):
    pool = TaskQueue()
    async with Worker(store_url, tasks=[trivial], queues={"default": pool}) as worker:
        await pool.close()
        await queue.submit(trivial)
        await soon(worker.drain())
    assert (await queue.stats()).waiting == 1


async def test_drain_runs_the_jobs_of_a_task_that_was_moved(queue, store_url):
    await queue.move(trivial, "elsewhere")
    await queue.submit(trivial)
    await soon(Worker(store_url, tasks=[trivial]).drain())
    assert (await queue.stats()).queues["elsewhere"].completed == 1
