"""`Router`: the submit calls over several named pools."""

import asyncio
from collections.abc import Callable, Mapping
from time import monotonic
from types import MappingProxyType
from typing import Any

from taskmill._core.backend import Args, Backend, Kwargs, MakeHandle
from taskmill._core.events import Event
from taskmill._core.future import TaskFuture
from taskmill._core.info import CloseReport, JobInfo, Stats
from taskmill._core.intake import Intake
from taskmill._core.job import READY, Job
from taskmill._core.options import Overrides, check_callable, check_name, did_you_mean
from taskmill._core.queue import Closable, TaskQueue
from taskmill._core.task import spec_of, task_name
lazy from taskmill._core.bridge import Bridge, adopt


class Router(Closable):
    """Sends each job to one of several pools, by its `queue` option."""

    _backend: _Routes

    def __init__(self, pools: Mapping[str, TaskQueue], default: str | None = None) -> None:
        if not pools:
            raise ValueError("a Router needs at least one pool")
        for name, pool in pools.items():
            if not isinstance(pool, TaskQueue):
                raise TypeError(f"pool {name!r} must be a TaskQueue, got {pool!r}")
        named = {check_name("a pool's name", name): pool for name, pool in pools.items()}
        self.pools = MappingProxyType(named)
        self._overrides = None
        self._backend = _Routes({name: pool._backend for name, pool in named.items()}, default)
        for name, pool in named.items():
            pool._backend.engine.front = self
            if pool.name == "default":
                pool._backend.engine.name = name

    def route(self, task: Callable[..., Any] | str, pool: str) -> int:
        """Send a task's future jobs to `pool`, and move those that have not started. Returns how many moved."""
        name = task if isinstance(task, str) else task_name(check_callable("task", task))
        return self._backend.route(name, pool)

    def stats(self) -> dict[str, Stats]:
        """Each pool's statistics, by its name."""
        return {name: pool.stats() for name, pool in self.pools.items()}

    def jobs(self, limit: int | None = None) -> list[JobInfo]:
        """The unfinished jobs, up to `limit` from each pool."""
        return [job for pool in self._distinct_pools() for job in pool.jobs(limit)]

    def pause(self) -> None:
        for pool in self._distinct_pools():
            pool.pause()

    def resume(self) -> None:
        for pool in self._distinct_pools():
            pool.resume()

    def clear(self) -> int:
        return sum(pool.clear() for pool in self._distinct_pools())

    def subscribe(self, callback: Callable[[Event], object]) -> Callable[[], None]:
        """Subscribe to every pool. Returns a function that stops it."""
        stops = [pool.subscribe(callback) for pool in self._distinct_pools()]

        def unsubscribe() -> None:
            for stop in stops:
                stop()

        return unsubscribe

    def _distinct_pools(self) -> list[TaskQueue]:
        return list(dict.fromkeys(self.pools.values()))


