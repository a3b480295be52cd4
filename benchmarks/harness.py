"""What a suite declares, and how it is measured."""

import contextlib
import copy
import json
import statistics
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).parent.parent


class TrialFailed(Exception):
    """A trial's process ended with an error."""


class Trial:
    """One call of a module-level function, plain or async, in a fresh process.

    The function takes `params`, which must be JSON, and returns a number or a dict of numbers. `setup` is a
    context manager function, entered in this process around each run, that yields more parameters (the URL of
    a fresh database, say). Equal trials in one suite are run once per round and shared by their rows.
    """

    def __init__(self, fn: Callable, *, loop="uvloop", setup=None, **params):
        self._call = {"module": fn.__module__, "function": fn.__name__, "loop": loop}
        self._params = params
        self._setup = setup
        self.identity = (json.dumps([self._call, params], sort_keys=True), setup)
        self.metric = None

    def entry(self, metric):
        """One entry of this trial's dict, for a row that compares figures from the same run."""
        view = copy.copy(self)
        view.metric = metric
        return view

    def run(self):
        with self._setup() if self._setup else contextlib.nullcontext({}) as extra:
            request = json.dumps({**self._call, "params": {**self._params, **extra}})
            command = [sys.executable, "-m", "benchmarks.trial"]
            done = subprocess.run(command, input=request, cwd=ROOT, capture_output=True, text=True)
        if done.returncode:
            raise TrialFailed(f"trial {self.identity[0]} failed:\n{done.stderr[-4000:]}")
        return json.loads(done.stdout.splitlines()[-1])


@dataclass
class Row:
    """One line of the report: our figure beside the best of `peers`, or against an absolute `limit`."""

    name: str
    ours: Trial
    peers: dict[str, Trial] = field(default_factory=dict)
    target: float | None = None
    """The least ratio wanted. A ratio above 1 always means that we are ahead."""
    limit: float | None = None
    """The figure must stay under this."""
    unit: str = "jobs/s"
    """A rate, where more is better, if it ends in "/s". Otherwise a cost."""
    metric: str | None = None
    """Which entry to take, when the trials return dicts."""
    most_rounds: int | None = None
    """For slow trials."""

    @property
    def trials(self) -> tuple[Trial, ...]:
        return self.ours, *self.peers.values()


@dataclass
class Result:
    name: str
    unit: str
    value: float
    peers: dict[str, float]
    best_peer: str | None
    ratio: float | None
    target: float | None
    limit: float | None
    met: bool | None
    samples: dict[str, list[float]]


def measure(rows: list[Row], rounds: int, on_trial: Callable[[str], object]) -> tuple[list[Result], list[str]]:
    """Run every trial once per round, so that a drift in the machine's speed touches all contenders alike.

    Returns the results, and the errors of failed trials. One failure costs only the rows that need that trial.
    """
    runs, errors = {}, {}
    for round_number in range(rounds):
        due = {
            trial.identity: (row, trial)
            for row in rows
            if round_number < (row.most_rounds or rounds)
            for trial in row.trials
            if trial.identity not in errors
        }
        for row, trial in reversed(due.values()) if round_number % 2 else due.values():
            on_trial(f"round {round_number + 1} of {rounds}: {row.name}")
            try:
                runs.setdefault(trial.identity, []).append(trial.run())
            except TrialFailed as error:
                errors[trial.identity] = f"{row.name}: {error}"
    sound = [row for row in rows if not any(trial.identity in errors for trial in row.trials)]
    return [_judge(row, runs) for row in sound], list(errors.values())


def _judge(row, runs):
    def samples_of(trial):
        metric = trial.metric or row.metric
        return [run[metric] if metric else run for run in runs[trial.identity]]

    ours = samples_of(row.ours)
    theirs = {name: samples_of(trial) for name, trial in row.peers.items()}
    value = statistics.median(ours)
    peers = {name: statistics.median(samples) for name, samples in theirs.items()}
    ratios = {name: value / peer if row.unit.endswith("/s") else peer / value for name, peer in peers.items()}
    best = min(ratios, key=ratios.get, default=None)
    checks = []
    if row.target is not None:
        checks.append(ratios[best] >= row.target)
    if row.limit is not None:
        checks.append(value < row.limit)
    met = all(checks) if checks else None
    samples = {"taskmill": ours, **theirs}
    return Result(row.name, row.unit, value, peers, best, ratios.get(best), row.target, row.limit, met, samples)
