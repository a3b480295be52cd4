"""The work that every worker does for the whole store, which is why there is no leader or scheduler."""

import asyncio
import math
import random
from functools import partial
from time import monotonic

from taskmill._durable import retention
from taskmill._durable.codec import codec_of, stored_spec
from taskmill._durable.recipes import routed_job, scheduled_job
from taskmill._durable.site import Site
from taskmill._durable.wakeup import Wakeup
from taskmill._stores.errors import StoreError, StoreUnavailable
from taskmill._stores.procedures import placing, pruning, schedules

_FOLD_SECONDS = 5.0
_STALL_CHECK_SECONDS = 2.0
_LONGEST_BETWEEN_PRUNES = 60.0
_IDLE_SPACING = 0.005


async def declare_schedules(site: Site) -> None:
    specs = {name: stored_spec(fn) for name, fn in site.tasks.items()}
    definitions = [
        schedules.Definition(
            name, name, spec.timetable, spec.overlap, codec_of(site.tasks[name]).encode_call((), None, 100), True
        )
        for name, spec in specs.items()
        if spec.timetable is not None
    ]
    unscheduled = [name for name, spec in specs.items() if spec.timetable is None]
    await site.session.write(partial(schedules.save, definitions, unscheduled))
    # Now, or a worker that only drains could stop before it has made the jobs of missed ticks.
    await site.session.write(partial(schedules.tick, list(site.tasks), scheduled_job))


async def move_jobs_along(site: Site) -> None:
    """Act on signals, delays, jobs that were submitted by name, and schedules."""
    store, wakeup = site.session.store, Wakeup()
    store.listen("chores", wakeup.set)
    try:
        while True:
            try:
                pause = await _do_what_is_due(site)
            except Exception as error:
                site.complain(error)
                await asyncio.sleep(0.1)
                continue
            if pause > 0:
                await asyncio.sleep(min(pause, _IDLE_SPACING) if store.hints_every_commit else 0)
                await wakeup.wait(min(pause, store.poll_interval))
    finally:
        store.stop_listening(wakeup.set)


async def _do_what_is_due(site: Site) -> float:
    """Returns the seconds until more is known to be due."""
    store, tasks = site.session.store, list(site.tasks)
    agenda = await store.read(placing.agenda(tasks))
    next_due, next_tick = (math.inf if seconds is None else seconds for seconds in (agenda.next_due, agenda.next_tick))
    if not (agenda.has_signals or agenda.has_unrouted or min(next_due, next_tick) <= 0):
        return min(next_due, next_tick)
    moved = ended = False
    unreadable = await store.write(schedules.tick(tasks, scheduled_job)) if next_tick <= 0 else {}
    for name, error in unreadable.items():
        site.complain(StoreError(f"this worker cannot work out the ticks of schedule {name!r}: {error}"))
    if agenda.has_unrouted or next_tick <= 0:
        await _route_named_jobs(site)
    if agenda.has_signals or next_due <= 0:
        moved, ended = await store.write(placing.place_jobs(delays=next_due <= 0))
    if moved:
        store.hint("work")
    if ended:
        store.hint("done")
    if moved or ended or agenda.has_unrouted:
        return 0
    await asyncio.sleep(_IDLE_SPACING)  # what is due may be locked by someone else
    return store.poll_interval if unreadable and not agenda.has_signals else 0


async def _route_named_jobs(site: Site) -> None:
    store, tasks = site.session.store, site.tasks
    try:
        await store.write(placing.route_named_jobs(list(tasks), lambda job: routed_job(job, tasks[job.task])))
    except StoreUnavailable as error:  # a key may be in a user's open transaction, and the other chores must go on
        site.complain(error)
    else:
        store.hint("work")


async def keep_store_small(site: Site, keep_for: float) -> None:
    next_prune = 0.0
    while True:
        try:
            await site.session.store.write(pruning.fold_counts())
            if keep_for < math.inf and monotonic() >= next_prune:
                await retention.prune(site.session, keep_for)
                next_prune = monotonic() + min(keep_for / 2, _LONGEST_BETWEEN_PRUNES)
        except Exception as error:
            site.complain(error)
        await asyncio.sleep(min(_FOLD_SECONDS, max(keep_for / 2, 0.1)) * (0.75 + random.random() / 2))


async def free_stalled_locks(site: Site) -> None:
    while True:
        await asyncio.sleep(_STALL_CHECK_SECONDS)
        try:
            await site.session.store.end_stalled_sessions()
        except Exception as error:
            site.complain(error)
