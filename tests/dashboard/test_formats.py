from datetime import UTC, datetime

import pytest

from taskmill import Period
from taskmill.dashboard._charts import Series, history_charts, plot
from taskmill.dashboard._formats import compact, duration

NOW = datetime(2030, 1, 1, tzinfo=UTC)


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(0, "<1 ms"), (0.25, "250 ms"), (0.9999, "1 s"), (59.7, "1 min"), (90, "1 min 30 s"), (90_000, "1 d 1 h")],
)
def test_durations_are_short(seconds, text):
    assert duration(seconds) == text


@pytest.mark.parametrize(("value", "text"), [(0, "0"), (0.126, "0.13"), (999.7, "1k"), (1_250_000, "1.25M")])
def test_large_numbers_are_short(value, text):
    assert compact(value) == text


def test_a_chart_has_a_round_top_and_a_gap_where_a_value_is_missing():
    chart = plot("Wait", [NOW] * 5, [Series("wait", [0, 30, None, 10, 20])], compact)
    assert chart.ticks == ["40", "20", "0"]
    assert chart.lines[0].path == "M0,100 25,25h0M75,75 100,50h0"


def test_a_period_that_has_just_begun_makes_no_spike():
    periods = [
        Period(start=NOW, seconds=seconds, completed=completed, failed=0, backlog=0, mean_wait=None)
        for seconds, completed in [(10, 10), (10, 9), (0.001, 1)]
    ]
    assert history_charts(periods)[0].peak == "1/s"
