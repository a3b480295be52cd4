import asyncio
from datetime import UTC, datetime

import pytest

from taskmill import task
from tests.durable.fleet import clock_fixture, drain, echo, eventually, fleet, queue_fixture  # noqa: F401

HOUR = 3600
START = datetime(2030, 1, 1, 0, 10, tzinfo=UTC).timestamp()


@pytest.fixture(autouse=True)
def _at_start(clock):
    clock.set(START)


@task(name="hourly", cron="@hourly", queue="timed", priority=3)
async def hourly() -> None:
    pass


async def only(queue):
    (schedule,) = await queue.schedules()
    return schedule


async def pass_hours(queue, clock, hours=1):
    """Returns once the workers have dealt with the tick."""

    async def is_ahead():
        return (await only(queue)).next_at.timestamp() > clock.now()

    clock.advance(hours * HOUR)
    await eventually(is_ahead)


async def test_each_tick_makes_one_job_with_its_tasks_options_however_many_workers_run(queue, store_url, clock):
    async with fleet(store_url, hourly, lease="9d"):
        assert await queue.count() == 0
        for tick in (1, 2, 3):
            await pass_hours(queue, clock)
            await eventually(lambda: queue.count(status="completed"), tick)
    assert [(job.queue, job.priority) for job in await queue.jobs()] == [("timed", 3)] * 3


async def test_after_downtime_the_latest_tick_runs_once_and_no_restart_or_pruning_repeats_it(queue, store_url, clock):
    await drain(store_url, hourly)
    clock.advance(50 * HOUR)
    async with fleet(store_url, hourly):
        await eventually(lambda: queue.count(status="completed"), 1)
    assert (await only(queue)).last_at == datetime(2030, 1, 3, 2, tzinfo=UTC)
    assert await queue.prune(0) == 1
    async with fleet(store_url, hourly, size=2, lease="9d"):
        await pass_hours(queue, clock)
        await eventually(lambda: queue.count(status="completed"), 1)
    (job,) = await queue.jobs()
    assert job.submitted_at.hour == 3


@pytest.mark.parametrize(("overlap", "jobs"), [(False, 1), (True, 3)])
async def test_a_tick_is_skipped_while_the_last_is_unfinished_unless_overlap(queue, store_url, clock, overlap, jobs):
    go = asyncio.Event()

    @task(name="slow", every="1h", overlap=overlap)
    async def slow() -> None:
        await go.wait()

    async with fleet(store_url, slow, size=2, lease="9d"):
        for _ in range(3):
            await pass_hours(queue, clock)
        assert await queue.count() == jobs
        go.set()
        await eventually(lambda: queue.count(status="completed"), jobs)
        await pass_hours(queue, clock)
        assert await queue.count() == jobs + 1


async def test_schedules_are_added_paused_resumed_and_removed_while_workers_run(queue, store_url, clock):
    async with fleet(store_url, echo, size=2, lease="9d"):
        await queue.add_schedule("report", echo, cron="0 * * * *", timezone="europe/paris", args=[42])
        await pass_hours(queue, clock)
        schedule = await only(queue)
        assert (schedule.timezone, schedule.args, schedule.declared) == ("Europe/Paris", [42], False)
        assert await (await queue.get(schedule.last_job)) == 42

        await queue.pause_schedule("report")
        clock.advance(5 * HOUR)
        await (await queue.submit("echo"))  # by name, so a worker has been through its chores
        assert (await only(queue)).paused
        await queue.resume_schedule("report")
        assert (await only(queue)).next_at == datetime(2030, 1, 1, 7, tzinfo=UTC)
        await pass_hours(queue, clock)
        assert await queue.count() == 3

        with pytest.raises(LookupError, match="did you mean 'report'"):
            await queue.remove_schedule("reprot")
        await queue.remove_schedule("report")
        assert await queue.schedules() == []


async def test_a_declared_schedule_follows_the_code_and_stays_paused(queue, store_url):
    def version(**options):
        @task(name="hourly", **options)
        async def job() -> None:
            pass

        return job

    await drain(store_url, hourly)
    await queue.pause_schedule("hourly")
    await drain(store_url, version(cron="0 5 * * *"))
    await drain(store_url, echo)
    schedule = await only(queue)
    assert (schedule.paused, schedule.next_at) == (True, datetime(2030, 1, 1, 5, tzinfo=UTC))
    await drain(store_url, version())
    assert await queue.schedules() == []


async def test_a_bad_schedule_fails_where_it_is_declared(queue):
    for times, message in (
        ({"cron": "61 * * * *"}, "not valid"),
        ({"cron": "@daily", "timezone": "Europe/Pariss"}, "did you mean 'Europe/Paris'"),
        ({"cron": "@daily", "every": 5}, "either cron or every"),
    ):
        with pytest.raises(ValueError, match=message):
            task(**times)(lambda: None)
        with pytest.raises(ValueError, match=message):
            await queue.add_schedule("bad", echo, **times)
    with pytest.raises(TypeError, match="args must be a list"):
        await queue.add_schedule("bad", "echo", every=5, args="abc")
    assert await queue.schedules() == []


async def test_a_worker_that_only_drains_runs_the_missed_tick(queue, store_url, clock):
    await drain(store_url, hourly)
    for tick in range(1, 6):
        clock.advance(HOUR)
        await drain(store_url, hourly)
        assert await queue.count(status="completed") == tick
