"""A ledger's events, sorted into jobs, attempts and lost leases."""

import signal
from collections import defaultdict
from dataclasses import dataclass, field

from tests.chaos.ledger import Event
from tests.chaos.tasks import GRACE, LEASE, WITH_EFFECT

NOTICE_SECONDS = 2 * LEASE
"""How long after being cut off a worker may still find that it has lost its lease."""
STOP_SECONDS = LEASE / 2
"""How long after finding that out it may still start a job that it had claimed."""


@dataclass(slots=True)
class Attempt:
    name: str
    id: str
    number: int
    process: str
    start: float
    end: float
    """If the process was killed, the time of its last event."""
    outcome: str = "killed"
    error: str = ""
    owned_until: float = 0.0
    """Its end, or the beginning of the fault through which it lost its job. Limits hold up to here."""

    def __str__(self):
        return f"attempt {self.number} of {self.name} on {self.process} ({self.start:.3f} to {self.end:.3f})"


@dataclass(slots=True)
class Job:
    name: str
    id: str
    accepted: list[Event] = field(default_factory=list)
    resolved: list[Event] = field(default_factory=list)
    attempts: list[Attempt] = field(default_factory=list)
    effects: list[int] = field(default_factory=list)
    """The attempt behind each of its rows in the effects table."""

    @property
    def kind(self):
        return self.name.partition(":")[0]

    @property
    def last_attempt(self):
        return max((attempt.number for attempt in self.attempts), default=0)

    @property
    def dependency(self):
        return self.accepted[0].detail if self.accepted else ""

    def __str__(self):
        return f"{self.name} ({self.id})"


class History:
    def __init__(self, events, effects):
        self.jobs = {}
        self.attempts = []
        self.others = defaultdict(list)
        """Events about no job id, by `what`."""
        self.unexplained_losses = []
        self._sort(events)
        for name, id, attempt in effects:
            self._job(name, id).effects.append(attempt)
        self.killed = {event.name for event in self.others["exited"] if event.detail == -signal.SIGKILL}
        lapses = self._lapses()
        stops = {event.process: event.at for event in self.others["stopping"]}
        for attempt in self.attempts:
            attempt.owned_until = attempt.end
            if attempt.number == self.jobs[attempt.id].last_attempt:
                continue  # nobody took the job from it
            cuts = [since for since, until in lapses[attempt.process] if attempt.start <= until]
            # A thread cannot be stopped, so it may still run when its stopping worker puts the job back.
            if attempt.process in stops and self.jobs[attempt.id].kind in WITH_EFFECT:
                cuts.append(stops[attempt.process] + GRACE)
            attempt.owned_until = min([attempt.end, *cuts])

    def _job(self, name, id):
        if id not in self.jobs:
            self.jobs[id] = Job(name, id)
        return self.jobs[id]

    def _sort(self, events):
        running = defaultdict(list)
        last_seen = {}
        for event in sorted(events, key=lambda event: event.at):
            last_seen[event.process] = event.at
            which = event.process, event.id, event.attempt
            if not event.id:
                self.others[event.what].append(event)
            elif event.what in ("accepted", "resolved"):
                getattr(self._job(event.name, event.id), event.what).append(event)
            elif event.what == "started":
                attempt = Attempt(event.name, event.id, event.attempt, event.process, event.at, event.at)
                self._job(event.name, event.id).attempts.append(attempt)
                self.attempts.append(attempt)
                running[which].append(attempt)
            else:
                attempt = running[which].pop()
                attempt.end, attempt.outcome, attempt.error = event.at, event.what, event.detail
                if not running[which]:
                    del running[which]
        for (process, _, _), attempts in running.items():
            for attempt in attempts:
                attempt.end = last_seen[process]

    def _lapses(self):
        """For each worker, the spells in which it may have run jobs that it no longer owned."""
        lapses = defaultdict(list)
        # A worker that dies soon after being cut off never gets to say that it lost its lease.
        for event in self.others["lease lost"] + self.others["exited"]:
            worker = event.name or event.process
            causes = [
                spell.detail
                for spell in self.others["cut off"]
                if spell.name in ("", worker) and spell.detail <= event.at <= spell.at + NOTICE_SECONDS
            ]
            if causes:
                lapses[worker].append((min(causes), event.at + STOP_SECONDS))
            elif event.what == "lease lost":
                self.unexplained_losses.append(event)
        return lapses
