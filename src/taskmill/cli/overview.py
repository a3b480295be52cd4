"""The state of a whole store, and what in it needs attention."""

from dataclasses import dataclass
from shlex import quote
from typing import Any, Self

from taskmill import DurableQueue, FailureGroup, StoredJobInfo, StoreStats, WorkerInfo
from taskmill.cli.words import counted, duration, plain
from taskmill.telemetry.diagnosis import Obstacle, obstacles, running_jobs, slow_jobs

_FAILURE_GROUPS = 5
_SLOW_JOBS = 3


@dataclass(frozen=True)
class Overview:
    store: str
    stats: StoreStats
    workers: list[WorkerInfo]
    failures: list[FailureGroup]
    slow: list[StoredJobInfo]

    @classmethod
    async def read(cls, queue: DurableQueue) -> Self:
        running = {job.id: job for job in await running_jobs(queue)}
        slow = [running[id] for id in await slow_jobs(queue, list(running.values()))]
        return cls(queue.url, await queue.stats(), await queue.workers(), await queue.failures(_FAILURE_GROUPS), slow)

    def warnings(self) -> list[str]:
        warnings = [_in_words(obstacle) for obstacle in obstacles(self.stats, self.workers)]
        warnings += [
            f"worker {worker.id} has been silent for {duration(worker.heartbeat_age)}; a live one takes its jobs back"
            for worker in self.workers
            if not worker.alive
        ]
        warnings += [
            f"{job.task} has been running for {duration(job.run_time or 0)}: taskmill jobs show {job.id}"
            for job in self.slow[:_SLOW_JOBS]
        ]
        if more := len(self.slow[_SLOW_JOBS:]):
            warnings.append(f"and {counted(more, 'more slow job')}: taskmill jobs list --status running")
        return warnings

    def as_json(self) -> dict[str, Any]:
        rest = {"workers": self.workers, "failures": self.failures, "warnings": self.warnings()}
        return {"store": self.store, **plain(self.stats), **rest}


def _in_words(obstacle: Obstacle) -> str:
    kind, queue, task = obstacle
    name, waiting = queue.name, f"{counted(queue.waiting)} waiting"
    match kind:
        case "paused":
            return f"{name} is paused with {waiting}: taskmill queues resume {quote(name)}"
        case "unserved":
            return f"no worker serves {name}, which has {waiting}: taskmill worker MODULE --queue {quote(name)}"
        case "unknown_task":
            count = counted(queue.tasks[task]["waiting"])
            return f"{task} has {count} waiting in {name}, where no worker knows that task"
        case "behind":
            fix = "raise its limits, or add workers" if queue.limit or queue.rate else "add workers or slots"
            return f"{name} is {duration(queue.oldest_wait)} behind, with {waiting}: {fix}"
