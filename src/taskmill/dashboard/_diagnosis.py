"""Says what is stuck, and how to fix it."""

from collections.abc import Sequence
from shlex import quote
from typing import Literal, NamedTuple

from taskmill import DurableQueue, StoredJobInfo, StoreStats, WorkerInfo
from taskmill.dashboard._formats import counted, duration
from taskmill.telemetry import diagnosis


class Finding(NamedTuple):
    level: Literal["failed", "waiting"]
    """The status whose colour it takes."""
    what: str
    fix: str
    path: str
    query: dict[str, str]


async def slow_jobs(store: DurableQueue, jobs: Sequence[StoredJobInfo]) -> dict[str, str]:
    """Why each slow one of the running jobs counts as slow, by its id."""
    return {
        id: "This task has no usual time yet" if usual is None else f"This task usually takes {duration(usual)}"
        for id, usual in (await diagnosis.slow_jobs(store, jobs)).items()
    }


def slots_by_queue(workers: Sequence[WorkerInfo]) -> dict[str, int]:
    slots: dict[str, int] = {}
    for worker in workers:
        for queue, count in worker.slots.items():
            slots[queue] = slots.get(queue, 0) + count * worker.alive
    return slots


def findings(stats: StoreStats, workers: Sequence[WorkerInfo], slow: int) -> list[Finding]:
    """The gravest first."""
    found = [_in_words(obstacle) for obstacle in diagnosis.obstacles(stats, workers)]
    for worker in workers:
        if not worker.alive:
            what = (
                f"The worker on {worker.host} (pid {worker.pid}) has been silent for {duration(worker.heartbeat_age)}"
            )
            found.append(Finding("failed", what, "Any live worker puts its jobs back in line.", "/workers", {}))
    if failed := stats.failed + stats.timed_out:
        what = f"{counted(failed, 'job')} failed or timed out"
        found.append(Finding("failed", what, "See the errors, fix the cause and retry.", "/failures", {}))
    if slow:
        what = f"{counted(slow, 'job')} running unusually long"
        found.append(Finding("waiting", what, "Check the progress, and abort what is stuck.", "/workers", {}))
    return sorted(found, key=lambda finding: finding.level)


def _in_words(obstacle: diagnosis.Obstacle) -> Finding:
    kind, queue, task = obstacle
    waiting = f"{counted(queue.waiting, 'job')} waiting"
    jobs = {"queue": queue.name, "status": "waiting", "task": task}
    match kind:
        case "paused":
            return Finding("waiting", f"Queue {queue.name} is paused, with {waiting}", "Resume it.", "/queues", {})
        case "unserved":
            fix = f"Start one: taskmill worker MODULE --queue {quote(queue.name)}"
            return Finding("failed", f"No worker serves queue {queue.name}, with {waiting}", fix, "/jobs", jobs)
        case "unknown_task":
            what = f"No worker of queue {queue.name} knows the task {task}"
            return Finding("failed", what, "Deploy a worker that has it, or abort its jobs.", "/jobs", jobs)
        case "behind":
            what = f"Queue {queue.name} is {duration(queue.oldest_wait)} behind, with {waiting}"
            fix = "Raise its limits, or add workers." if queue.limit or queue.rate else "Add workers or slots."
            return Finding("waiting", what, fix, "/jobs", jobs)
