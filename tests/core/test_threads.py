import asyncio
import random
import sys
import threading
import time
from collections import Counter

import pytest

from taskmill import JobInterrupted, JobTimeout, Status, TaskQueue, current_job
from tests.core.helpers import echo, echo_blocking, outcomes, run_script, turns, until, until_stopped

both_paths = pytest.mark.parametrize("options", [{}, {"before": int}], ids=["bare", "hooked"])


@pytest.fixture
def frequent_switches():
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(usual)


async def test_named_threads_come_on_demand_and_go_when_idle(gate, monkeypatch):
    monkeypatch.setattr("taskmill._core.threads.IDLE_SECONDS", 0.02)
    async with TaskQueue(8, name="disk") as queue:
        assert queue.stats().threads == (0, 0, 0)
        await queue.submit_many(gate.blocking_job, range(3))
        await gate.reached(3)
        assert queue.stats().threads == (3, 3, 0)
        gate.open()
        await until(lambda: queue.stats().threads == (0, 3, 0))
        assert (await (await queue.submit(threading.current_thread))).name.startswith("taskmill-disk-")


async def test_a_system_without_threads_fails_only_that_job(monkeypatch):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    async with TaskQueue(1) as queue:
        with monkeypatch.context() as patch:
            patch.setattr(threading.Thread, "start", refuse)
            with pytest.raises(RuntimeError, match="new thread"):
                await (await queue.submit(echo_blocking))
        assert await (await queue.submit(echo_blocking, 1)) == 1


@both_paths
async def test_a_spare_thread_takes_over_from_one_that_outlives_its_timeout(gate, options):
    async with TaskQueue(1, **options) as queue:
        with pytest.raises(JobTimeout):
            await (await queue.options(timeout=0.05).submit(gate.blocking_job))
        assert await (await queue.submit(echo_blocking, 1)) == 1
        assert queue.stats().threads == (2, 2, 1)
        gate.open()
        await until(lambda: queue.stats().threads.abandoned == 0)


async def test_there_are_at_most_concurrency_spare_threads(gate):
    async with TaskQueue(1) as queue:
        await outcomes(await queue.options(timeout=0.005).submit_many(gate.blocking_job, range(2)))
        third = await queue.submit(echo_blocking, 3)
        assert not await third.wait(0.03)
        gate.open()
        assert await third == 3


@both_paths
async def test_abort_returns_once_the_thread_has_seen_the_request(options):
    def work():
        seen.append("start")
        until_stopped()
        seen.append("stop")

    seen = []
    async with TaskQueue(**options) as queue:
        future = await queue.submit(work)
        await until(lambda: seen)
        await future.abort()
        assert (seen, future.status) == (["start", "stop"], Status.CANCELLED)


@both_paths
@pytest.mark.parametrize("bond", [{"retries": 1, "backoff": 0}, {"key": "k"}, {"group": "g"}], ids=str)
async def test_retry_key_and_group_wait_for_an_abandoned_thread(gate, options, bond):
    async with TaskQueue(4, **options, **bond) as queue:
        futures = [await queue.options(timeout=0.05).submit(gate.blocking_job)]
        await until(lambda: queue.stats().threads.abandoned and gate.started)
        if "retries" not in bond:
            futures.append(await queue.submit(gate.blocking_job))
        assert not await futures[-1].wait(0.02)
        assert len(gate.started) == 1
        gate.open()
        await outcomes(futures)
        await gate.reached(2)
    assert gate.peak == 1


async def test_close_gives_up_on_jobs_behind_a_stuck_thread(gate, short_close, caplog):
    async with TaskQueue(timeout=0.005, group="g") as queue:
        futures = await queue.submit_many(gate.blocking_job, range(2))
    assert [type(error) for error in await outcomes(futures)] == [JobTimeout, JobInterrupted]
    assert "stuck threads" in caplog.text


async def test_close_still_finishes_other_jobs_beside_a_stuck_thread(gate, short_close):
    async with TaskQueue(1) as queue:
        await outcomes([await queue.options(timeout=0.005).submit(gate.blocking_job)])
        slow = await queue.submit(asyncio.sleep, 0.1, "slow")
        late = await queue.options(delay=0.2).submit(echo, "late")
    assert (slow.result(), late.result()) == ("slow", "late")


def test_a_stuck_thread_does_not_hold_up_the_exit(tmp_path):
    source = """
        import asyncio, time
        from taskmill import TaskQueue

        async def main():
            async with TaskQueue(timeout=0.01) as queue:
                future = await queue.submit(time.sleep, 600)
            print(type(future.exception()).__name__)

        asyncio.run(main())
    """
    assert run_script(tmp_path, source) == ["JobTimeout"]


@pytest.mark.parametrize("control", ["pause", "clear", "cancel", "priority"])
async def test_control_reaches_jobs_that_are_laid_out_for_a_thread(gate, control):
    async with TaskQueue(1) as queue:
        first, second = await queue.submit_many(gate.blocking_job, ["first", "second"])
        await gate.reached()
        await turns()
        if control == "priority":
            await queue.options(priority=1).submit(gate.blocking_job, "urgent")
        else:
            second.cancel() if control == "cancel" else getattr(queue, control)()
        gate.open()
        await first
        await second.wait(0.02 if control == "pause" else None)
        assert gate.started == (["first", "urgent", "second"] if control == "priority" else ["first"])


async def test_a_job_that_a_thread_took_by_itself_still_times_out():
    async with TaskQueue(1) as queue:
        await queue.submit(time.sleep, 0.01)
        with pytest.raises(JobTimeout):
            await (await queue.options(timeout=0.01).submit(until_stopped))


@pytest.mark.parametrize("seed", range(3))
async def test_control_racing_with_busy_threads_loses_and_repeats_nothing(frequent_switches, seed):
    def work(number):
        runs.append((number, current_job().attempt))
        if number % 11 == 0 and current_job().attempt == 1:
            raise ValueError
        return echo(number) if number % 13 == 0 else number

    def meddle(event):
        events[event.kind] += 1
        if event.kind == "completed" and chance.random() < 0.02:
            chance.choice(futures[-40:]).cancel()

    chance, runs, futures, events = random.Random(seed), [], [], Counter()
    async with TaskQueue(4, retries=1, backoff=0) as queue:
        if seed:
            queue.subscribe(meddle)
        for _ in range(100):
            for _ in range(20):
                view = chance.choices([queue, queue.options(priority=1), queue.options(timeout=1e-4)], [60, 1, 3])[0]
                futures.append(view.submit_nowait(work, len(futures)))
            await turns(chance.randrange(4))
            chance.choice(futures[-40:]).cancel()
            chance.choice([queue.jobs, queue.pause, queue.resume, lambda: queue.resize(chance.randint(1, 6)), int])()
            queue.resume()
        results = await outcomes(futures)
    statuses, stats = Counter(future.status for future in futures), queue.stats()
    assert len(runs) == len(set(runs))
    assert all(results[n] == n for n, future in enumerate(futures) if future.status is Status.COMPLETED)
    assert statuses == Counter({status: getattr(stats, status) for status in Status})
    assert not seed or statuses == Counter({status: events[status] for status in Status})
