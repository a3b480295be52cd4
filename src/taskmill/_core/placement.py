"""Puts a new job where its key, priority, delay and group say."""

import time
from typing import Any

from taskmill._core.future import TaskFuture
from taskmill._core.job import HELD, Job
from taskmill._core.keys import KeyedJob, task_identity
from taskmill._core.options import Options, label_for
from taskmill._core.room import Room


def place(job: Job, placement: Options, room: Room | None) -> TaskFuture[Any] | None:
    """Returns the submitter's handle, or `None` if there is no room. Without a `room` there is no limit."""
    engine = job._plan.engine
    ahead = None
    if type(job) is KeyedJob:
        job._key = key = label_for("key", placement["key"], job._args, job._kwargs)
        job._identity = identity = None if key is None else (task_identity(job._plan.name, job._fn), key)
        ahead = engine.keys.get(identity)
        if ahead is not None and (shared := ahead._job_to_share(placement.get("rerun", False))) is not None:
            if job._plan.kind == "coroutine":
                job._fn.close()
            engine.wake()
            return shared._share()
        job._ahead = ahead
        job._sharers = job._successor = None
        job._plain = False
    held = ahead is not None
    job._priority = placement.get("priority", 0)
    job._cost = placement.get("cost", 1.0)
    job._due = 0.0
    job._group = job._group_name = None
    if "queue" in placement:
        job._pinned = placement["queue"] is not None
    if "delay" in placement and (delay := placement["delay"]) is not None:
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
    if (
        room is not None
        and engine.ready + len(engine.held) >= room.max_waiting
        and room.holds_caller_back(needs_only_a_slot=not held)
    ):
        return None
    if type(job) is KeyedJob:
        if ahead is not None:
            ahead._successor = job
        elif identity is not None:
            engine.keys[identity] = job
    if not held:
        engine.make_ready(job)
    else:
        # `Engine.hold`, inlined for speed.
        job._phase = HELD
        engine.held[job] = None
        if ahead is None:
            engine.enter_line(job)
        if not engine.pump_is_due:
            engine.wake()
    if engine.subscribers:
        engine.subscribers.emit("submitted", job)
    return job
