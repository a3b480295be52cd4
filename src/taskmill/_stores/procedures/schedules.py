"""Schedules. A schedule's own row says which tick is next, so no tick can come twice."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from taskmill._core.timetable import Timetable
from taskmill._stores.procedures.common import NOW
from taskmill._stores.procedures.submitting import NewJob, insert
from taskmill._stores.sql import Procedure, Row, Sql


class Definition(NamedTuple):
    name: str
    task: str
    timetable: Timetable
    overlap: bool
    payload: str
    declared: bool
    """Whether it comes from `@task`, and so follows the code."""


_SAME_TIMES = """COALESCE(s.cron, '') = COALESCE(excluded.cron, '') AND s.timezone = excluded.timezone
    AND COALESCE(s.every, 0) = COALESCE(excluded.every, 0)"""
_SAVE = Sql(f"""
    INSERT INTO taskmill_schedules AS s (name, task, cron, timezone, every, overlap, declared, payload, next_at)
    VALUES (:name, :task, :cron, :timezone, :every, :overlap, :declared, :payload, :next_at)
    ON CONFLICT (name) DO UPDATE
    SET task = excluded.task, cron = excluded.cron, timezone = excluded.timezone, every = excluded.every,
        overlap = excluded.overlap, declared = excluded.declared, payload = excluded.payload,
        next_at = CASE WHEN {_SAME_TIMES} THEN s.next_at ELSE excluded.next_at END""")
_DROP_UNDECLARED = Sql("DELETE FROM taskmill_schedules WHERE declared = 1 AND task {any tasks}")
_DUE = Sql("""
    SELECT name, task, cron, timezone, every, payload, next_at, {now},
           overlap = 0 AND EXISTS (SELECT 1 FROM taskmill_jobs WHERE id = last_job AND COALESCE(finished_at, 0) = 0)
    FROM taskmill_schedules WHERE paused = 0 AND next_at <= {now} AND task {any tasks}
    {postgres FOR NO KEY UPDATE SKIP LOCKED}""")
_TICKED = Sql("""
    UPDATE taskmill_schedules
    SET next_at = :next_at, last_at = COALESCE(:last_at, last_at), last_job = COALESCE(:job, last_job)
    WHERE name = :name""")
_LIST = Sql("""
    SELECT name, task, cron, timezone, every, overlap, declared, paused, payload, next_at, last_at, last_job
    FROM taskmill_schedules ORDER BY name""")
_TIMES = Sql("""
    SELECT cron, timezone, every, paused, {now} FROM taskmill_schedules WHERE name = :name
    {postgres FOR NO KEY UPDATE}""")
_SET_PAUSED = Sql("UPDATE taskmill_schedules SET paused = :paused, next_at = :next_at WHERE name = :name")
_REMOVE = Sql("DELETE FROM taskmill_schedules WHERE name = :name RETURNING 1")


def save(definitions: Sequence[Definition], unscheduled_tasks: Sequence[str] = ()) -> Procedure[None]:
    """Add or change schedules, and drop those that `@task` no longer declares."""
    now = (yield NOW())[0][0]
    for name, task, times, overlap, payload, declared in sorted(definitions, key=lambda each: each.name):
        yield _SAVE(
            name=name,
            task=task,
            cron=times.cron,
            timezone=times.timezone,
            every=times.every,
            overlap=int(overlap),
            declared=int(declared),
            payload=payload,
            next_at=times.next_after(now),
        )
    if unscheduled_tasks:
        yield _DROP_UNDECLARED(tasks=list(unscheduled_tasks))


def tick(tasks: list[str], new_job: Callable[[str, str], NewJob]) -> Procedure[dict[str, Exception]]:
    """Make one job for each schedule that is due, however many of its ticks were missed.

    Returns the schedules that are left for another worker, because this one lacks their time zone, say.
    """
    unreadable: dict[str, Exception] = {}
    for name, task, cron, timezone, every, payload, due_at, now, busy in (yield _DUE(tasks=tasks)):
        times = Timetable(cron, timezone, every)
        try:
            next_at = times.next_after(now)
        except (KeyError, ValueError) as error:
            unreadable[name] = error
            continue
        job_id = last_at = None
        if not busy:
            job = new_job(task, payload)
            yield from insert([job])
            job_id, last_at = job[0], times.latest_until(due_at, now)
        yield _TICKED(name=name, next_at=next_at, last_at=last_at, job=job_id)
    return unreadable


def set_paused(name: str, paused: bool) -> Procedure[bool]:
    """Ticks that pass during a pause are not made up for. Returns whether the schedule exists."""
    found = yield _TIMES(name=name)
    for cron, timezone, every, was_paused, now in found:
        if was_paused != paused:
            yield _SET_PAUSED(name=name, paused=int(paused), next_at=Timetable(cron, timezone, every).next_after(now))
    return bool(found)


def remove(name: str) -> Procedure[bool]:
    return bool((yield _REMOVE(name=name)))


def listing() -> Procedure[Sequence[Row]]:
    return (yield _LIST())
