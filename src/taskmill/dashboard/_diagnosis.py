"""Works out what is stuck and why, and says how to fix it."""

import statistics
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from taskmill import DurableQueue, QueueStats, StoredJobInfo, StoreStats, WorkerInfo
from taskmill.dashboard._formats import counted, duration

NEVER_SLOW_SECONDS = 10.0
SLOW_WITHOUT_HISTORY_SECONDS = 60.0
LONG_WAIT_SECONDS = 60.0

_TIMES_THE_USUAL = 3
_RUNS_COMPARED = 20
_TASKS_COMPARED = 10


class Finding(NamedTuple):
    level: Literal["failed", "waiting"]
    """The status whose colour it takes."""
    what: str
    fix: str
    path: str
    query: dict[str, str]


async def slow_jobs(store: DurableQueue, jobs: Sequence[StoredJobInfo]) -> dict[str, str]:
    """Why each slow one of the running jobs counts as slow, by its id."""
    ages = {job.id: job.run_time or 0 for job in jobs if job.status == "running"}
    suspects = sorted((job for job in jobs if ages.get(job.id, -1) > NEVER_SLOW_SECONDS), key=lambda j: -ages[j.id])
    usual = {}
    for task in list(dict.fromkeys(job.task for job in suspects))[:_TASKS_COMPARED]:
        if done := await store.jobs(task=task, status="completed", limit=_RUNS_COMPARED):
            usual[task] = statistics.median(job.run_time or 0 for job in done)
    slow = {}
    for job in suspects:
        if job.task not in usual:
            if ages[job.id] > SLOW_WITHOUT_HISTORY_SECONDS:
                slow[job.id] = f"Running for over {duration(SLOW_WITHOUT_HISTORY_SECONDS)}"
        elif ages[job.id] > _TIMES_THE_USUAL * usual[job.task]:
            slow[job.id] = f"This task usually takes {duration(usual[job.task])}"
    return slow


def slots_by_queue(workers: Sequence[WorkerInfo]) -> dict[str, int]:
    slots: dict[str, int] = {}
    for worker in workers:
        for queue, count in worker.slots.items():
            slots[queue] = slots.get(queue, 0) + count * worker.alive
    return slots


def findings(stats: StoreStats, workers: Sequence[WorkerInfo], slow: int) -> list[Finding]:
    """The gravest first."""
    found = [finding for queue in stats.queues.values() for finding in _about_queue(queue, workers)]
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


def _about_queue(queue: QueueStats, workers: Sequence[WorkerInfo]) -> Iterator[Finding]:
    serving = [worker for worker in workers if worker.alive and queue.name in worker.slots]
    waiting = f"{counted(queue.waiting, 'job')} waiting"
    jobs = {"queue": queue.name, "status": "waiting"}
    if queue.paused:
        yield Finding("waiting", f"Queue {queue.name} is paused, with {waiting}", "Resume it.", "/queues", {})
    elif queue.waiting and not serving:
        fix = f"Start one: taskmill worker MODULE --queue {queue.name}"
        yield Finding("failed", f"No worker serves queue {queue.name}, with {waiting}", fix, "/jobs", jobs)
    elif queue.waiting:
        known = {task for worker in serving for task in worker.tasks}
        unknown = [task for task, counts in queue.tasks.items() if counts.get("waiting") and task not in known]
        for task in unknown:
            what = f"No worker of queue {queue.name} knows the task {task}"
            yield Finding(
                "failed", what, "Deploy a worker that has it, or abort its jobs.", "/jobs", jobs | {"task": task}
            )
        if not unknown and queue.oldest_wait > LONG_WAIT_SECONDS:
            what = f"Queue {queue.name} is {duration(queue.oldest_wait)} behind, with {waiting}"
            fix = "Raise its limits, or add workers." if queue.limit or queue.rate else "Add workers or slots."
            yield Finding("waiting", what, fix, "/jobs", jobs)
