"""Turns submissions into jobs, and holds submitters back while the queue is full."""

from __future__ import annotations

import asyncio
import functools
import os
import time
from collections import deque
from collections.abc import Hashable
from contextvars import copy_context
from time import monotonic
from typing import TYPE_CHECKING, Any, Final, Literal, get_args

from taskmill._core.backend import Args, Backend, Kwargs, MakeHandle
from taskmill._core.closing import Lifetime
from taskmill._core.engine import Engine
from taskmill._core.errors import QueueFull
from taskmill._core.future import TaskFuture
from taskmill._core.info import CloseReport
from taskmill._core.job import READY, Job
from taskmill._core.keys import KeyedJob, KeyLine, SharedHandle, task_identity
from taskmill._core.options import Options, Overrides, label_for
from taskmill._core.plans import Plan, Planner

if TYPE_CHECKING:
    from collections.abc import Callable

    from taskmill._core.bridge import Bridge

WhenFull = Literal["wait", "reject", "caller_runs"]
WHEN_FULL: tuple[WhenFull, ...] = get_args(WhenFull)

# How insistent an offer is.
_POLITE: Final = 0
"""Declined if the queue is full, or if the submitter has kept the loop for too long."""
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
        self._begin()

    def _begin(self) -> None:
        self.engine = self._new_engine()
        self.lifetime = Lifetime(self.engine, self._refuse_outsiders)
        self.planner = Planner(self.engine, self.defaults, {})
        self.keys: dict[Hashable, KeyLine] = {}
        self._open_loop: asyncio.AbstractEventLoop | None = None
        self._blocked: deque[asyncio.Future[None]] = deque()
        self._bridge: Bridge | None = None
        self._pid = os.getpid()
        self.engine.after_pump.append(self._wake_blocked)

    def offer(
        self, overrides: Overrides | None, fn: Any, args: Args, kwargs: Kwargs, mode: int = _POLITE
    ) -> TaskFuture[Any] | None:
        planner = self.planner if overrides is None or not overrides.run else self._planner_for(overrides)
        plan = planner.last_plan if fn is planner.last_fn else planner.plan_and_remember(fn)
        placement = plan.placement
        if overrides is not None and overrides.placement:
            placement = {**placement, **overrides.placement} if placement else overrides.placement
        job = KeyedJob() if placement and placement.get("key") is not None else Job()
        if job._loop is not self._open_loop:
            self._open()
        engine = self.engine
        job._submitted = now = monotonic()
        if engine.pump_is_due and now > engine.turn_ends and mode == _POLITE:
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
            return self._place(job, placement, mode)
        if engine.ready + len(engine.held) >= self.max_waiting and self._must_wait(mode, needs_only_a_slot=True):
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

    def _place(self, job: Job, placement: Options, mode: int) -> TaskFuture[Any] | None:
        engine = self.engine
        key = line = None
        if type(job) is KeyedJob:
            key = label_for("key", placement["key"], job._args, job._kwargs)
            identity = task_identity(job._plan.name, job._fn), key
            line = self.keys.get(identity)
            if line is not None and (shared := line.job_to_share(placement.get("rerun", False))) is not None:
                assert isinstance(shared, KeyedJob)
                if job._plan.kind == "coroutine":
                    job._fn.close()
                engine.wake()
                return shared._share()
        if "priority" in placement:
            job._priority = placement["priority"]
        if "cost" in placement:
            job._cost = placement["cost"]
        if "queue" in placement:
            job._pinned = placement["queue"] is not None
        held = line is not None
        if (delay := placement.get("delay")) is not None:
            seconds = delay if isinstance(delay, float) else delay.timestamp() - time.time()
            if seconds > 0:
                job._due = job._submitted + seconds
                held = True
        if "group" in placement:
            job._group_name = label_for("group", placement["group"], job._args, job._kwargs)
            if job._group_name is not None:
                job._group_limit = placement.get("group_limit", 1)
                job._plain = False
                held = True
        if engine.ready + len(engine.held) >= self.max_waiting and self._must_wait(mode, not held):
            return None
        handle: TaskFuture[Any] = job
        if type(job) is KeyedJob:
            job._plain = False
            job._handles = {}
            handle = job._share()
            if line is not None:
                line.successor = job
            elif key is not None:
                line = self.keys[identity] = KeyLine(self.keys, identity, key, job)
            job._key = line
        if not held:
            engine.make_ready(job)
        else:
            engine.hold(job)
            if line is None or line.current is job:
                engine.enter_line(job)
            if not engine.pump_is_due:
                engine.wake()
        if engine.subscribers:
            engine.subscribers.emit("submitted", job)
        return handle

    async def submit(
        self, overrides: Overrides | None, fn: Any, args: Args, kwargs: Kwargs, *, always_wait: bool = False
    ) -> TaskFuture[Any]:
        if self.engine.pump_is_due and monotonic() > self.engine.turn_ends:
            await asyncio.sleep(0)
        has_waited = False
        while (future := self.offer(overrides, fn, args, kwargs, _NOW)) is None:
            if self._when_full == "reject" and not always_wait:
                raise self._full_error()
            if self._when_full == "caller_runs" and not always_wait and self._caller_may_run(overrides, fn):
                return await self._run_as_caller(overrides, fn, args, kwargs)
            await self._wait_for_room(first_in_line=has_waited)
            has_waited = True
        return future

    def submit_nowait(self, overrides: Overrides | None, fn: Any, args: Args, kwargs: Kwargs) -> TaskFuture[Any]:
        if asyncio._get_running_loop() is None:
            raise RuntimeError("submit_nowait needs a running event loop; from plain code, use queue.blocking()")
        future = self.offer(overrides, fn, args, kwargs, _NOW)
        if future is None:
            raise self._full_error()
        return future

    async def submit_many(self, overrides: Overrides | None, fn: Any, items: list[Any]) -> list[TaskFuture[Any]]:
        self._open()
        offer: Callable[..., TaskFuture[Any] | None] = self.offer
        if self._when_full == "reject" and self.lifetime.calling_job() is None:
            # All or none, since a caller that gets an error gets no handles.
            if len(items) > self.free_capacity():
                raise self._full_error()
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

    def free_capacity(self, *, needs_only_a_slot: bool = True) -> int:
        """Room in the backlog. A job that is about to take a free slot does not count as waiting."""
        engine = self.engine
        free_slots = max(0, engine.slots - len(engine.running))
        if engine.rate is not None and engine.keeper is not None:
            free_slots = min(free_slots, engine.rate.available(monotonic()))
        if not needs_only_a_slot and self.max_waiting:
            free_slots = min(free_slots, engine.ready)
        return max(0, self.max_waiting + free_slots - engine.ready - len(engine.held))

    def _must_wait(self, mode: int, needs_only_a_slot: bool) -> bool:
        if mode == _FORCED or self.free_capacity(needs_only_a_slot=needs_only_a_slot):
            return False
        return self.lifetime.calling_job() is None  # holding a job back could deadlock its own queue

    def _full_error(self) -> QueueFull:
        return QueueFull(f"queue {self.engine.name!r} is full: max_waiting is {self.max_waiting}")

    async def _wait_for_room(self, *, first_in_line: bool) -> None:
        room = self.engine.loop.create_future()
        self._blocked.insert(0 if first_in_line else len(self._blocked), room)
        try:
            await room
        except asyncio.CancelledError:
            self.engine.wake()  # the room may be someone else's now
            raise

    def _wake_blocked(self) -> None:
        blocked = self._blocked
        if blocked:
            room = len(blocked) if self.lifetime.closing.is_set() else self.free_capacity()
            while blocked and (room or blocked[0].done()):
                if not (waiter := blocked.popleft()).done():
                    waiter.set_result(None)
                    room -= 1

    def _caller_may_run(self, overrides: Overrides | None, fn: Any) -> bool:
        placement = {**self.plan_for(overrides, fn).placement, **(overrides.placement if overrides else {})}
        engine = self.engine
        return not (engine.paused or engine.rate or placement.get("delay") or placement.get("group"))

    async def _run_as_caller(self, overrides: Overrides | None, fn: Any, args: Args, kwargs: Kwargs) -> TaskFuture[Any]:
        engine = self.engine
        future = self.offer(overrides, fn, args, kwargs, _FORCED)
        job = future._job if isinstance(future, SharedHandle) else future
        assert future is not None
        assert isinstance(job, Job)
        if job._phase == READY:
            engine.loans.run_uncounted(job)
            engine.start(job, monotonic(), eager=False)
            engine.backlog.note_stale(engine.ready)
            engine.wake()
        try:
            await future.wait()
        except asyncio.CancelledError:
            future.cancel()
            await asyncio.sleep(0)
            raise
        return future

    def _open(self) -> None:
        """Raise unless the caller may submit: on the queue's loop, and either before `close` or from a job."""
        self.lifetime.admit_caller()
        if not self.lifetime.closing.is_set():
            self._open_loop = self.engine.loop

    def _refuse_outsiders(self) -> None:
        self._open_loop = None
        self.planner.last_fn = self.planner
        self._wake_blocked()

    def closing(self) -> asyncio.Event:
        return self.lifetime.closing

    def claim_running_loop(self) -> None:
        if not self.lifetime.is_bound:
            self.lifetime.bind()

    def restart_if_forked(self) -> bool:
        """A forked child has none of the parent's threads or loop, so it gets an empty queue of its own."""
        if self._pid == os.getpid():
            return False
        old = self.engine
        self._begin()
        new = self.engine
        new.name, new.front, new.subscribers = old.name, old.front, old.subscribers
        new.concurrency = new.slots = old.concurrency
        return True

    def bridge(self) -> Bridge:
        self.restart_if_forked()
        if self._bridge is None:
            from taskmill._core.bridge import adopt, bridge_to

            if not self.lifetime.is_bound:
                adopt(self)
            self._bridge = bridge_to(self.engine.loop)
        return self._bridge

    def submit_from_thread(
        self, overrides: Overrides | None, fn: Any, calls: list[tuple[Args, Kwargs]]
    ) -> list[MakeHandle] | None:
        plan = self.plan_for(overrides, fn)
        engine = self.engine
        promised = engine.ready + len(engine.held) + self.bridge().backlog + len(calls)
        if self._open_loop is None or promised > self.max_waiting or not plan.plain:
            return None
        if any(map(callable, (*plan.placement.values(), *(overrides.placement.values() if overrides else ())))):
            return None  # a key or group function may raise, and the caller must hear of it
        offer: Callable[..., Any] = self.offer
        return [functools.partial(offer, overrides, fn, args, kwargs, _FORCED) for args, kwargs in calls]

    async def join(self) -> None:
        await self.lifetime.join()

    def begin_closing(self, *, resume: bool) -> None:
        if self._bridge is not None and asyncio.get_running_loop() is self._bridge.loop:
            self._bridge.drain()  # what threads were told is accepted
        self.lifetime.begin_closing(resume=resume)

    async def close(self, timeout: float | None) -> CloseReport:
        self.begin_closing(resume=timeout != 0)
        return await self.lifetime.close(float("inf") if timeout is None else monotonic() + timeout)
