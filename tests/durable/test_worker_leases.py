"""Workers that die, freeze or block, with real processes and signals."""

import asyncio
import signal
import time

import pytest

from taskmill import DurableQueue, JobFailed, Status, Worker, task
from taskmill._stores.procedures import claiming, finishing, leases
from taskmill._stores.procedures.finishing import Verdict
from tests.durable.worker_helpers import (
    SHORT_LEASE,
    Processes,
    error_types,
    notes,
    soon,
    sql,
    until,
    until_count,
    until_job,
)
from tests.durable.worker_process import award, hold, hold_elsewhere, kill_the_worker, process_id


@pytest.fixture
async def queue(store_url):
    async with DurableQueue(store_url) as queue:
        yield queue


@pytest.fixture
def processes(store_url):
    with Processes(store_url) as processes:
        yield processes


async def test_a_killed_workers_job_runs_again_without_using_a_retry(store_url, queue, processes, tmp_path):
    handle = await queue.submit(hold, str(tmp_path))
    victim = processes.start()
    await until(lambda: notes(tmp_path))
    victim.kill()
    victim.wait()
    (tmp_path / "open").touch()
    async with Worker(store_url, tasks=[hold], lease=2) as successor:
        assert await soon(handle) != victim.pid
        assert [worker.id for worker in await queue.workers()] == [successor.id]
    assert handle.info().attempts == 2
    assert await error_types(queue, handle) == ["WorkerLost"]


async def test_each_effect_happens_once_though_a_worker_is_killed_midway(store_url, queue, processes):
    sql(store_url, "CREATE TABLE awards (number integer)")
    handles = [await queue.submit(award, store_url, number) for number in range(60)]
    victim = processes.start(queues={"default": 4})
    await soon(handles[5].wait())
    victim.kill()
    await soon(Worker(store_url, tasks=[award], queues={"default": 4}, lease=2).drain())
    assert sorted(sql(store_url, "SELECT number FROM awards")) == [(number,) for number in range(60)]
    assert await queue.count(status="completed") == 60


@pytest.mark.parametrize("loop", ["asyncio", "uvloop"])
async def test_a_frozen_worker_stops_the_job_it_lost_and_works_on(store_url, queue, processes, tmp_path, loop):
    handle = await queue.submit(hold, str(tmp_path))
    sleeper = processes.start(loop=loop)
    await until(lambda: notes(tmp_path))
    processes.freeze(sleeper)
    async with Worker(store_url, tasks=[hold], lease=2) as successor:
        await until_job(handle, worker=successor.id)
        sleeper.send_signal(signal.SIGCONT)
        await until(lambda: f"stopped {sleeper.pid}" in notes(tmp_path))
        assert await soon(await queue.submit(process_id)) == sleeper.pid
        assert (await handle.refresh()).worker == successor.id
        (tmp_path / "open").touch()
        assert await soon(handle) != sleeper.pid
    assert handle.info().attempts == 2


async def test_a_thawed_worker_cannot_commit_an_effect_again(store_url, queue, processes, tmp_path):
    sql(store_url, "CREATE TABLE awards (number integer)")
    handle = await queue.submit(award, store_url, 7, str(tmp_path))
    sleeper = processes.start()
    await until(lambda: notes(tmp_path))
    processes.freeze(sleeper)
    successor = processes.start(lease=3)
    await until(lambda: f"started {successor.pid}" in notes(tmp_path))
    (tmp_path / str(sleeper.pid)).touch()
    sleeper.send_signal(signal.SIGCONT)
    await until(lambda: f"refused {sleeper.pid}" in notes(tmp_path))
    (tmp_path / str(successor.pid)).touch()
    assert await soon(handle) == successor.pid
    assert sql(store_url, "SELECT number FROM awards") == [(7,)]


async def test_a_blocked_loop_keeps_its_jobs(store_url, queue, processes):
    @task
    async def block() -> None:
        time.sleep(3)

    processes.start()
    await soon(await queue.submit(process_id))
    async with Worker(store_url, tasks=[block], lease=1):
        handle = await queue.submit(block)
        await soon(handle)
    assert handle.info().attempts == 1


async def test_a_job_that_kills_every_worker_fails_and_its_neighbour_completes(queue, processes, tmp_path):
    neighbour = await queue.submit(hold_elsewhere, str(tmp_path))
    supervisor = asyncio.create_task(processes.keep_one_running())
    try:
        await until(lambda: notes(tmp_path))
        killer = await queue.options(retries=100).submit(kill_the_worker)
        await until_job(neighbour, attempts=3)
        (tmp_path / "open").touch()
        with pytest.raises(JobFailed, match="WorkerLost"):
            await soon(killer)
        await soon(neighbour)
    finally:
        supervisor.cancel()
    assert await error_types(queue, killer) == ["WorkerLost"] * finishing.FAIL_AFTER_CRASHES


