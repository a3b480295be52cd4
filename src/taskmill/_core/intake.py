"""The in-memory backend: turns submissions into jobs."""

import asyncio
import functools
import os
from collections.abc import Callable
from contextvars import copy_context
from time import monotonic
from typing import Any, Final, Literal, get_args

from taskmill._core.backend import Args, Backend, Kwargs, MakeHandle
from taskmill._core.closing import Lifetime
from taskmill._core.engine import Engine
from taskmill._core.future import TaskFuture
from taskmill._core.info import CloseReport
from taskmill._core.job import READY, Job, PlacedJob
from taskmill._core.keys import KeyedJob
from taskmill._core.options import Options, Overrides
from taskmill._core.placement import place
from taskmill._core.plans import Plan, Planner
from taskmill._core.room import Room
lazy from taskmill._core.bridge import Bridge, adopt, bridge_to, keep_inherited, process_lock

WhenFull = Literal["wait", "reject", "caller_runs"]
WHEN_FULL: tuple[WhenFull, ...] = get_args(WhenFull)

# How insistent an offer is.
_POLITE: Final = 0
"""Declined if the queue is full, or if the submitter should let the loop have a turn first."""
_NOW: Final = 1
"""Declined only if the queue is full."""
_FORCED: Final = 2

_STORED_ONLY = frozenset({"connection", "depends_on", "unique_for"})


