"""Drives two pools through random mixes of every feature, checking the promises after each step."""

import asyncio
import threading
from collections import Counter

import pytest
from hypothesis import HealthCheck, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from hypothesis.stateful import run_state_machine_as_test as run_machine

from taskmill import JobDeadlock, QueueClosed, QueueFull, Router, Status, TaskQueue, current_job
from taskmill._core.backlog import ORDERS
from tests.conftest import LOOPS
from tests.core.helpers import PATIENCE, turns, until

MOST_SLOTS = 3
GROUP_LIMITS = {"narrow": 1, "wide": 2}
FINAL = [status for status in Status if status.is_final]

job_options = st.fixed_dictionaries(
    {},
    optional={
        "key": st.sampled_from("ab"),
        "rerun": st.booleans(),
        "group": st.sampled_from(list(GROUP_LIMITS)),
        "priority": st.integers(-1, 1),
        "cost": st.integers(0, 3),
        "delay": st.just(0.001),
        "timeout": st.just(0.002),
        "retries": st.integers(1, 2),
        "before": st.just(int),
    },
)
behaviours = st.sampled_from(["return", "raise", "hold", "hold", "unwind", "thread", "held_thread", "parent"])
some_handle = st.integers(0, 30)


class Machine(RuleBasedStateMachine):
    def __init__(self, new_loop):
        super().__init__()
        self.runner = asyncio.Runner(loop_factory=new_loop)
        self.router = None
        self.submissions = 0  # unlike the handles, this does not depend on timing, so preconditions may read it
        self.handles = []
        self.settled = {}
        self.events = []
        self.inside = Counter()
        self.violations = []
        self.lock = threading.Lock()
        self.released = False
        self.closed = False

    def on_loop(self, action):
        async def step():
            result = action()
            if asyncio.iscoroutine(result):
                async with asyncio.timeout(PATIENCE):
                    await result

        self.runner.run(step())

    def count(self, limits, change):
        with self.lock:
            for name, limit in limits.items():
                self.inside[name] += change
                if self.inside[name] > limit:
                    self.violations.append(name)

    async def work(self, behaviour, limits, child_options=None):
        if behaviour != "parent":
            limits = {**limits, current_job().queue_name: MOST_SLOTS}
        self.count(limits, 1)
        try:
            if behaviour == "raise":
                raise KeyError
            if behaviour == "parent":
                children = [
                    self.add(kind, child_options, queue=current_job().queue_name) for kind in ("hold", "thread")
                ]
                await asyncio.gather(*children, return_exceptions=True)
            while behaviour in ("hold", "unwind") and not self.released:
                await asyncio.sleep(0)
        finally:
            try:
                await turns(3 if behaviour == "unwind" else 0)
            finally:
                self.count(limits, -1)

    def blocking_work(self, behaviour, limits):
        self.count(limits, 1)
        while behaviour == "held_thread" and not self.released and not current_job().stop_requested:
            threading.Event().wait(0.0005)
        self.count(limits, -1)

    def add(self, behaviour, options, *extra, **more_options):
        fn = self.blocking_work if "thread" in behaviour else self.work
        limits = {(fn.__name__, options["key"]): 1} if "key" in options else {}
        if "group" in options:
            limits[options["group"]] = more_options["group_limit"] = GROUP_LIMITS[options["group"]]
        if "queue" in more_options and "key" in options:
            # Slots are lent within a pool, so a child shares no job that may be in another.
            limits.pop((fn.__name__, options["key"]))
            more_options["key"] = more_options["queue"] + options["key"]
        handle = self.router.options(**{**options, **more_options}).submit_nowait(fn, behaviour, limits, *extra)
        self.handles.append(handle)
        return handle

    @initialize(
        order=st.sampled_from(ORDERS), slots=st.integers(1, MOST_SLOTS), rate=st.sampled_from([None, (3, 0.002)])
    )
    def build(self, order, slots, rate):
        self.pools = [TaskQueue(slots, order=order, backoff=0.001, max_waiting=12), TaskQueue(1, rate=rate, backoff=0)]
        self.router = Router(dict(zip("xy", self.pools, strict=True)), default="x")

    @rule(observed=st.booleans())
    def subscribe(self, observed):
        if observed and not self.submissions and not self.pools[0]._backend.engine.subscribers:
            self.router.subscribe(lambda event: self.events.append((event.job.id, event.kind)))

    @rule(jobs=st.lists(st.tuples(behaviours, job_options, job_options), min_size=1, max_size=4))
    def submit(self, jobs):
        def submit_all():
            for behaviour, options, child_options in jobs:
                try:
                    self.add(behaviour, options, *[child_options] * (behaviour == "parent"))
                except QueueFull:
                    assert self.pools[0].stats().waiting >= 12
                except QueueClosed:
                    assert self.closed
                else:
                    assert not self.closed

        self.submissions += len(jobs)
        self.on_loop(submit_all)

    @precondition(lambda self: self.submissions)
    @rule(index=some_handle, how=st.sampled_from(["cancel", "abort"]))
    def stop(self, index, how):
        handle = self.handles[index % len(self.handles)]
        self.on_loop(getattr(handle, how))
        assert handle.done()

    @rule(seconds=st.sampled_from([0, 0.003]), released=st.booleans())
    def let_time_pass(self, seconds, released):
        self.released = released
        self.on_loop(lambda: asyncio.sleep(seconds))

    @rule(slots=st.integers(1, MOST_SLOTS))
    def resize(self, slots):
        self.on_loop(lambda: self.pools[0].resize(slots))

    @rule(call=st.sampled_from(["pause", "resume", "resume", "clear"]))
    def control(self, call):
        self.on_loop(getattr(self.router, call))

    @precondition(lambda self: not self.closed)
    @rule(pool=st.sampled_from("xy"), blocking=st.booleans())
    def route(self, pool, blocking):
        self.on_loop(lambda: self.router.route(self.blocking_work if blocking else self.work, pool))

    @precondition(lambda self: self.submissions > 10)
    @rule(timeout=st.sampled_from([0, 0.002]))
    def close(self, timeout):
        self.closed = True
        self.on_loop(lambda: self.router.close(timeout))
        assert all(handle.done() for handle in self.handles)

    @invariant()
    def limits_hold_and_outcomes_are_final(self):
        assert not self.violations
        for handle in self.handles:
            assert handle.done() == handle.status.is_final
            if handle.done():
                assert self.settled.setdefault(handle, handle.status) is handle.status

    async def drain(self):
        self.released = True
        self.router.resume()
        await self.router.join()
        engine = self.pools[0]._backend.engine
        await until(lambda: not any(pool.stats().threads.abandoned for pool in self.pools))
        assert not engine.keys
        assert not engine.groups

    def teardown(self):
        with self.runner:
            if self.router is None:
                return
            try:
                self.on_loop(self.drain)
            finally:
                self.on_loop(lambda: self.router.close(0))
                errors = {type(h.exception()) for h in self.handles if h.status is Status.FAILED}
                for handle in self.handles:
                    if not handle.cancelled():
                        handle.exception()
        self.limits_hold_and_outcomes_are_final()
        assert errors <= {KeyError, JobDeadlock, QueueClosed}
        jobs = {handle.id for handle in self.handles}
        assert sum(getattr(pool.stats(), status) for pool in self.pools for status in FINAL) == len(jobs)
        if self.events:
            assert Counter(job for job, kind in self.events if kind in FINAL) == Counter(jobs)
        for engine in (pool._backend.engine for pool in self.pools):
            assert (engine.ready, engine.delays.count, engine.loans.lenders, engine.loans.borrowers) == (
                0,
                0,
                {},
                set(),
            )


@pytest.mark.parametrize("loop", LOOPS)
def test_the_promises_hold_under_any_mix_of_features(loop):
    quick = settings(
        max_examples=100, stateful_step_count=25, deadline=None, database=None, suppress_health_check=list(HealthCheck)
    )
    run_machine(seed(len(loop))(lambda: Machine(LOOPS[loop])), settings=quick)
