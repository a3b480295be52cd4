"""The geometry of charts, in a box of 100 by 100 that the page stretches."""

import math
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import NamedTuple

from taskmill import Period
from taskmill.dashboard._formats import compact, duration, per_second

_MOST_POINTS = 60
_SHORTEST_PERIOD = 5
_ROUND_DURATIONS = (10, 20, 40, 60, 120, 240, 600, 1200, 2400, 3600, 7200, 14400, 43200, 86400, 172800)


class Series(NamedTuple):
    name: str
    values: Sequence[float | None]


class Line(NamedTuple):
    name: str
    path: str
    area: str


class Column(NamedTuple):
    """The strip over one point, which shows its values when pointed at."""

    x: float
    width: float
    text: str


class Chart(NamedTuple):
    title: str
    latest: str
    peak: str
    ticks: list[str]
    times: Sequence[datetime]
    lines: list[Line]
    columns: list[Column]


def plot(
    title: str,
    times: Sequence[datetime],
    series: Sequence[Series],
    label: Callable[[float], str],
    lowest_top: float = 1,
) -> Chart:
    """The first series gives the headline figure."""
    peak = max((value for each in series for value in each.values if value is not None), default=0)
    top = _round_up(max(peak, lowest_top), label is duration)
    known = [value for value in series[0].values if value is not None]
    step = 100 / max(1, len(times) - 1)
    columns = []
    for index, time in enumerate(times):
        values = [f"{label(value)} {each.name}" for each in series if (value := each.values[index]) is not None]
        left, right = max(0, (index - 0.5) * step), min(100, (index + 0.5) * step)
        text = f"{time:%H:%M:%S} UTC: {', '.join(values) or 'no jobs'}"
        columns.append(Column(round(left, 2), round(right - left, 2), text))
    return Chart(
        title=title,
        latest=label(known[-1]) if known else "",
        peak=label(peak),
        ticks=[label(top), label(top / 2), "0"],
        times=times,
        lines=[_line(each, step, top) for each in series if len(times) > 1 and (each is series[0] or any(each.values))],
        columns=columns,
    )


def history_charts(periods: Sequence[Period]) -> list[Chart]:
    size = max(1, round(len(periods) / _MOST_POINTS))
    groups = [list(periods[start : start + size]) for start in range(0, len(periods), size)]
    # A period that has only just begun would show one job as a spike.
    if len(groups) > 1 and sum(period.seconds for period in groups[-1]) < _SHORTEST_PERIOD:
        groups[-2:] = [groups[-2] + groups[-1]]
    times = [group[-1].start for group in groups]

    def rates(field: str) -> Series:
        return Series(
            field, [sum(getattr(p, field) for p in group) / sum(p.seconds for p in group) for group in groups]
        )

    waits = [[p.mean_wait for p in group if p.mean_wait is not None] for group in groups]
    mean_waits = Series("wait", [sum(known) / len(known) if known else None for known in waits])
    return [
        plot("Throughput", times, [rates("completed"), rates("failed")], per_second),
        plot("Backlog", times, [Series("waiting", [group[-1].backlog for group in groups])], compact, 2),
        plot("Wait time", times, [mean_waits], duration, 0.01),
    ]


def _round_up(value: float, is_duration: bool) -> float:
    if is_duration and _ROUND_DURATIONS[0] < value <= _ROUND_DURATIONS[-1]:
        return next(top for top in _ROUND_DURATIONS if top >= value)
    unit = 10.0 ** math.floor(math.log10(value))
    return next(unit * factor for factor in (1, 2, 4, 6, 8, 10, 20) if unit * factor >= value)


def _line(series: Series, step: float, top: float) -> Line:
    """A period without a value leaves a gap."""
    runs: list[list[tuple[float, float]]] = [[]]
    for index, value in enumerate(series.values):
        if value is None:
            runs.append([])
        else:
            runs[-1].append((round(index * step, 2), round(100 - 100 * value / top, 2)))
    path = area = ""
    for run in filter(None, runs):
        points = " ".join(f"{x:g},{y:g}" for x, y in run)
        path += f"M{points}h0"  # so that a lone point is drawn as a dot
        area += f"M{run[0][0]:g},100 {points} {run[-1][0]:g},100Z"
    return Line(series.name, path, area)
