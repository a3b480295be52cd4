"""A worker's lease, and taking jobs back from workers that have lost theirs.

The lease is on the worker's row, not its jobs', so renewing it never meets a user's transaction.
"""

from collections.abc import Sequence
from typing import NamedTuple

from taskmill._stores.procedures.claiming import Settings
from taskmill._stores.procedures.finishing import Verdict, Written, write_verdicts
from taskmill._stores.sql import Procedure, Row, Sql

# A claim that was under way when its worker ended may still commit, so the row stays for a while.
_KEEP_ENDED_SECONDS = 60


class News(NamedTuple):
    """What a renewal learns."""

    aborts: list[str]
    resizes: dict[str, int]
    settings: dict[str, Settings]
    routes: dict[str, str]
    lapsed: list[tuple[str, float]]
    """Other workers whose lease has run out, with the time of their last renewal."""
    needs_recovery: bool


_REGISTER = Sql("""
    INSERT INTO taskmill_workers (id, host, pid, tasks, slots, lease, started_at, seen_at)
    VALUES (:id, :host, :pid, :tasks, :slots, :lease, {now}, {now}) ON CONFLICT DO NOTHING""")
_RENEW = Sql(
    "UPDATE taskmill_workers SET seen_at = {now}, slots = :slots WHERE id = :id AND ended_at IS NULL RETURNING 1"
)
_HAS_JOBS = "(SELECT 1 FROM taskmill_jobs WHERE owner = taskmill_workers.id LIMIT 1) IS NOT NULL"
_NO_SETTINGS = "0, '', 0, 0, CAST(0 AS float8)"
_NEWS = Sql(f"""
    SELECT 'queue', name, paused, ordering, running_limit, rate_starts, rate_period FROM taskmill_queues
    UNION ALL SELECT 'abort', id, {_NO_SETTINGS} FROM taskmill_jobs WHERE abort_requested = 1 AND owner || '' = :id
    UNION ALL SELECT 'route', task, 0, queue || '', 0, 0, 0 FROM taskmill_routes
    UNION ALL SELECT 'resize', queue, 0, '', slots, 0, 0 FROM taskmill_resizes WHERE worker = :id
    UNION ALL SELECT 'lapsed', id, 0, '', 0, 0, seen_at FROM taskmill_workers
              WHERE ended_at IS NULL AND seen_at + lease < {{now}}
    UNION ALL SELECT 'ended', id, {_NO_SETTINGS} FROM taskmill_workers
              WHERE ended_at IS NOT NULL AND (ended_at < {{now}} - {_KEEP_ENDED_SECONDS} OR {_HAS_JOBS})""")
_RESIZED = Sql("DELETE FROM taskmill_resizes WHERE worker = :id AND queue = :queue AND slots = :slots")
_END_LAPSED = Sql("""
    UPDATE taskmill_workers SET ended_at = {now} WHERE id = :id AND seen_at = :seen_at AND ended_at IS NULL""")
_END = Sql("UPDATE taskmill_workers SET ended_at = {now} WHERE id = :id AND ended_at IS NULL")
_ENDED = Sql("SELECT id FROM taskmill_workers WHERE ended_at IS NOT NULL")
_JOBS_OF = Sql("SELECT id, token FROM taskmill_jobs WHERE owner {any owners} LIMIT 5000")
_FORGET = Sql(f"""
    DELETE FROM taskmill_workers WHERE ended_at < {{now}} - {_KEEP_ENDED_SECONDS} AND NOT ({_HAS_JOBS}) RETURNING id""")
_FORGET_RESIZES = Sql("DELETE FROM taskmill_resizes WHERE worker {any ids}")


def register(id: str, host: str, pid: int, tasks: str, slots: str, lease: float) -> Procedure[None]:
    yield _REGISTER(id=id, host=host, pid=pid, tasks=tasks, slots=slots, lease=lease)


def renew(id: str, slots: str) -> Procedure[News | None]:
    """Returns `None` if the worker was given up for dead."""
    if not (yield _RENEW(id=id, slots=slots)):
        return None
    rows: dict[str, list[Row]] = {kind: [] for kind in ("queue", "abort", "route", "resize", "lapsed", "ended")}
    for row in (yield _NEWS(id=id)):
        rows[row[0]].append(row[1:])
    for row in rows["resize"]:
        yield _RESIZED(id=id, queue=row[0], slots=row[3])
    return News(
        aborts=[row[0] for row in rows["abort"]],
        resizes={row[0]: row[3] for row in rows["resize"]},
        settings={row[0]: Settings(*row[1:]) for row in rows["queue"]},
        routes={row[0]: row[2] for row in rows["route"]},
        lapsed=[(row[0], row[5]) for row in rows["lapsed"]],
        needs_recovery=bool(rows["ended"]),
    )


def recover(dead: Sequence[tuple[str, float]]) -> Procedure[int]:
    """End the `dead` workers, unless they have renewed since, and put back every ended worker's jobs."""
    for id, seen_at in sorted(dead):
        yield _END_LAPSED(id=id, seen_at=seen_at)
    jobs = yield _JOBS_OF(owners=[id for (id,) in (yield _ENDED())])
    written = yield from write_verdicts([Verdict(id, token, "crashed") for id, token in jobs])
    if forgotten := [id for (id,) in (yield _FORGET())]:
        yield _FORGET_RESIZES(ids=forgotten)
    return len(jobs) - len(written.locked)


def retire(id: str) -> Procedure[Written]:
    """End a worker that is stopping in good order. Whatever it still owns goes back without blame."""
    yield _END(id=id)
    jobs = yield _JOBS_OF(owners=[id])
    return (yield from write_verdicts([Verdict(job, token, "interrupted") for job, token in jobs]))