class _Routes(Backend):
    def __init__(self, pools: dict[str, Intake], default: str | None) -> None:
        self._pools = pools
        self._intakes = list(dict.fromkeys(pools.values()))
        self._moved: dict[str, Intake] = {}
        if default is not None:
            self._default: Intake | None = self._named(default)
        else:
            self._default = self._intakes[0] if len(pools) == 1 else pools.get("default")
        self._link_pools()

    def _link_pools(self) -> None:
        """Keys and groups hold across pools, so moving a task cannot break either."""
        engines = [intake.engine for intake in self._intakes]
        keys, groups = engines[0].keys, engines[0].groups
        for intake in self._intakes:
            keys.update(intake.engine.keys)
            groups.update(intake.engine.groups)
            intake.engine.keys, intake.engine.groups = keys, groups
            intake.lifetime.siblings = engines

    def _named(self, name: str) -> Intake:
        pool = self._pools.get(name)
        if pool is None:
            known = ", ".join(map(repr, self._pools))
            raise ValueError(f"unknown pool {name!r} (the pools are {known}){did_you_mean(name, self._pools)}")
        return pool

    def _pool_for(self, overrides: Overrides | None, fn: Any) -> Intake:
        if overrides is not None and (name := overrides.placement.get("queue")) is not None:
            return self._named(name)
        if self._moved and (pool := self._moved.get(task_name(fn))) is not None:
            return pool
        if (spec := spec_of(fn)) is not None and (name := spec.options.get("queue")) is not None:
            return self._named(name)
        if self._default is None:
            known = ", ".join(map(repr, self._pools))
            raise ValueError(f"{task_name(fn)} names no queue and the Router has no default (the pools are {known})")
        return self._default

    def route(self, task: str, name: str) -> int:
        target = self._named(name)
        target.lifetime.check_thread()
        moved = 0
        for source in self._intakes:
            if source is not target and source.lifetime.is_bound:
                jobs = [job for job in source.engine.waiting_jobs() if job._name == task and _may_move(job)]
                _move(jobs, source, target)
                moved += len(jobs)
        self._moved[task] = target
        return moved

    def check(self, overrides: Overrides | None, fn: Any) -> None:
        self._pool_for(overrides, fn).check(overrides, fn)

    def check_overrides(self, overrides: Overrides) -> None:
        name = overrides.placement.get("queue")
        (self._intakes[0] if name is None else self._named(name)).check_overrides(overrides)

    def offer(self, overrides: Overrides | None, fn: Any, args: Args, kwargs: Kwargs) -> TaskFuture[Any] | None:
        return self._pool_for(overrides, fn).offer(overrides, fn, args, kwargs)

    async def submit(
        self, overrides: Overrides | None, fn: Any, args: Args, kwargs: Kwargs, *, always_wait: bool = False
    ) -> TaskFuture[Any]:
        return await self._pool_for(overrides, fn).submit(overrides, fn, args, kwargs, always_wait=always_wait)

    def submit_nowait(self, overrides: Overrides | None, fn: Any, args: Args, kwargs: Kwargs) -> TaskFuture[Any]:
        return self._pool_for(overrides, fn).submit_nowait(overrides, fn, args, kwargs)

    async def submit_many(self, overrides: Overrides | None, fn: Any, items: list[Any]) -> list[TaskFuture[Any]]:
        return await self._pool_for(overrides, fn).submit_many(overrides, fn, items)

    def read_ahead(self, overrides: Overrides | None, fn: Any) -> int:
        return self._pool_for(overrides, fn).read_ahead(overrides, fn)

    def closing(self) -> asyncio.Event:
        return self._intakes[0].closing()

    def claim_running_loop(self) -> None:
        for intake in self._intakes:
            intake.claim_running_loop()

    def bridge(self) -> Bridge:
        if any([intake.restart_if_forked() for intake in self._intakes]):  # noqa: C419 (every pool must restart)
            self._link_pools()
        bound = [intake for intake in self._intakes if intake.lifetime.is_bound]
        if not bound:
            adopt(self)
        return (bound or self._intakes)[0].bridge()

    def submit_from_thread(
        self, overrides: Overrides | None, fn: Any, calls: list[tuple[Args, Kwargs]]
    ) -> list[MakeHandle] | None:
        pool = self._pool_for(overrides, fn)
        return pool.submit_from_thread(overrides, fn, calls) if pool.lifetime.is_bound else None

    async def join(self) -> None:
        # A job in one pool may submit to another that was idle a moment ago.
        while busy := [intake for intake in self._intakes if not intake.lifetime.is_idle()]:
            await busy[0].join()

    async def finish_before_exit(self) -> None:
        for intake in self._intakes:
            await intake.finish_before_exit()

    async def close(self, timeout: float | None) -> CloseReport:
        deadline = float("inf") if timeout is None else monotonic() + timeout
        for intake in self._intakes:
            intake.begin_closing(resume=timeout != 0)
        try:
            while busy := [intake for intake in self._intakes if not intake.lifetime.is_idle()]:
                if not await busy[0].lifetime.finish_jobs(deadline):
                    break
        finally:
            reports = await asyncio.gather(*(intake.close(0) for intake in self._intakes))
        return CloseReport(
            [job for report in reports for job in report.not_started],
            [job for report in reports for job in report.interrupted],
        )


def _may_move(job: Job) -> bool:
    """A job that a parent waits for stays where that parent's slot is."""
    return not (job._attempts or job._pinned or job._depth)


def _move(jobs: list[Job], source: Intake, target: Intake) -> None:
    if not jobs:
        return
    target.lifetime.admit_caller()
    old, new = source.engine, target.engine
    plans = [target.planner.with_overrides(job._plan.overrides).plan(job._fn) for job in jobs]
    places = [(job._phase == READY, job._due) for job in jobs]
    for job in jobs:
        old.outcomes.withdraw(job)
    # Now, while the entries that they left behind still look stale.
    old.backlog.sweep()
    old.delays.sweep()
    old.wake()
    for job, plan, (was_ready, due) in zip(jobs, plans, places, strict=True):
        job._plan, job._due, job._plain = plan, due, False
        new.hold(job)
        if was_ready:
            new.make_ready(job)
        elif due and job._ahead is None:
            new.delays.add(job)
