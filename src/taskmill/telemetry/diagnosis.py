"""Works out what is stuck. The command line and the dashboard each put it in their own words."""

import statistics
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from taskmill import DurableQueue, QueueStats, StoredJobInfo, StoreStats, WorkerInfo

NEVER_SLOW_SECONDS = 10.0
SLOW_WITHOUT_HISTORY_SECONDS = 60.0
LONG_WAIT_SECONDS = 60.0

_TIMES_THE_USUAL = 3
_RUNS_COMPARED = 20
_TASKS_COMPARED = 10
_RUNNING_READ = 500


class Obstacle(NamedTuple):
    kind: Literal["paused", "unserved", "unknown_task", "behind"]
    queue: QueueStats
    task: str = ""


def obstacles(stats: StoreStats, workers: Sequence[WorkerInfo]) -> Iterator[Obstacle]:
    """What keeps each queue's jobs from starting."""
    alive = [worker for worker in workers if worker.alive]
    for queue in stats.queues.values():
        serving = [worker for worker in alive if queue.name in worker.slots]
        # A job that was submitted by name alone has no queue of its own until a worker that knows its task sees it.
        known = {task for worker in serving or alive for task in worker.tasks}
        if queue.paused:
            yield Obstacle("paused", queue)
        elif not serving and (queue.ready or queue.delayed):
            yield Obstacle("unserved", queue)
        elif unknown := [task for task, counts in queue.tasks.items() if counts.get("waiting") and task not in known]:
            yield from (Obstacle("unknown_task", queue, task) for task in unknown)
        elif queue.oldest_wait > LONG_WAIT_SECONDS:
            yield Obstacle("behind", queue)


async def running_jobs(store: DurableQueue, queue: str | None = None) -> list[StoredJobInfo]:
    """As many as are worth searching for slow ones."""
    return await store.jobs(status="running", queue=queue, limit=_RUNNING_READ)


async def slow_jobs(store: DurableQueue, jobs: Sequence[StoredJobInfo]) -> dict[str, float | None]:
    """The ids of those that are running unusually long, longest first, with their task's usual time if it has one."""
    ages = {job.id: job.run_time or 0 for job in jobs if job.status == "running"}
    suspects = sorted((job for job in jobs if ages.get(job.id, -1) > NEVER_SLOW_SECONDS), key=lambda j: -ages[j.id])
    usual = {}
    for task in list(dict.fromkeys(job.task for job in suspects))[:_TASKS_COMPARED]:
        if done := await store.jobs(task=task, status="completed", limit=_RUNS_COMPARED):
            usual[task] = statistics.median(job.run_time or 0 for job in done)
    return {
        job.id: usual.get(job.task)
        for job in suspects
        if ages[job.id] > (_TIMES_THE_USUAL * usual[job.task] if job.task in usual else SLOW_WITHOUT_HISTORY_SECONDS)
    }
