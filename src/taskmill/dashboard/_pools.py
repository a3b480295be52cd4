"""In-memory queues. They keep no history, so it is sampled when a page is read and costs nothing otherwise."""

import asyncio
import itertools
from collections import deque
from datetime import UTC, datetime
from operator import methodcaller
from time import monotonic
from typing import Any, NamedTuple

from taskmill import JobInfo, Stats, TaskQueue
from taskmill.dashboard._charts import Chart, Series, plot
from taskmill.dashboard._formats import compact, per_second

_JOBS_SHOWN = 50
_SAMPLES_KEPT = 100
_SHORTEST_GAP = 1.0
_LONGEST_GAP = 60.0


class _Sample(NamedTuple):
    clock: float
    at: datetime
    stats: Stats


class PoolView(NamedTuple):
    name: str
    stats: Stats
    jobs: list[JobInfo]
    charts: list[Chart]


class Pool:
    def __init__(self, name: str, queue: TaskQueue) -> None:
        self.name = name
        self.queue = queue
        self._samples: deque[_Sample] = deque(maxlen=_SAMPLES_KEPT)

    async def call(self, method: str, *args: object) -> Any:
        call = methodcaller(method, *args)
        try:
            return call(self.queue)
        except RuntimeError:  # the queue lives on another thread's loop
            return await asyncio.to_thread(lambda: call(self.queue.blocking()))

    def sample(self) -> Stats:
        sample = _Sample(monotonic(), datetime.now(UTC), self.queue.stats())
        gap = sample.clock - self._samples[-1].clock if self._samples else _LONGEST_GAP
        if gap >= _LONGEST_GAP:
            self._samples.clear()
        if gap >= _SHORTEST_GAP:
            self._samples.append(sample)
        return sample.stats

    async def view(self) -> PoolView:
        return PoolView(self.name, self.sample(), await self.call("jobs", _JOBS_SHOWN), self._charts())

    def _charts(self) -> list[Chart]:
        steps = list(itertools.pairwise(self._samples))
        times = [after.at for _, after in steps]

        def rates(*fields: str) -> list[float | None]:
            return [
                sum(getattr(after.stats, field) - getattr(before.stats, field) for field in fields)
                / (after.clock - before.clock)
                for before, after in steps
            ]

        finished = [Series("completed", rates("completed")), Series("failed", rates("failed", "timed_out"))]
        return [
            plot("Throughput", times, finished, per_second),
            plot("Backlog", times, [Series("waiting", [after.stats.waiting for _, after in steps])], compact, 2),
            plot("Busy slots", times, [Series("running", [after.stats.running for _, after in steps])], compact, 2),
        ]
