"""Keeping the store small: dropping old jobs, and summing up the counts."""

from collections.abc import Collection

from taskmill._stores.procedures.common import AT_REST, NOW
from taskmill._stores.procedures.reading import Bucket
from taskmill._stores.sql import Procedure, Sql

BATCH = 5000
"""Well over the jobs that a worker ends in one commit, or pruning would fall behind where writers take turns."""
HISTORY_SECONDS = 3600

_FREE_KEYS = Sql(f"""
    UPDATE taskmill_jobs SET holds_key = 0, detail = '' WHERE id {{among}}(
        SELECT id FROM taskmill_jobs WHERE detail = 'unique' AND finished_at + unique_for <= {{now}}
        ORDER BY finished_at + unique_for LIMIT {BATCH} {{postgres FOR NO KEY UPDATE SKIP LOCKED}}){{end}}
    RETURNING 1""")
_OLDEST = Sql(f"""
    SELECT id, finished_at <= {{now}} - :age, submitted_at <= {{now}} - :age FROM taskmill_jobs
    WHERE {AT_REST} AND status = :status AND task = :task AND queue = :queue AND detail = :detail AND id > :after
    ORDER BY id LIMIT {BATCH}""")
_LOCK = Sql("""
    SELECT id FROM taskmill_jobs WHERE id {any ids} AND {state} = :status AND owner IS NULL AND holds_key = 0
    {postgres FOR UPDATE SKIP LOCKED}""")
# A failed dependant may be retried, so it needs its parents until it is due to be pruned itself.
_NEEDED = Sql("""
    SELECT value FROM {each ids} WHERE (
        SELECT 1 FROM taskmill_edges e WHERE parent = ids.value AND (
            SELECT status NOT IN ('completed', 'cancelled')
                   AND NOT ({state} {any pruned} AND finished_at <= {now} - :age)
            FROM taskmill_jobs WHERE id = e.child)
        LIMIT 1) = 1""")
_JOB_COLUMNS = {"jobs": "id", "edges": "child", "errors": "job_id", "progress": "job_id", "payloads": "job_id"}
_DELETE = [Sql(f"DELETE FROM taskmill_{table} WHERE {column} {{any ids}}") for table, column in _JOB_COLUMNS.items()]
_PERIOD = "CASE WHEN period < :before THEN 0 ELSE period END"
_FOLDED = f"""
    SELECT {_PERIOD}, queue, task, status, detail, sum(change), sum(entered), sum(waited), 1"""
_STALE = "period > 0 AND period < :before"
_MAY_FOLD = Sql("SELECT pg_try_advisory_xact_lock(7461736, 3)", sqlite="SELECT 1")
_FOLD = Sql(
    f"""WITH loose AS (
            DELETE FROM taskmill_counts WHERE folded = 0 OR period < :before OR period > {{now}} - 40
            RETURNING *)
        INSERT INTO taskmill_counts {_FOLDED} FROM loose GROUP BY 1, 2, 3, 4, 5""",
    sqlite=f"""INSERT INTO taskmill_counts {_FOLDED} FROM taskmill_counts WHERE {_STALE} GROUP BY 1, 2, 3, 4, 5
        ON CONFLICT (period, queue, task, status, detail) DO UPDATE SET change = change + excluded.change""",
)
_DROP_FOLDED = Sql(
    "DELETE FROM taskmill_counts WHERE period = 0 AND change = 0",
    sqlite=f"DELETE FROM taskmill_counts WHERE ({_STALE}) OR (period = 0 AND change = 0)",
)


def free_expired_keys() -> Procedure[bool]:
    """Returns whether there may be more."""
    return len((yield _FREE_KEYS())) == BATCH


def find_old(bucket: Bucket, age: float, after: str) -> Procedure[tuple[list[str], str | None]]:
    """A batch of ids that finished more than `age` ago, and where to go on from if there may be more."""
    rows = yield _OLDEST(age=age, after=after, **bucket._asdict())
    return [row[0] for row in rows if row[1]], rows[-1][0] if len(rows) == BATCH and rows[-1][2] else None


def delete(ids: list[str], status: str, age: float, pruned: Collection[str]) -> Procedure[int]:
    """Delete those of the jobs that nothing needs, as part of pruning the statuses `pruned` at `age`."""
    # Locked first: a dependant that is being inserted has either locked its parent, or committed its edge.
    ids = [id for (id,) in (yield _LOCK(ids=ids, status=status))]
    needed = {id for (id,) in (yield _NEEDED(ids=ids, age=age, pruned=list(pruned)))}
    if ids := [id for id in ids if id not in needed]:
        for statement in _DELETE:
            yield statement(ids=ids)
    return len(ids)


def fold_counts() -> Procedure[None]:
    if (yield _MAY_FOLD())[0][0]:
        before = int((yield NOW())[0][0]) - HISTORY_SECONDS
        yield _FOLD(before=before)
        yield _DROP_FOLDED(before=before)