class Intake(Backend):
    def __init__(
        self, new_engine: Callable[[], Engine], defaults: Options, max_waiting: int, when_full: WhenFull
    ) -> None:
        self._new_engine = new_engine
        self.defaults = defaults
        self.max_waiting = max_waiting
        self._when_full = when_full
        self._begin(new_engine())

    def _begin(self, engine: Engine) -> None:
        self.engine = engine
        self.planner = Planner(engine, self.defaults, {})
        self._open_loop: asyncio.AbstractEventLoop | None = None
        self._bridge: Bridge | None = None
        lifetime = Lifetime(engine, self._refuse_outsiders)
        self._room = Room(engine, lifetime, self.max_waiting)
        self.lifetime = lifetime  # last, since this tells other threads that a restart is complete

    def offer(
        self, overrides: Overrides | None, fn: Any, args: Args, kwargs: Kwargs, mode: int = _POLITE
    ) -> TaskFuture[Any] | None:
        planner = self.planner if overrides is None or not overrides.run else self._planner_for(overrides)
        plan = planner.last_plan if fn is planner.last_fn else planner.plan_and_remember(fn)
        placement = plan.placement
        if overrides is not None and overrides.placement:
            placement = {**placement, **overrides.placement} if placement else overrides.placement
        job = Job() if not placement else PlacedJob() if placement.get("key") is None else KeyedJob()
        if job._loop is not self._open_loop:
            self._open()
        engine = self.engine
        job._submitted = now = monotonic()
        if engine.pump_is_due and (now > engine.turn_ends or engine.ready >= engine.wave) and mode == _POLITE:
            return None
        job._plan = plan
        job._fn = fn
        job._args = args
        job._kwargs = kwargs or None
        job._context = copy_context()
        job._attempts = 0
        job._outcome = job._task = None
        job._plain = plan.plain
        if not plan.plain and plan.kind == "coroutine" and (args or kwargs):
            raise TypeError("a coroutine object has its arguments already; submit it alone")
        if placement:
            return place(job, placement, None if mode == _FORCED else self._room)
        if (
            engine.ready + len(engine.held) >= self.max_waiting
            and mode != _FORCED
            and self._room.holds_caller_back(needs_only_a_slot=True)
        ):
            return None
        # `Engine.make_ready` for a job without placement, inlined for speed.
        job._phase = READY
        engine.ready += 1
        engine.backlog.push(job)
        if not engine.pump_is_due:
            engine.wake()
        if engine.subscribers:
            engine.subscribers.emit("submitted", job)
        return job

    async def submit(
        self, overrides: Overrides | None, fn: Any, args: Args, kwargs: Kwargs, *, always_wait: bool = False
    ) -> TaskFuture[Any]:
        engine = self.engine
        if engine.pump_is_due and (monotonic() > engine.turn_ends or engine.ready >= engine.wave):
            await asyncio.sleep(0)
        has_waited = False
        while (future := self.offer(overrides, fn, args, kwargs, _NOW)) is None:
            if self._when_full == "reject" and not always_wait:
                raise self._room.full_error()
            if self._when_full == "caller_runs" and not always_wait and self._caller_may_run(overrides, fn):
                return await self._run_as_caller(overrides, fn, args, kwargs)
            await self._room.wait(first_in_line=has_waited)
            has_waited = True
        return future

    def submit_nowait(self, overrides: Overrides | None, fn: Any, args: Args, kwargs: Kwargs) -> TaskFuture[Any]:
        if asyncio._get_running_loop() is None:
            raise RuntimeError("submit_nowait needs a running event loop; from plain code, use queue.blocking()")
        future = self.offer(overrides, fn, args, kwargs, _NOW)
        if future is None:
            raise self._room.full_error()
        return future

    async def submit_many(self, overrides: Overrides | None, fn: Any, items: list[Any]) -> list[TaskFuture[Any]]:
        self._open()
        offer: Callable[..., TaskFuture[Any] | None] = self.offer
        if self._when_full == "reject" and self.lifetime.calling_job() is None:
            # All or none, since a caller that gets an error gets no handles.
            if len(items) > self._room.free():
                raise self._room.full_error()
            offer = functools.partial(self.offer, mode=_FORCED)
        futures = []
        for item in items:
            future = offer(overrides, fn, (item,), None)
            futures.append(await self.submit(overrides, fn, (item,), None) if future is None else future)
        return futures

    def check(self, overrides: Overrides | None, fn: Any) -> None:
        if self.plan_for(overrides, fn).kind == "coroutine":
            fn.close()
            raise TypeError("one job per item needs a function to call, not a coroutine object")

    def check_overrides(self, overrides: Overrides) -> None:
        if not _STORED_ONLY.isdisjoint(overrides.placement):
            for name in sorted(_STORED_ONLY):
                if overrides.placement.get(name) is not None:
                    raise TypeError(f"{name} is an option of stored jobs; it needs a DurableQueue")

    def plan_for(self, overrides: Overrides | None, fn: Any) -> Plan:
        return (self.planner if overrides is None or not overrides.run else self._planner_for(overrides)).plan(fn)

    def _planner_for(self, overrides: Overrides) -> Planner:
        planner: Planner | None = overrides.cache.get(self.planner)
        if planner is None:
            planner = overrides.cache[self.planner] = self.planner.with_overrides(overrides.run)
        return planner

    def read_ahead(self, overrides: Overrides | None, fn: Any) -> int:
        return max(4 * self.engine.concurrency, 16)

    def _caller_may_run(self, overrides: Overrides | None, fn: Any) -> bool:
        placement = _placement_of(self.plan_for(overrides, fn), overrides)
        engine = self.engine
        return not (engine.paused or engine.rate or placement.get("delay") or placement.get("group"))

    async def _run_as_caller(self, overrides: Overrides | None, fn: Any, args: Args, kwargs: Kwargs) -> TaskFuture[Any]:
        engine = self.engine
        job = self.offer(overrides, fn, args, kwargs, _FORCED)
        assert isinstance(job, Job), "a submission that shares a job never finds the queue full"
        if job._phase == READY:
            engine.loans.run_uncounted(job)
            engine.start(job, monotonic(), in_pump=False)
            engine.backlog.note_stale(engine.ready)
        try:
            await job.wait()
        except asyncio.CancelledError:
            job.cancel()
            await asyncio.sleep(0)
            raise
        return job

    def _open(self) -> None:
        """Raise unless the caller may submit: on the queue's loop, and either before `close` or from a job."""
        self.lifetime.admit_caller()
        if not self.lifetime.closing.is_set():
            self._open_loop = self.engine.loop

    def _refuse_outsiders(self) -> None:
        self._open_loop = None
        self.planner.last_fn = self.planner
        self._room.wake_blocked()

    def closing(self) -> asyncio.Event:
        return self.lifetime.closing

    def claim_running_loop(self) -> None:
        if not self.lifetime.is_bound:
            self.lifetime.bind()

    def restart_if_forked(self) -> bool:
        """A forked child has none of the parent's threads or loop, so it gets an empty queue of its own."""
        if not self._is_inherited():
            return False
        with process_lock():
            if self._is_inherited():  # unless another thread was first
                old, new = self.engine, self._new_engine()
                keep_inherited(old)
                new.name, new.front, new.subscribers = old.name, old.front, old.subscribers
                new.concurrency = new.slots = old.concurrency
                self._begin(new)
        return True

    def _is_inherited(self) -> bool:
        lifetime = self.lifetime
        return lifetime.is_bound and lifetime.pid != os.getpid()

    def bridge(self) -> Bridge:
        self.restart_if_forked()
        if self._bridge is None:
            if not self.lifetime.is_bound:
                adopt(self)
            self._bridge = bridge_to(self.engine.loop)
        return self._bridge

    def submit_from_thread(
        self, overrides: Overrides | None, fn: Any, calls: list[tuple[Args, Kwargs]]
    ) -> list[MakeHandle] | None:
        plan = self.plan_for(overrides, fn)
        engine = self.engine
        promised = engine.ready + len(engine.held) + (self._bridge or self.bridge()).backlog + len(calls)
        if self._open_loop is None or promised > self.max_waiting or not plan.plain:
            return None
        if (placement := _placement_of(plan, overrides)) and any(map(callable, placement.values())):
            return None  # a key or group function may raise, and the caller must hear of it
        offer: Callable[..., Any] = self.offer
        return [functools.partial(offer, overrides, fn, args, kwargs, _FORCED) for args, kwargs in calls]

    async def join(self) -> None:
        await self.lifetime.join()
        while self._take_jobs_from_threads() and not self.lifetime.is_idle():
            await self.lifetime.join()

    async def finish_before_exit(self) -> None:
        await self.lifetime.finish_before_exit()

    def _take_jobs_from_threads(self) -> bool:
        """Catch up with what threads were told is accepted. Returns whether there was anything."""
        bridge = self._bridge
        if bridge is None or not bridge.backlog or not bridge.is_here():
            return False
        bridge.drain()
        return True

    def begin_closing(self, *, resume: bool) -> None:
        self._take_jobs_from_threads()
        self.lifetime.begin_closing(resume=resume)

    async def close(self, timeout: float | None) -> CloseReport:
        self.begin_closing(resume=timeout != 0)
        return await self.lifetime.close(float("inf") if timeout is None else monotonic() + timeout)


def _placement_of(plan: Plan, overrides: Overrides | None) -> Options:
    return plan.placement if overrides is None else {**plan.placement, **overrides.placement}
