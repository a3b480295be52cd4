"""Measure taskmill side by side with its peers."""

import argparse
import importlib
import math
import pkgutil
import sys
from pathlib import Path

from rich.console import Console

from benchmarks import report, suites
from benchmarks.harness import measure

QUICK_SCALE = 0.02


def main():
    known = [module.name for module in pkgutil.iter_modules(suites.__path__) if not module.name.startswith("_")]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    usual = [name for name in known if name != "soak"]
    choices = f"any of {', '.join(known)}; by default all but soak"
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=choices)
    parser.add_argument("--quick", action="store_true", help="one round of few jobs: checks the code, not the speed")
    parser.add_argument("--only", metavar="PATTERN", default="", help="only rows whose name contains this text")
    parser.add_argument("--rank", action="store_true", help="order each table by ratio, the widest gap first")
    parser.add_argument("--rounds", type=int, default=3, help="runs of each contender; the median counts")
    parser.add_argument("--output", type=Path, default=Path(__file__).parent / "results", metavar="FOLDER")
    options = parser.parse_args()
    if unknown := [name for name in options.suites if name not in known]:
        parser.error(f"unknown suite {unknown[0]!r}; the suites are {', '.join(known)}")
    if options.rounds < 1:
        parser.error(f"--rounds must be at least 1, got {options.rounds}")
    scale, rounds = (QUICK_SCALE, 1) if options.quick else (1, options.rounds)

    chosen = {}
    for suite in options.suites or usual:
        rows = importlib.import_module(f"benchmarks.suites.{suite}").rows(scale)
        if rows := [row for row in rows if options.only.lower() in row.name.lower()]:
            chosen[suite] = rows
    if not chosen:
        parser.error(f"no row's name contains {options.only!r}")

    console = Console(width=None if sys.stdout.isatty() else 180)
    options.output.mkdir(parents=True, exist_ok=True)
    # A partial run must not replace the files of a full one.
    suffix = "-partial" * bool(options.quick or options.only)
    failures = []
    for suite, rows in chosen.items():
        with console.status(suite) as status:
            results, errors = measure(rows, rounds, status.update)
        failures += errors
        if options.rank:
            results.sort(key=lambda result: math.inf if result.ratio is None else result.ratio)
        console.print(report.table(suite, results))
        report.write_json(options.output / f"{suite}{suffix}.json", results, {"scale": scale, "rounds": rounds})
        report.write_chart(options.output / f"{suite}{suffix}.png", suite, results)
    console.print(f"JSON and charts are in {options.output}", markup=False)
    if failures:
        sys.exit("\n".join(failures))


if __name__ == "__main__":
    main()