def make_suspect(url, handle, crashes):
    sql(url, f"UPDATE taskmill_jobs SET status = 'suspect', crashes = {crashes} WHERE id = '{handle.id}'")


async def test_suspects_of_different_queues_run_apart(store_url, queue, tmp_path):
    suspects = [await queue.submit(fn, str(tmp_path)) for fn in (hold, hold_elsewhere)]
    for handle in suspects:
        make_suspect(store_url, handle, 3)
    async with Worker(store_url, tasks=[hold, hold_elsewhere, process_id]):
        for name in ("default", "other"):
            await soon(await queue.options(queue=name).submit(process_id))
        assert await queue.count(status="running") == 1
        (tmp_path / "open").touch()
        await soon(asyncio.gather(*suspects))


async def test_no_job_starts_beside_a_suspect_on_its_last_chance(store_url, queue, tmp_path):
    others = [await queue.options(queue=name).submit(process_id) for name in ("default", "other")]
    suspect = await queue.submit(hold_elsewhere, str(tmp_path))
    make_suspect(store_url, suspect, finishing.FAIL_AFTER_CRASHES - 1)
    async with Worker(store_url, tasks=[hold_elsewhere, process_id]):
        await until(lambda: notes(tmp_path))
        assert not await others[0].wait(0.4)
        (tmp_path / "open").touch()
        await soon(asyncio.gather(suspect, *others))
    assert all(other.info().started_at >= suspect.info().finished_at for other in others)


async def test_a_wrong_clock_changes_no_lease_or_due_time_on_postgres(postgres_url, tmp_path):
    with Processes(postgres_url) as processes:
        async with DurableQueue(postgres_url) as queue:
            later = await queue.options(delay=600).submit(process_id)
            for error in (-7200, 7200):
                processes.start(clock_error=error, lease=2, queues={"default": 1})
            held = await queue.submit_many(hold, [str(tmp_path)] * 2)
            await until_count(queue, 2, status="running")
            assert not await later.wait(3)
            (tmp_path / "open").touch()
            await soon(asyncio.gather(*held))
            assert [handle.info().attempts for handle in held] == [1, 1]


@pytest.fixture
async def lapsed(queue):
    """A job held by the worker "old", whose lease another worker has just seen run out."""
    handle = await queue.submit(process_id)
    store = queue._backend.session().store
    await store.write(leases.register("old", "host", 1, "[]", "{}", SHORT_LEASE / 100))
    await store.write(leases.register("judge", "host", 2, "[]", "{}", 600))
    (row,) = await store.write(claiming.claim_plain(claiming.Claim("old", "default", [handle.info().task], 1)))

    async def seen():
        return (await store.write(leases.renew("judge", "{}"))).lapsed

    return store, handle, claiming.Claimed(*row).token, await until(seen)


async def test_recovery_leaves_a_worker_that_has_just_renewed(lapsed):
    store, handle, _, dead = lapsed
    await store.write(leases.renew("old", "{}"))
    assert await store.write(leases.recover(dead)) == 0
    assert (await handle.refresh()).worker == "old"


async def test_recovery_leaves_a_job_that_has_just_finished(lapsed):
    store, handle, token, dead = lapsed
    await store.write(finishing.write_verdicts([Verdict(handle.id, token, "completed", "", "5")]))
    assert await store.write(leases.recover(dead)) == 0
    assert await handle == 5


async def test_recovery_keeps_a_completion_from_the_jobs_own_transaction(queue, lapsed):
    store, handle, token, dead = lapsed
    await store.write(finishing.complete(handle.id, token, "5"))
    await store.write(leases.recover(dead))
    assert await handle == 5
    assert await error_types(queue, handle) == []


async def test_nothing_that_a_recovered_worker_writes_has_an_effect(lapsed):
    store, handle, token, dead = lapsed
    assert await store.write(leases.recover(dead)) == 1
    assert await store.write(leases.renew("old", "{}")) is None
    assert not await store.write(claiming.claim_plain(claiming.Claim("old", "default", [handle.info().task], 1)))
    await store.write(finishing.finish([(handle.id, token, "completed", "", "5")]))
    await store.write(finishing.write_verdicts([Verdict(handle.id, token, "cancelled")]))
    await store.write(finishing.report_progress([(handle.id, token, "[1, 2, null]")]))
    info = await handle.refresh()
    assert (info.status, info.progress) == (Status.WAITING, None)
