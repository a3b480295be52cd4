import itertools
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from taskmill._core.timetable import Timetable

CLOCK_CHANGES = [
    ("Europe/Paris", "2026-03-29"),
    ("Europe/Paris", "2026-10-25"),
    ("America/New_York", "2026-03-08"),
    ("America/New_York", "2026-11-01"),
    ("America/Santiago", "2026-04-05"),
    ("America/Santiago", "2026-09-06"),
]


def eve_of(zone, day):
    return (datetime.fromisoformat(day).replace(tzinfo=ZoneInfo(zone)) - timedelta(days=1, seconds=1)).timestamp()


def ticks(timetable, start, count):
    return [start := timetable.next_after(start) for _ in range(count)]


@pytest.mark.parametrize(("zone", "day"), CLOCK_CHANGES)
@pytest.mark.parametrize(("cron", "gap"), [("@hourly", 3600), ("*/20 * * * *", 1200)])
def test_a_frequent_schedule_keeps_real_time_across_a_clock_change(zone, day, cron, gap):
    found = ticks(Timetable.checked(cron, zone, None), eve_of(zone, day), 150)
    assert {later - earlier for earlier, later in itertools.pairwise(found)} == {gap}


@pytest.mark.parametrize(("zone", "day"), CLOCK_CHANGES)
@pytest.mark.parametrize("cron", ["30 1 * * *", "30 2 * * *", "30 23 * * *", "@daily"])
def test_a_daily_schedule_ticks_once_per_local_day_whenever_it_is_asked(zone, day, cron):
    timetable, start = Timetable.checked(cron, zone, None), eve_of(zone, day)
    found = ticks(timetable, start, 4)
    days = [datetime.fromtimestamp(tick, ZoneInfo(zone)).toordinal() for tick in found]
    assert days == list(range(days[0], days[0] + 4))
    for now in range(int(found[0]), int(found[2]), 1000):
        assert timetable.next_after(now) == min(tick for tick in found if tick > now)
        assert timetable.latest_until(found[0], now) == max(tick for tick in found if tick <= now)


@pytest.mark.parametrize("every", [0.01, 0.1, 0.3, 7, "1h"])
def test_an_interval_neither_repeats_nor_skips_a_tick(every):
    timetable = Timetable.checked(None, None, every)
    found = ticks(timetable, 1_800_000_000.123, 2000)
    assert {round((b - a) / timetable.every, 3) for a, b in itertools.pairwise(found)} == {1}


@pytest.mark.parametrize("schedule", [("* * * * *", None, None), (None, None, 60)])
def test_years_of_downtime_give_the_latest_tick(schedule):
    assert Timetable.checked(*schedule).latest_until(60, 1_800_000_030) == 1_800_000_000


def test_spellings_are_forgiven():
    assert Timetable.checked(" @Daily ", "america/new york", None) == Timetable("0 0 * * *", "America/New_York", None)
    assert Timetable.checked("0  3 * * *", "utc", None) == Timetable("0 3 * * *", "UTC", None)


@pytest.mark.parametrize(
    ("schedule", "message"),
    [
        (("61 * * * *", None, None), "not valid"),
        (("", None, None), "not valid"),
        (("0 0 30 2 *", None, None), "not valid|never matches"),
        (("@daily", "Europe/Pariss", None), "did you mean 'Europe/Paris'"),
        (("@daily", "../zone", None), "unknown time zone"),
        (("@daily", None, 5), "either cron or every"),
        ((None, "UTC", 5), "timezone goes with cron"),
        ((None, None, 0), "at least"),
    ],
)
def test_a_bad_schedule_is_refused(schedule, message):
    with pytest.raises(ValueError, match=message):
        Timetable.checked(*schedule)
