"""Taking jobs for a worker."""

from collections.abc import Sequence
from typing import NamedTuple

from taskmill._stores.procedures.common import AT_REST, PAYLOAD
from taskmill._stores.sql import Procedure, Row, Sql

RATE_MARGIN = 0.05
"""A start counts this much longer than the period (at most a tenth of it), since it comes after its claim."""
_SLICES_PER_PERIOD = 100
# Right after a change of order, each job that is not yet filed anew looks like a class of its own.
_MOST_COST_CLASSES = 500


class Claimed(NamedTuple):
    urgency: int
    sort_key: float
    id: str
    token: int
    task: str
    payload: str
    options: str | None
    headers: str | None
    attempts: int
    retries_used: int
    crashes: int
    job_key: str | None
    group_name: str | None
    waited: float


class Settings(NamedTuple):
    paused: int = 0
    order: str = "fifo"
    limit: int | None = None
    rate_starts: int | None = None
    rate_period: float | None = None

    @property
    def is_plain(self) -> bool:
        return not (self.paused or self.limit or self.rate_starts or self.order == "response_ratio")


class Outlook(NamedTuple):
    settings: Settings
    has_ready: bool
    has_suspect: bool


class Claim(NamedTuple):
    owner: str
    queue: str
    tasks: list[str]
    most: int
    after: tuple[int, float] = (-(2**31), -1e300)
    """Where the last claim ended. Starting there skips the index entries of the jobs claimed before."""
    ids: list[str] | None = None
    """Take only from these, which jobs of this worker wait for."""
    lent: int = 0
    """How many of the worker's jobs have lent their slot, and so do not count against the limit."""
    suspect: bool = False


_SETTINGS = "paused, ordering, running_limit, rate_starts, rate_period"
_READY = "FROM taskmill_jobs WHERE status = 'ready' AND queue = :queue"
_NEXT = "AND (urgency, sort_key) >= (:urgency, :sort_key) ORDER BY urgency, sort_key, id"
_SUSPECT = f"FROM taskmill_jobs WHERE {AT_REST} AND status = 'suspect' AND task = tasks.value AND queue = :queue"
_SKIP_LOCKED = "{postgres FOR NO KEY UPDATE SKIP LOCKED}"


def _take(choice: str) -> str:
    """The choice runs once and before the update, so no plan can take more than was asked for."""
    return f"""
        UPDATE taskmill_jobs
        SET status = 'running', owner = :owner, token = token + 1, attempts = attempts + 1, started_at = {{now}}
        WHERE id {{among}}({choice}){{end}}
          AND EXISTS (SELECT 1 FROM taskmill_workers WHERE id = :owner AND ended_at IS NULL)
          AND (CAST(:checked AS integer) = 1 OR NOT EXISTS (
              SELECT 1 FROM taskmill_queues WHERE name = :queue
              AND (paused = 1 OR running_limit > 0 OR rate_starts > 0 OR ordering = 'response_ratio')))
        RETURNING urgency, sort_key, id, token, task, {PAYLOAD}, options, headers, attempts, retries_used, crashes,
                  job_key, group_name, started_at - due_at"""


_TAKE_OF_ONE_TASK = Sql(_take(f"SELECT id {_READY} AND task = :task {_NEXT} LIMIT :most {_SKIP_LOCKED}"))
# The index leads with the task, so jobs of tasks that this worker lacks are never read. PostgreSQL first finds
# each task's share without locks, so that it locks only what it takes.
_TAKE_OF_MANY_TASKS = Sql(
    _take(f"""
        SELECT taken.id FROM (
            SELECT task, count(*) AS jobs FROM (
                SELECT next.task FROM {{each tasks}},
                LATERAL (SELECT task, urgency, sort_key, id {_READY} AND task = tasks.value {_NEXT} LIMIT :most) AS next
                ORDER BY urgency, sort_key, id LIMIT :most) AS first
            GROUP BY task) AS share,
        LATERAL (SELECT id {_READY} AND task = share.task {_NEXT} LIMIT share.jobs {_SKIP_LOCKED}) AS taken"""),
    sqlite=_take(f"""
        SELECT j.id FROM {{each tasks}} CROSS JOIN taskmill_jobs j
        WHERE j.rowid IN (SELECT rowid {_READY} AND task = tasks.value {_NEXT} LIMIT :most)
        ORDER BY j.urgency, j.sort_key, j.id LIMIT :most"""),
)
_TAKE_THESE = Sql(
    _take("""
        SELECT j.id FROM {rows id:text} CROSS JOIN taskmill_jobs j
        WHERE j.id {is r.id} AND {state} IN ('ready', :also) AND j.queue || '' = :queue AND j.task || '' {any tasks}
        ORDER BY r.n LIMIT :most {postgres FOR NO KEY UPDATE OF j SKIP LOCKED}""")
)
_FIRST_SUSPECTS = Sql(f"SELECT (SELECT id {_SUSPECT} ORDER BY detail, id LIMIT 1) FROM {{each tasks}}")
# Within a cost class the oldest job has the highest ratio, so this hops from class to class.
_BY_RESPONSE_RATIO = Sql(f"""
    WITH RECURSIVE tops (task, urgency) AS (
        SELECT value, (SELECT urgency {_READY} AND task = tasks.value ORDER BY urgency LIMIT 1) FROM {{each tasks}}
    ), classes (task, urgency, hops, class) AS (
        SELECT task, urgency, 0, CAST(-1e300 AS float8) FROM tops WHERE urgency = (SELECT min(urgency) FROM tops)
        UNION ALL
        SELECT task, urgency, hops + 1, (SELECT sort_key {_READY} AND task = c.task AND urgency = c.urgency
                                         AND sort_key > c.class ORDER BY sort_key LIMIT 1)
        FROM classes c WHERE class IS NOT NULL AND hops < {_MOST_COST_CLASSES}
    )
    SELECT j.id FROM classes c CROSS JOIN taskmill_jobs j
    WHERE j.id {{among}}(SELECT id {_READY} AND task = c.task AND urgency = c.urgency AND sort_key = c.class
                         ORDER BY id LIMIT :most){{end}}
    ORDER BY (j.submitted_at - {{now}} - 0.001) / (j.cost + 1e-9), j.id LIMIT 2 * :most""")

