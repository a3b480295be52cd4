"""Changes made by hand: abort, retry, queue settings, routes and pool sizes."""

from collections.abc import Sequence
from typing import Any

from taskmill._stores.procedures.common import COORDINATE, FINAL, ROUTED_QUEUE, signal, sort_key
from taskmill._stores.procedures.dependencies import give_keys_back
from taskmill._stores.procedures.finishing import finish
from taskmill._stores.procedures.placing import coordinate_briefly
from taskmill._stores.sql import Procedure, Row, Sql

_LOCK = Sql("""
    SELECT id, token, status, group_name, task, job_key, abort_requested FROM taskmill_jobs WHERE id {any ids}
    ORDER BY id {postgres FOR NO KEY UPDATE}""")
_ASK_TO_STOP = Sql("UPDATE taskmill_jobs SET abort_requested = 1 WHERE id {any ids}")
# For an equality, an analysed SQLite file first reads every edge into a Bloom filter.
_FAILED_DEPENDANTS = Sql("""
    WITH RECURSIVE dependants (id) AS (
        SELECT value {postgres COLLATE "C"} FROM {each ids}
        UNION
        SELECT e.child FROM dependants d CROSS JOIN taskmill_edges e
        WHERE e.parent BETWEEN d.id AND d.id AND (
            SELECT detail = 'DependencyFailed' OR (e.kind = 'mirrors' AND status IN ('failed', 'timed_out'))
            FROM taskmill_jobs WHERE id = e.child)
    ) SELECT id FROM dependants""")
_MIRRORED = Sql("SELECT parent FROM taskmill_edges WHERE child {any ids} AND ordinal = -2")
_HOLDER = "(SELECT id FROM taskmill_jobs WHERE holds_key = 1 AND job_key = r.job_key AND task = r.task)"
_FREE_EXPIRED_KEYS = Sql(f"""
    UPDATE taskmill_jobs SET holds_key = 0, detail = ''
    WHERE id {{among}}(SELECT {_HOLDER} FROM {{rows task:text job_key:text}}){{end}}
    AND finished_at + unique_for + 0 <= {{now}}""")
_HOLDERS = Sql(f"SELECT r.task, r.job_key, {_HOLDER} FROM {{rows task:text job_key:text}}")
# A job that was never given to a worker still needs its task's defaults.
_NEVER_ROUTED = """COALESCE(options, '') LIKE '%"by_name":%'"""
_REVIVE = Sql(f"""
    UPDATE taskmill_jobs
    SET status = CASE WHEN {_NEVER_ROUTED} THEN 'unrouted' ELSE 'held' END,
        detail = CASE WHEN {_NEVER_ROUTED} THEN '' ELSE 'dependency' END,
        queue = {ROUTED_QUEUE}, sort_key = {sort_key(ROUTED_QUEUE)},
        -- A start time stands, but what is left of a backoff does not.
        due_at = CASE WHEN attempts > 0 THEN {{now}} ELSE due_at END,
        outcome = NULL, finished_at = NULL, retries_used = 0, crashes = 0,
        holds_key = CASE WHEN job_key IS NULL THEN 0 ELSE 1 END
    WHERE id {{any ids}}""")
_FORGET_PROGRESS = Sql("DELETE FROM taskmill_progress WHERE job_id {any ids}")
_ADD_QUEUE = Sql("INSERT INTO taskmill_queues (name) VALUES (:queue) ON CONFLICT DO NOTHING")
_SET = {
    column: Sql(
        f"""UPDATE taskmill_queues SET {column} = :value
            WHERE name = :queue AND NOT COALESCE({column} = :value, false) RETURNING 1"""
    )
    for column in ("paused", "ordering", "running_limit", "rate_starts", "rate_period")
}
_REFILE = Sql(f"""
    UPDATE taskmill_jobs SET queue = :queue, sort_key = {sort_key(":queue")} WHERE id {{among}}(
        SELECT id FROM taskmill_jobs WHERE id {{any ids}} AND {{state}} <> 'running' AND COALESCE(finished_at, 0) = 0
        {{postgres FOR NO KEY UPDATE SKIP LOCKED}}){{end}}
    RETURNING 1""")
