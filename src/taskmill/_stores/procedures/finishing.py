"""Writing what became of an attempt. Every write is fenced by the job's token."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from taskmill._stores.errors import LeaseLost
from taskmill._stores.procedures.common import ROUTED_QUEUE, signal, sort_key
from taskmill._stores.sql import Procedure, Row, Sql

SUSPECT_AFTER_CRASHES = 2
FAIL_AFTER_CRASHES = 5


class Verdict(NamedTuple):
    """What follows one claim of a job."""

    id: str
    token: int
    status: str
    """A final status, or: `retry`, `snooze`, `interrupted`, `unstarted` or `crashed`."""
    detail: str = ""
    outcome: str | None = None
    """The result or the error, as JSON."""
    delay: float = 0.0


class Written(NamedTuple):
    locked: list[Verdict]
    """Not written, because another transaction holds their rows."""
    requeued: bool
    signalled: bool


def error_json(type: str, message: str, traceback: str = "") -> str:
    return msgspec.json.encode([type, message, traceback]).decode()


_KEEPS_KEY = "r.status = 'completed' AND holds_key = 1 AND unique_for > 0"
_ROWS = "{rows id:text token:integer status:text detail:text outcome:text}"
_FENCE = "taskmill_jobs.id {is r.id} AND taskmill_jobs.token = r.token"
_SET_OUTCOME = f"""status = r.status, outcome = r.outcome, finished_at = {{now}},
    detail = CASE WHEN {_KEEPS_KEY} THEN 'unique' ELSE r.detail END,
    holds_key = CASE WHEN {_KEEPS_KEY} THEN 1 ELSE 0 END"""
_LET_GO = "owner = NULL, token = taskmill_jobs.token + 1, place = 0, abort_requested = 0"
_FINISH = Sql(f"UPDATE taskmill_jobs SET {_SET_OUTCOME}, {_LET_GO} FROM {_ROWS} WHERE {_FENCE}")
# `complete_in` changes the job's own row only. The worker lets go of it afterwards, or else recovery does.
_COMPLETE = Sql(f"""
    UPDATE taskmill_jobs SET {_SET_OUTCOME}
    FROM (SELECT CAST('completed' AS text) AS status, CAST('' AS text) AS detail, CAST(:result AS text) AS outcome) AS r
    WHERE id = :id AND token = :token AND finished_at IS NULL RETURNING 1""")
_LET_GO_OF_COMPLETED = Sql(f"UPDATE taskmill_jobs SET {_LET_GO} WHERE id {{any ids}}")
_REQUEUE = Sql(f"""
    UPDATE taskmill_jobs
    SET status = CASE WHEN r.delay > 0 THEN 'delayed' WHEN r.crashes >= {SUSPECT_AFTER_CRASHES} THEN 'suspect'
                      ELSE 'ready' END,
        owner = NULL, token = token + 1, crashes = r.crashes, queue = {ROUTED_QUEUE},
        sort_key = {sort_key(ROUTED_QUEUE)},
        due_at = CASE WHEN r.verdict = 'unstarted' THEN due_at ELSE {{now}} + r.delay END,
        retries_used = retries_used + CASE r.verdict WHEN 'retry' THEN 1 ELSE 0 END,
        attempts = attempts - CASE r.verdict WHEN 'unstarted' THEN 1 ELSE 0 END,
        started_at = CASE WHEN r.verdict = 'unstarted' AND attempts = 1 THEN NULL ELSE started_at END
    FROM {{rows id:text verdict:text delay:float8 crashes:integer}} WHERE taskmill_jobs.id {{is r.id}}""")
_LOCK = Sql("""
    SELECT id, token, status, abort_requested, crashes, group_name FROM taskmill_jobs WHERE id {any ids}
    {postgres FOR NO KEY UPDATE SKIP LOCKED}""")
_TOKENS = Sql("SELECT id, token FROM taskmill_jobs WHERE id {any ids}")
_KEEP_ERRORS = Sql("""
    INSERT INTO taskmill_errors (job_id, attempt, started_at, failed_at, worker, error)
    SELECT j.id, j.attempts, j.started_at, {now}, j.owner, r.error
    FROM {rows id:text error:text} CROSS JOIN taskmill_jobs j WHERE j.id {is r.id}""")
_SIGNAL_PARENTS = Sql("""
    INSERT INTO taskmill_signals (kind, subject)
    SELECT 'parent', ids.value FROM {each ids}
    WHERE EXISTS (SELECT 1 FROM taskmill_edges) AND
          (SELECT 1 FROM taskmill_edges WHERE parent = ids.value AND pending + 0 = 1 LIMIT 1) = 1
    RETURNING 1""")
_REPORT = Sql("""
    INSERT INTO taskmill_progress (job_id, progress)
    SELECT j.id, r.progress FROM {rows id:text token:integer progress:text} CROSS JOIN taskmill_jobs j
    WHERE j.id {is r.id} AND j.token = r.token
    ON CONFLICT (job_id) DO UPDATE SET progress = excluded.progress""")


def finish(rows: list[Row], groups: Sequence[str | None] = ()) -> Procedure[bool]:
    """End jobs, given as the first five fields of their verdicts. Returns whether anything was signalled."""
    if not rows:
        return False
    yield _FINISH(rows=rows)
    return (yield from _signal_followers([row[0] for row in rows], groups))


def _signal_followers(ids: list[str], groups: Sequence[str | None]) -> Procedure[bool]:
    # A statement of its own, after the rows are locked, so that it sees every edge that was checked before.
    has_dependants = bool((yield _SIGNAL_PARENTS(ids=ids)))
    return (yield from signal("group", (group for group in groups if group is not None))) or has_dependants


def report_progress(rows: list[Row]) -> Procedure[None]:
    """Progress has its own table: changing the job's row would break a `complete_in` under REPEATABLE READ."""
    if rows:
        yield _REPORT(rows=rows)


