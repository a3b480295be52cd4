"""Results as a table, a JSON file and a chart."""

import dataclasses
import json
import os
import platform
from datetime import UTC, datetime
from importlib.metadata import distributions

from rich import box
from rich.table import Table

_VERDICTS = {True: "[green]met", False: "[red]MISSED", None: ""}
_COLOURS = {True: "#2b7bba", False: "#d95f02", None: "#999999"}


def _figure(value):
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def table(suite, results):
    shown = Table("", "taskmill", "compared with", "ratio", "target", "", title=suite, box=box.SIMPLE_HEAD)
    for result in results:
        peers = ", ".join(f"{name} {_figure(value)}" for name, value in result.peers.items())
        ratio = "" if result.ratio is None else f"{result.ratio:.2f}x"
        goals = [f"{result.target:g}x"] if result.target else []
        goals += [f"< {result.limit:g}"] if result.limit else []
        ours = f"{_figure(result.value)} {result.unit}"
        shown.add_row(result.name, ours, peers, ratio, ", ".join(goals), _VERDICTS[result.met])
    return shown


def write_json(path, results, settings):
    record = {
        "date": datetime.now(UTC).isoformat(timespec="seconds"),
        "python": platform.python_version(),
        "platform": platform.platform(),
        "cores": os.cpu_count(),
        **settings,
        "results": [dataclasses.asdict(result) for result in results],
        "packages": dict(sorted((package.name, package.version) for package in distributions())),
    }
    path.write_text(json.dumps(record, indent=1) + "\n")


def write_chart(path, suite, results):
    """One bar per ratio, with a tick at its target. A row with only a limit shows limit / figure."""
    from matplotlib.figure import Figure

    bars = [(r, r.ratio, r.target, f"{r.ratio:.2f}x {r.best_peer}") for r in results if r.ratio is not None]
    bars += [
        (r, r.limit / max(r.value, r.limit / 3), 1, f"{_figure(r.value)} {r.unit}, limit {r.limit:g}")
        for r in results
        if r.ratio is None and r.limit
    ]
    figure = Figure(figsize=(11, 1.2 + 0.3 * len(bars)), layout="constrained")
    axes = figure.subplots()
    for place, (result, length, target, label) in enumerate(bars):
        axes.barh(place, length, color=_COLOURS[result.met])
        if target:
            axes.vlines(target, place - 0.45, place + 0.45, color="black")
        axes.text(max(length, target or 0), place, f"  {label}", va="center", fontsize=8)
    axes.set_yticks(range(len(bars)), [result.name for result, *_ in bars], fontsize=8)
    axes.invert_yaxis()
    axes.margins(x=0.3, y=0.01)
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_title(f"{suite}, Python {platform.python_version()}")
    axes.set_xlabel("ratio; longer is better, and the black tick is the target")
    figure.savefig(path, dpi=120)