_ROUTE = Sql(
    "INSERT INTO taskmill_routes VALUES (:task, :queue) ON CONFLICT (task) DO UPDATE SET queue = excluded.queue"
)
_UNROUTE = Sql("DELETE FROM taskmill_routes WHERE task = :task")
_RESIZE = Sql("""
    INSERT INTO taskmill_resizes VALUES (:worker, :queue, :slots)
    ON CONFLICT (worker, queue) DO UPDATE SET slots = excluded.slots""")


def abort(ids: list[str], *, running_too: bool = True, count_repeats: bool = True) -> Procedure[int]:
    """Cancel the waiting jobs, and ask the workers of running ones to stop them. Returns how many.

    A repeat is a running job that was asked to stop before.
    """
    yield from coordinate_briefly()
    jobs = [job for job in (yield _LOCK(ids=ids)) if job[2] not in FINAL]
    running = [job[0] for job in jobs if job[2] == "running" and running_too and (count_repeats or not job[6])]
    waiting = [job for job in jobs if job[2] != "running"]
    if running:
        yield _ASK_TO_STOP(ids=running)
    yield from finish([(job[0], job[1], "cancelled", "", None) for job in waiting], [job[3] for job in waiting])
    yield from give_keys_back([job[0] for job in waiting if job[5] is not None])
    return len(running) + len(waiting)


def retry(ids: list[str]) -> Procedure[dict[str, str | None]]:
    """Put jobs that did not complete back in line, with the dependants that failed for them.

    Returns, for each of `ids` that exists, `None` or why it cannot be retried.
    """
    yield from coordinate_briefly()
    refusals: dict[str, str | None] = {}
    # A duplicate by key never runs itself, so the job that it stands for is retried with it.
    batch = [*ids, *(id for (id,) in (yield _MIRRORED(ids=ids)))]
    if revived := (yield from _revive(batch, refusals)):
        yield from _revive([id for (id,) in (yield _FAILED_DEPENDANTS(ids=revived)) if id not in refusals], refusals)
    return {id: refusals[id] for id in ids if id in refusals}


def _revive(ids: list[str], refusals: dict[str, str | None]) -> Procedure[list[str]]:
    jobs = (yield _LOCK(ids=ids)) if ids else ()
    keys: list[Row] = list({(job[4], job[5]) for job in jobs if job[5] is not None})
    holders = {}
    if keys:
        yield _FREE_EXPIRED_KEYS(rows=keys)
        holders = {(task, key): id for task, key, id in (yield _HOLDERS(rows=keys)) if id is not None}
    revived = []
    for id, _, status, _, task, key, _ in reversed(jobs):  # of several with one key, the newest gets it
        if status == "completed" or status not in FINAL:
            refusals[id] = f"it is {status if status in ('completed', 'running') else 'waiting'}"
        elif key is not None and holders.setdefault((task, key), id) != id:
            refusals[id] = f"its key {key!r} is now held by job {holders[task, key]}"
        else:
            refusals[id] = None
            revived.append(id)
    if revived:
        yield _REVIVE(ids=revived)
        yield _FORGET_PROGRESS(ids=revived)
        yield from signal("job", reversed(revived))
    return revived


def configure(queue: str, columns: dict[str, Any]) -> Procedure[list[str]]:
    """Returns the columns that changed."""
    yield _ADD_QUEUE(queue=queue)
    changed = []
    for column, value in columns.items():
        if (yield _SET[column](queue=queue, value=value)):
            changed.append(column)
    return changed


def refile(ids: Sequence[str], queue: str) -> Procedure[int]:
    """Put waiting jobs in `queue`, at the place that its order gives them."""
    yield COORDINATE()  # or jobs that are being placed would be skipped as locked
    return len((yield _REFILE(ids=list(ids), queue=queue)))


def route(task: str, queue: str | None) -> Procedure[None]:
    yield _UNROUTE(task=task) if queue is None else _ROUTE(task=task, queue=queue)


def resize(worker: str, queue: str, slots: int) -> Procedure[None]:
    yield _RESIZE(worker=worker, queue=queue, slots=slots)
