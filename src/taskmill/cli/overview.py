"""The state of a whole store, and what in it needs attention."""

from collections.abc import Iterator
from dataclasses import dataclass
from shlex import quote
from typing import Any, Self

from taskmill import DurableQueue, FailureGroup, QueueStats, StoreStats, WorkerInfo
from taskmill.cli.words import counted, duration, plain

_FAILURE_GROUPS = 5


@dataclass(frozen=True)
class Overview:
    store: str
    stats: StoreStats
    workers: list[WorkerInfo]
    failures: list[FailureGroup]

    @classmethod
    async def read(cls, queue: DurableQueue) -> Self:
        return cls(queue.url, await queue.stats(), await queue.workers(), await queue.failures(_FAILURE_GROUPS))

    def serving(self, queue: str) -> list[WorkerInfo]:
        return [worker for worker in self.workers if worker.alive and queue in worker.slots]

    def warnings(self) -> list[str]:
        stuck = [warning for queue in self.stats.queues.values() for warning in self._why_stuck(queue)]
        return stuck + [
            f"worker {worker.id} has been silent for {duration(worker.heartbeat_age)}; a live one takes its jobs back"
            for worker in self.workers
            if not worker.alive
        ]

    def as_json(self) -> dict[str, Any]:
        rest = {"workers": self.workers, "failures": self.failures, "warnings": self.warnings()}
        return {"store": self.store, **plain(self.stats), **rest}

    def _why_stuck(self, queue: QueueStats) -> Iterator[str]:
        name, workers = queue.name, self.serving(queue.name)
        if queue.paused:
            yield f"{name} is paused with {counted(queue.waiting)} waiting: taskmill queues resume {quote(name)}"
        elif queue.ready and not workers:
            fix = f"taskmill worker MODULE --queue {quote(name)}"
            yield f"no worker serves {name}, which has {counted(queue.ready)} ready: {fix}"
            return
        # A job that was submitted by name alone has no queue until a worker that knows its task sees it.
        known = {task for worker in workers or self.workers if worker.alive for task in worker.tasks}
        for task, counts in queue.tasks.items():
            if task not in known and counts.get("waiting") and not queue.paused:
                yield f"{task} has {counted(counts['waiting'])} waiting in {name}, where no worker knows that task"