_LOOK = Sql(f"""
    SELECT EXISTS (SELECT 1 FROM {{each tasks}} WHERE
                   (SELECT id {_READY} AND task = tasks.value ORDER BY urgency, sort_key, id LIMIT 1) IS NOT NULL),
           EXISTS (SELECT 1 FROM {{each tasks}} WHERE (SELECT id {_SUSPECT} LIMIT 1) IS NOT NULL), {_SETTINGS}
    FROM (SELECT 1) AS always LEFT JOIN taskmill_queues ON name = :queue""")
_LOCK_SETTINGS = Sql(f"SELECT {_SETTINGS} FROM taskmill_queues WHERE name = :queue {{postgres FOR NO KEY UPDATE}}")
_COUNT_RUNNING = Sql("""
    SELECT COALESCE(sum((SELECT count(*) FROM taskmill_jobs WHERE owner = w.id AND queue = :queue)), 0)
    FROM taskmill_workers w""")
_FORGET_STARTS = Sql("DELETE FROM taskmill_starts WHERE queue = :queue AND last_at <= {now} - :window")
_COUNT_STARTS = Sql(
    "SELECT COALESCE(sum(jobs), 0), min(last_at) + :window - {now} FROM taskmill_starts WHERE queue = :queue"
)
_NOTE_STARTS = Sql("""
    INSERT INTO taskmill_starts AS s VALUES (:queue, CAST({now} / :slice AS bigint), {now}, :jobs)
    ON CONFLICT (queue, slice) DO UPDATE SET last_at = excluded.last_at, jobs = s.jobs + excluded.jobs""")
_OWNED = Sql("SELECT id, token FROM taskmill_jobs WHERE owner = :owner AND queue = :queue")


def look(queue: str, tasks: list[str]) -> Procedure[Outlook]:
    """Whether a claim is worth making. It only reads, so idle workers take no lock."""
    ready, suspect, *settings = (yield _LOOK(queue=queue, tasks=tasks))[0]
    return Outlook(Settings() if settings[0] is None else Settings(*settings), bool(ready), bool(suspect))


def claim_plain(claim: Claim) -> Procedure[Sequence[Row]]:
    """Claim in one statement, which takes nothing if the queue has gained settings that need a lock."""
    return (yield from _take_jobs(claim, claim.most, "fifo", checked=False))


def claim_checked(claim: Claim) -> Procedure[tuple[Sequence[Row], Settings, float | None]]:
    """Claim within the queue's settings. Also returns them, and the seconds until the rate allows more."""
    queue = claim.queue
    found = yield _LOCK_SETTINGS(queue=queue)
    settings = Settings(*found[0]) if found else Settings()
    most = 0 if settings.paused else claim.most
    if most and settings.limit:
        most = min(most, settings.limit + claim.lent - int((yield _COUNT_RUNNING(queue=queue))[0][0]))
    wait, period = None, settings.rate_period or 0.0
    if most > 0 and settings.rate_starts:
        window = period + min(RATE_MARGIN, period / 10)
        starts, wait = (yield _COUNT_STARTS(queue=queue, window=window))[0]
        if starts and wait <= 0:
            yield _FORGET_STARTS(queue=queue, window=window)
            starts, wait = (yield _COUNT_STARTS(queue=queue, window=window))[0]
        most = min(most, settings.rate_starts - int(starts))
    if most <= 0:
        return [], settings, wait
    rows = yield from _take_jobs(claim, most, settings.order, checked=True)
    if rows and period:
        yield _NOTE_STARTS(queue=queue, slice=max(period / _SLICES_PER_PERIOD, 0.001), jobs=len(rows))
    return rows, settings, None


def owned(owner: str, queue: str) -> Procedure[Sequence[Row]]:
    return (yield _OWNED(owner=owner, queue=queue))


def _take_jobs(claim: Claim, most: int, order: str, *, checked: bool) -> Procedure[Sequence[Row]]:
    """The rows come in the order in which the jobs should start."""
    given = {"owner": claim.owner, "queue": claim.queue, "tasks": claim.tasks, "most": most, "checked": int(checked)}
    ids = claim.ids
    if ids is None and claim.suspect:
        ids = sorted(id for (id,) in (yield _FIRST_SUSPECTS(**given)) if id is not None)
    elif ids is None and order == "response_ratio":
        ids = [id for (id,) in (yield _BY_RESPONSE_RATIO(**given))]
    if ids is None:
        statement = _TAKE_OF_ONE_TASK if len(claim.tasks) == 1 else _TAKE_OF_MANY_TASKS
        rows = yield statement(task=claim.tasks[0], urgency=claim.after[0], sort_key=claim.after[1], **given)
        return sorted(map(tuple, rows))
    if not ids:
        return []
    rows = yield _TAKE_THESE(rows=[(id,) for id in ids], also="suspect" if claim.suspect else "ready", **given)
    positions = {id: position for position, id in enumerate(ids)}
    return sorted(rows, key=lambda row: positions[row[2]])
