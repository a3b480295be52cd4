import asyncio
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from taskmill._core.timetable import Timetable
from taskmill._durable.recipes import scheduled_job
from taskmill._stores.procedures import reading, schedules
from taskmill._stores.procedures.reading import Filter
from tests.stores.bench import open_bench
from tests.support.clock import StoreClock

PARIS = ZoneInfo("Europe/Paris")


def definition(name, cron, timezone="Europe/Paris"):
    return schedules.Definition(name, name, Timetable(cron, timezone, None), True, "[[],{}]", True)


@pytest.mark.parametrize("day", [datetime(2030, 3, 30, 23, 5), datetime(2030, 10, 26, 23, 5)], ids=["spring", "autumn"])
async def test_across_a_clock_change_hourly_is_every_real_hour_and_daily_is_once(store_url, monkeypatch, day):
    clock = StoreClock(store_url, monkeypatch)
    start = day.replace(tzinfo=PARIS).timestamp()
    clock.set(start)
    definitions = [definition("hourly", "0 * * * *"), definition("daily", "30 2 * * *")]
    async with open_bench(store_url) as bench:
        for step in range(6 * 3 + 1):
            clock.set(start + step * 1200)
            await bench.run(schedules.save, definitions)  # as a worker does at every start
            await asyncio.gather(*(bench.run(schedules.tick, ["hourly", "daily"], scheduled_job) for _ in range(3)))
        assert await bench.run(reading.count, Filter(task="hourly")) == 6
        assert await bench.run(reading.count, Filter(task="daily")) == 1


async def test_a_schedule_whose_zone_is_unknown_here_holds_up_no_other(bench):
    await bench.run(schedules.save, [definition("a", "0 * * * *"), definition("b", "0 * * * *")])
    await bench.sql("UPDATE taskmill_schedules SET next_at = 3600")
    await bench.sql("UPDATE taskmill_schedules SET timezone = 'Moon/Base' WHERE name = 'a'")
    assert list(await bench.run(schedules.tick, ["a", "b"], scheduled_job)) == ["a"]
    assert await bench.sql("SELECT task FROM taskmill_jobs") == [("b",)]
