"""The metrics that are read from a snapshot at each scrape."""

from collections import defaultdict
from collections.abc import Iterable

from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily

from taskmill import Router, Status, StoreStats, TaskQueue, Worker, WorkerInfo

Runner = TaskQueue | Router | Worker

_GAUGES = {
    "jobs": ("Jobs by status.", "queue", "status"),
    "task_jobs": ("Stored jobs by task and status.", "queue", "task", "status"),
    "ready_jobs": ("Waiting jobs that need only a slot.", "queue"),
    "oldest_wait_seconds": ("How long the longest-waiting ready job has been ready.", "queue"),
    "throughput": ("Jobs finished per second, over about a minute.", "queue"),
    "queue_paused": ("1 while the queue is paused.", "queue"),
    "slots": ("How many jobs can run at once.", "queue"),
    "workers": ("Workers, by whether their lease still holds.", "state"),
    "abandoned_threads": ("Threads that still run a job which was stopped.", "queue"),
    "worker_slots": ("This worker's slots.", "queue"),
    "worker_running_jobs": ("Jobs that this worker is running.", "queue"),
}


class _Readings:
    """Readings with the same labels add up, as those of two queues with one name must."""

    def __init__(self) -> None:
        self._values: defaultdict[str, defaultdict[tuple[str, ...], float]] = defaultdict(lambda: defaultdict(float))

    def add(self, gauge: str, value: float, *labels: str) -> None:
        self._values[gauge][labels] += value

    def families(self) -> list[Metric]:
        families: list[Metric] = []
        for gauge, series in self._values.items():
            meaning, *label_names = _GAUGES[gauge]
            families.append(family := GaugeMetricFamily(f"taskmill_{gauge}", meaning, labels=label_names))
            for labels, value in series.items():
                family.add_metric(labels, value)
        return families


def store_gauges(stats: StoreStats, workers: list[WorkerInfo]) -> list[Metric]:
    readings = _Readings()
    alive = [worker for worker in workers if worker.alive]
    readings.add("workers", len(alive), "alive")
    readings.add("workers", len(workers) - len(alive), "lost")
    for name, queue in stats.queues.items():
        for status in Status:
            if status is not Status.INTERRUPTED:  # a stored job goes back to waiting instead
                readings.add("jobs", getattr(queue, status), name, status.value)
        for task, counts in queue.tasks.items():
            for status_name, count in counts.items():
                readings.add("task_jobs", count, name, task, status_name)
        readings.add("ready_jobs", queue.ready, name)
        readings.add("oldest_wait_seconds", queue.oldest_wait, name)
        readings.add("throughput", queue.throughput, name)
        readings.add("queue_paused", queue.paused, name)
        readings.add("slots", sum(worker.slots.get(name, 0) for worker in alive), name)
    return readings.families()


def runner_gauges(runners: Iterable[Runner]) -> list[Metric]:
    """Any thread may call this."""
    readings = _Readings()
    # A pool can have several names in a Router, and must count once.
    pools = {
        pool: isinstance(runner, Worker)
        for runner in runners
        for pool in ([runner] if isinstance(runner, TaskQueue) else list(runner.pools.values()))
    }
    for pool, is_of_worker in pools.items():
        stats = pool.stats()
        readings.add("abandoned_threads", stats.threads.abandoned, stats.name)
        if is_of_worker:  # under names of their own, or they would be counted again beside the store's
            readings.add("worker_slots", stats.concurrency, stats.name)
            readings.add("worker_running_jobs", stats.running, stats.name)
        else:
            readings.add("slots", stats.concurrency, stats.name)
            readings.add("queue_paused", stats.paused, stats.name)
            for status in Status:
                readings.add("jobs", getattr(stats, status), stats.name, status.value)
    return readings.families()