def write_verdicts(verdicts: Sequence[Verdict]) -> Procedure[Written]:
    """Write any verdicts, leaving rows alone that are locked or have a new owner."""
    if not verdicts:
        return Written([], False, False)
    jobs = {row[0]: row for row in (yield _LOCK(ids=[verdict.id for verdict in verdicts]))}
    locked = [verdict for verdict in verdicts if verdict.id not in jobs]
    if locked:
        tokens = dict(map(tuple, (yield _TOKENS(ids=[verdict.id for verdict in locked]))))
        locked = [verdict for verdict in locked if tokens.get(verdict.id) == verdict.token]
    finished: list[Row] = []
    requeued: list[Row] = []
    errors: list[Row] = []
    completed: list[str] = []
    for id, token, status, detail, outcome, delay in verdicts:
        if id not in jobs or jobs[id][1] != token:
            continue
        _, _, stored_status, aborted, crashes, _ = jobs[id]
        if stored_status == "completed":
            completed.append(id)
            continue
        if status == "crashed":
            crashes += 1
            status, detail = "failed" if crashes >= FAIL_AFTER_CRASHES else status, "WorkerLost"
            outcome = error_json(detail, f"the worker that held this job died or froze; that makes {crashes} times")
        elif status in ("retry", "snooze"):
            crashes = 0  # it has run without killing anything
        if status != "completed" and outcome is not None:
            errors.append((id, outcome))
        if status in ("completed", "failed", "timed_out", "cancelled"):
            finished.append((id, token, status, detail, outcome))
        elif aborted:
            finished.append((id, token, "cancelled", "", None))
        else:
            requeued.append((id, status, delay, crashes))
    if errors:
        yield _KEEP_ERRORS(rows=errors)
    if requeued:
        yield _REQUEUE(rows=requeued)
    if completed:
        yield _LET_GO_OF_COMPLETED(ids=completed)
    if finished:
        yield _FINISH(rows=finished)
    ended = completed + [row[0] for row in finished]
    signalled = bool(ended) and (yield from _signal_followers(ended, [jobs[id][5] for id in ended]))
    return Written(locked, bool(requeued), signalled or any(row[2] for row in requeued))


def complete(id: str, token: int, result: str | None) -> Procedure[None]:
    """Complete a job inside its own transaction."""
    if not (yield _COMPLETE(id=id, token=token, result=result)):
        raise LeaseLost(
            f"job {id} was completed already or given to another worker, so this transaction must not commit"
        )
