"""The jobs that wait for a slot, in the order in which they get one."""

import heapq
import itertools
import math
import random
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal, Protocol, get_args

from taskmill._core.job import READY, Job

Order = Literal["fifo", "lifo", "shortest", "longest", "response_ratio", "random"]
ORDERS: tuple[Order, ...] = get_args(Order)

_SMALLEST_COST = 1e-9


def cost_class(cost: float) -> int:
    """Costs within 10% of each other share a class."""
    return math.floor(math.log(cost if cost > _SMALLEST_COST else _SMALLEST_COST, 1.1))


class Lane(Protocol):
    """The jobs of one priority."""

    def append(self, job: Job, /) -> None: ...
    def popleft(self) -> Job: ...
    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[Job]: ...


class _Newest(list[Job]):
    popleft = list.pop


class _Random(list[Job]):
    def popleft(self) -> Job:
        chosen = int(random.random() * len(self))
        self[chosen], self[-1] = self[-1], self[chosen]
        return self.pop()


class _ByCost:
    """Exact order by cost. One small heap per cost class stays in the CPU's cache, where one big heap would not."""

    def __init__(self, sign: int) -> None:
        self._sign = sign
        self._heaps: dict[int, list[tuple[float, int, Job]]] = {}
        self._classes: list[int] = []
        self._arrivals = itertools.count()

    def append(self, job: Job) -> None:
        cost = job._cost
        rank = self._sign * cost_class(cost)
        heap = self._heaps.get(rank)
        if heap is None:
            heap = self._heaps[rank] = []
            heapq.heappush(self._classes, rank)
        heapq.heappush(heap, (self._sign * cost, next(self._arrivals), job))

    def popleft(self) -> Job:
        heap = self._heaps[self._classes[0]]
        job = heapq.heappop(heap)[2]
        if not heap:
            del self._heaps[heapq.heappop(self._classes)]
        return job

    def __bool__(self) -> bool:
        return bool(self._classes)

    def __len__(self) -> int:
        return sum(map(len, self._heaps.values()))

    def __iter__(self) -> Iterator[Job]:
        return (entry[2] for rank in sorted(self._heaps) for entry in sorted(self._heaps[rank]))


class _ByResponseRatio:
    """Within a cost class the oldest job has the highest ratio, so only the oldest of each class compete."""

    _RANKING_LASTS = 0.001

    def __init__(self) -> None:
        self._lines: dict[int, deque[Job]] = {}
        self._ranking: list[tuple[float, int]] = []
        self._ranked_at = -math.inf

    def append(self, job: Job) -> None:
        size = cost_class(job._cost)
        line = self._lines.get(size)
        if line is None:
            line = self._lines[size] = deque()
            self._ranked_at = -math.inf
        line.append(job)

    def popleft(self) -> Job:
        now = time.monotonic()
        if now - self._ranked_at > self._RANKING_LASTS:
            self._ranked_at = now
            self._ranking = sorted(self._rank(size) for size in self._lines)
        size = self._ranking[0][1]
        line = self._lines[size]
        job = line.popleft()
        if line:
            heapq.heapreplace(self._ranking, self._rank(size))
        else:
            del self._lines[size]
            heapq.heappop(self._ranking)
        return job

    def _rank(self, size: int) -> tuple[float, int]:
        job = self._lines[size][0]
        return (job._submitted - self._ranked_at) / (job._cost or _SMALLEST_COST), size

    def __bool__(self) -> bool:
        return bool(self._lines)

    def __len__(self) -> int:
        return sum(map(len, self._lines.values()))

    def __iter__(self) -> Iterator[Job]:
        return itertools.chain.from_iterable(self._lines.values())


_LANES: dict[Order, Callable[[], Lane]] = {
    "fifo": deque,
    "lifo": _Newest,
    "shortest": lambda: _ByCost(1),
    "longest": lambda: _ByCost(-1),
    "response_ratio": _ByResponseRatio,
    "random": _Random,
}


class Backlog:
    """Lanes by rank, lowest rank first.

    A job that leaves early (cancelled, or started in a lent slot) keeps its entry, which is skipped when it
    comes up. That makes leaving cost the same at any length.
    """

    push: Callable[[Job], None]
    """Add a job of the default rank."""
    pop: Callable[[], Job]
    """Take the next entry, which may be stale. Raises `IndexError` if there is none."""
    fifo: deque[Job] | None
    """The whole backlog, while it is one first-in, first-out line."""

    def __init__(self, order: Order, default_rank: Any = 0) -> None:
        self.order = order
        self._default_rank = default_rank
        self._new_lane = _LANES[order]
        self._default = self._new_lane()
        self._lanes: dict[Any, Lane] = {}
        self._ranks: list[Any] = []
        self._stale = 0
        self._choose_fast_paths()

    def push_ranked(self, job: Job, rank: Any) -> None:
        if rank == self._default_rank:
            self._default.append(job)
            return
        lane = self._lanes.get(rank)
        if lane is None:
            lane = self._lanes[rank] = self._new_lane()
            heapq.heappush(self._ranks, rank)
            if len(self._ranks) == 1:
                self._choose_fast_paths()
        lane.append(job)

    def pop_ready(self) -> Job | None:
        while self._ranks or self._default:
            job = self.pop()
            if job._phase == READY:
                return job
        return None

    def note_stale(self, ready: int) -> None:
        """Count an entry as stale, and sweep once they outnumber the `ready` jobs."""
        self._stale += 1
        if self._stale > ready + 256:
            self.sweep()

    def sweep(self) -> None:
        lanes = {**self._lanes, self._default_rank: self._default}
        self._default, self._lanes, self._ranks, self._stale = self._new_lane(), {}, [], 0
        self._choose_fast_paths()
        for rank, lane in lanes.items():
            for job in _still_ready(lane):
                self.push_ranked(job, rank)

    def __iter__(self) -> Iterator[Job]:
        lanes = {**self._lanes, self._default_rank: self._default}
        return _still_ready(itertools.chain.from_iterable(lanes[rank] for rank in sorted(lanes)))

    def _pop_ranked(self) -> Job:
        rank = self._ranks[0]
        if rank > self._default_rank and self._default:
            return self._default.popleft()
        lane = self._lanes[rank]
        job = lane.popleft()
        if not lane:
            del self._lanes[heapq.heappop(self._ranks)]
            if not self._ranks:
                self._choose_fast_paths()
        return job

    def _choose_fast_paths(self) -> None:
        # With one lane these are the lane's own methods, which for the default order are written in C.
        self.push = self._default.append
        self.pop = self._pop_ranked if self._ranks else self._default.popleft
        self.fifo = self._default if isinstance(self._default, deque) and not self._ranks else None


def _still_ready(jobs: Iterable[Job]) -> Iterator[Job]:
    return (job for job in jobs if job._phase == READY)
