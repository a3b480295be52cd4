"""Turns claimed rows into jobs of a `TaskQueue`."""

import functools
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from time import monotonic
from typing import Any

from taskmill._core.errors import JobCrashed
from taskmill._core.options import check_options
from taskmill._core.plans import Plan, kind_of
from taskmill._core.retries import RetryPolicy
from taskmill._durable.codec import codec_of, stored_spec
from taskmill._durable.stored_job import StoredJob, TaskPlan, failure
from taskmill._durable.values import from_json
from taskmill._stores.procedures.claiming import Claimed
from taskmill._stores.sql import Row
lazy from taskmill._durable.feeder import Feeder

_MOST_PLANS = 1000


class Launcher:
    def __init__(self, feeder: Feeder) -> None:
        self._feeder = feeder
        self._plans: dict[object, TaskPlan] = {}

    def launch(self, rows: Sequence[Row]) -> None:
        feeder, plans = self._feeder, self._plans
        engine, context, held = feeder.engine, feeder.site.context, feeder.jobs
        now = monotonic()
        for row in rows:
            claim = tuple.__new__(Claimed, row)
            which = claim.task if claim.options is None else (claim.task, claim.options)
            try:
                task_plan = plans.get(which) or self._plan(which, claim)
                args, kwargs = task_plan.codec.decode_call(claim.payload)
            except Exception as error:
                feeder.recorder.add_verdict(failure(claim, "failed", error))
                continue
            job = StoredJob()
            job._claim = claim
            job._feeder = feeder
            job._task_plan = task_plan
            job._plan = task_plan.plan
            job._fn = task_plan.fn
            job._args = args
            job._kwargs = kwargs
            job._context = context
            job._attempts = claim.attempts - 1
            job._submitted = job._started = now
            job._outcome = job._task = job._verdict = None
            job._plain = False
            if claim.urgency:
                job._priority = -claim.urgency
            held[claim.id] = job
            engine.make_ready(job)

    def _plan(self, which: object, claim: Claimed) -> TaskPlan:
        site = self._feeder.site
        fn = site.tasks[claim.task]
        stored = from_json(claim.options or "{}")
        if "refused" in stored:
            raise JobCrashed(f"the job could not be given its task's key and group: {stored['refused']}")
        options = (
            self._feeder.pool._backend.defaults
            | check_options(stored.get("defaults", {}))
            | stored_spec(fn).options
            | check_options(stored.get("chosen", {}))
        )
        plan = Plan(self._feeder.engine, kind_of(fn), claim.task, options)
        plan.retry = None  # a retry goes through the store, so that it survives a restart
        call = fn
        if site.around_thread is not None and plan.kind == "blocking" and not plan.in_process:
            call = functools.partial(_call_within, site.around_thread, fn)
        if len(self._plans) >= _MOST_PLANS:
            self._plans.clear()
        task_plan = self._plans[which] = TaskPlan(call, codec_of(fn), plan, RetryPolicy.from_options(options))
        return task_plan


def _call_within(around: Callable[[], AbstractContextManager[object]], fn: Any, /, *args: Any, **kwargs: Any) -> Any:
    with around():
        return fn(*args, **kwargs)
