"""Reading for people and for handles. No query here reads more jobs than it shows, however many are stored."""

import functools
import heapq
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from taskmill._stores.procedures.common import AT_REST, NOW, PAYLOAD
from taskmill._stores.sql import Procedure, Row, Sql

_MOST_LINKS = 1000
_SORTED_IN_PASSING = 5000
_WALKED_PER_FIND = 20


class Bucket(NamedTuple):
    """The jobs that share these. The counts say which buckets exist, and an index lists each one by id."""

    queue: str
    task: str
    status: str
    detail: str


class Filter(NamedTuple):
    statuses: Collection[str] | None = None
    task: str | None = None
    queue: str | None = None
    detail: str | None = None
    key: str | None = None
    owner: str | None = None

    def allows(self, bucket: Bucket) -> bool:
        return (
            (self.statuses is None or bucket.status in self.statuses)
            and self.task in (None, bucket.task)
            and self.queue in (None, bucket.queue)
            and self.detail in (None, bucket.detail)
        )


class JobRow(NamedTuple):
    id: str
    task: str
    queue: str
    status: str
    detail: str
    attempts: int
    urgency: int
    key: str | None
    group: str | None
    owner: str | None
    submitted_at: float
    due_at: float
    started_at: float | None
    finished_at: float | None
    now: float
    progress: str | None
    outcome: str | None


def _columns(outcome: str) -> str:
    return f"""j.task, j.queue, j.status, j.detail, j.attempts, j.urgency, j.job_key, j.group_name, j.owner,
        j.submitted_at, j.due_at, j.started_at, j.finished_at, {{now}},
        (SELECT progress FROM taskmill_progress WHERE job_id = j.id), {outcome}"""


_WITH_OUTCOMES = Sql(f"SELECT j.id, {_columns('j.outcome')} FROM taskmill_jobs j WHERE j.id {{any ids}}")
_ERROR_ONLY = "CASE WHEN j.status <> 'completed' THEN j.outcome END"
_SUMMARIES = Sql(f"SELECT j.id, {_columns(_ERROR_ONLY)} FROM taskmill_jobs j WHERE j.id {{any ids}} ORDER BY j.id DESC")
_FINISHED_OR_MISSING = Sql(f"""
    SELECT ids.value, {_columns("j.outcome")} FROM {{each ids}} LEFT JOIN taskmill_jobs j ON j.id {{is ids.value}}
    WHERE j.id IS NULL OR j.finished_at IS NOT NULL""")
_COUNTS = Sql("""
    SELECT queue, task, status, detail, sum(change) FROM taskmill_counts
    GROUP BY queue, task, status, detail HAVING sum(change) > 0""")
_NEWEST_AT_REST = Sql(f"""
    SELECT j.id FROM {{rows queue:text task:text status:text detail:text}} CROSS JOIN taskmill_jobs j
    WHERE j.id {{among}}(SELECT id FROM taskmill_jobs WHERE {AT_REST} AND status = r.status AND task = r.task
        AND queue = r.queue AND detail = r.detail AND id < :before ORDER BY id DESC LIMIT :most){{end}}""")
_READY = "FROM taskmill_jobs WHERE status = 'ready' AND queue = :queue AND task = :task"
_SORT_READY = Sql(f"SELECT id {_READY} AND id || '' < :before ORDER BY id || '' DESC LIMIT :most")
_WALK_TO_READY = Sql("""
    SELECT id FROM (
        SELECT id, status, queue, task FROM taskmill_jobs WHERE id < :before ORDER BY id DESC LIMIT :reach) AS newest
    WHERE status = 'ready' AND queue = :queue AND task = :task LIMIT :most""")
_RUNNING = Sql("""
    SELECT j.id, j.queue, j.task, j.status, j.detail, j.owner FROM taskmill_workers w CROSS JOIN taskmill_jobs j
    WHERE j.owner {is w.id} AND j.owner IS NOT NULL""")
_ENDS_OF_LINE = Sql(f"""
    SELECT {{now}} - (SELECT due_at {_READY} ORDER BY urgency, sort_key, id LIMIT 1),
           {{now}} - (SELECT due_at {_READY} ORDER BY urgency DESC, sort_key DESC, id DESC LIMIT 1)""")
_QUEUES = Sql("SELECT name, paused, ordering, running_limit, rate_starts, rate_period FROM taskmill_queues")
_ROUTES = Sql("SELECT task, queue FROM taskmill_routes")
_HISTORY = Sql("""
    SELECT period, queue, status, sum(change), sum(entered), sum(waited)
    FROM taskmill_counts WHERE period >= :since GROUP BY period, queue, status""")
_WORKERS = Sql("""
    SELECT id, host, pid, tasks, slots, started_at, seen_at, seen_at + lease >= {now}, {now} - seen_at
    FROM taskmill_workers WHERE ended_at IS NULL ORDER BY started_at""")
_PAYLOAD = Sql(f"SELECT {PAYLOAD}, parent_id FROM taskmill_jobs WHERE id = :id")
_ERRORS = Sql("""
    SELECT attempt, started_at, failed_at, worker, error FROM taskmill_errors WHERE job_id = :id
    ORDER BY attempt DESC LIMIT 100""")
_PARENTS = Sql("SELECT parent FROM taskmill_edges WHERE child = :id AND ordinal >= :first ORDER BY ordinal LIMIT :most")
_CHILDREN = Sql("SELECT child FROM taskmill_edges WHERE parent = :id LIMIT :most")
_LEFT_TO_DO = Sql("""
    SELECT (SELECT n FROM taskmill_signals ORDER BY n LIMIT 1) IS NOT NULL OR COALESCE((
        SELECT sum(change) FROM taskmill_counts WHERE task {any tasks} AND (status = 'unrouted' OR (
            queue {any queues} AND (status = 'running' OR (status IN ('ready', 'delayed', 'suspect')
            AND queue NOT IN (SELECT name FROM taskmill_queues WHERE paused = 1)))))), 0) > 0""")


@functools.cache
def _by_key(columns: tuple[str, ...]) -> Sql:
    conditions = "".join(f" AND {column} || '' {{any {column}}}" for column in columns)
    return Sql(f"""
        SELECT id FROM taskmill_jobs WHERE job_key = :key AND id < :before{conditions}
        ORDER BY job_key DESC, id DESC LIMIT :most""")


def jobs(ids: list[str]) -> Procedure[dict[str, JobRow]]:
    return {row[0]: JobRow(*row) for row in (yield _WITH_OUTCOMES(ids=ids))}


def finished_or_missing(ids: list[str]) -> Procedure[Sequence[Row]]:
    """`JobRow`s, in which a missing job has only its id."""
    return (yield _FINISHED_OR_MISSING(ids=ids))


def counts(wanted: Filter = Filter()) -> Procedure[dict[Bucket, int]]:  # noqa: B008 (immutable)
    found = {Bucket(*row[:4]): int(row[4]) for row in (yield _COUNTS())}
    return {bucket: count for bucket, count in found.items() if wanted.allows(bucket)}


def count(wanted: Filter) -> Procedure[int]:
    if wanted.key is None and wanted.owner is None:
        return sum((yield from counts(wanted)).values())
    return len((yield from find(wanted, None, 2**31 - 1)))


def find(wanted: Filter, before: str | None, most: int) -> Procedure[list[str]]:
    """The ids of the newest jobs that match, below the id `before`."""
    page: dict[str, Any] = {"before": before or "~", "most": most}
    if wanted.key is not None:
        given = {"task": wanted.task, "queue": wanted.queue, "detail": wanted.detail, "owner": wanted.owner}
        lists = {column: [value] for column, value in given.items() if value is not None}
        if wanted.statuses is not None:
            lists["status"] = list(wanted.statuses)
        return [id for (id,) in (yield _by_key(tuple(lists))(key=wanted.key, **lists, **page))]
    buckets = yield from counts(wanted)
    ids = []
    if any(bucket.status == "running" for bucket in buckets):
        for id, *fields, owner in (yield _RUNNING()):
            bucket = Bucket(*fields)
            if bucket.status == "running" and bucket in buckets and wanted.owner in (None, owner):
                ids.append(id)
    if wanted.owner is None:
        if resting := [tuple(bucket) for bucket in buckets if bucket.status not in ("ready", "running")]:
            ids += [id for (id,) in (yield _NEWEST_AT_REST(rows=resting, **page))]
        for bucket, size in buckets.items():
            if bucket.status == "ready":
                ids += yield from _newest_ready(bucket, size, **page)
    return heapq.nlargest(most, {id for id in ids if id < page["before"]})


def _newest_ready(bucket: Bucket, size: int, before: str, most: int) -> Procedure[list[str]]:
    """Ready jobs are indexed for claiming, not by id. Where there are many, a short walk mostly meets enough."""
    given = {"queue": bucket.queue, "task": bucket.task, "before": before, "most": most}
    reach = _SORTED_IN_PASSING + _WALKED_PER_FIND * most
    rows = (yield _WALK_TO_READY(reach=reach, **given)) if size > _SORTED_IN_PASSING else ()
    if len(rows) < most:
        rows = yield _SORT_READY(**given)
    return [id for (id,) in rows]


def summaries(ids: list[str]) -> Procedure[list[JobRow]]:
    """Newest first, and without results, which may be large."""
    return [JobRow(*row) for row in (yield _SUMMARIES(ids=ids))] if ids else []


def search(wanted: Filter, before: str | None, most: int) -> Procedure[list[JobRow]]:
    return (yield from summaries((yield from find(wanted, before, most))))


def latest_in(buckets: list[Bucket]) -> Procedure[list[JobRow]]:
    newest = yield _NEWEST_AT_REST(rows=list(map(tuple, buckets)), before="~", most=1)
    return (yield from summaries(heapq.nlargest(1, (id for (id,) in newest))))


def longest_wait(bucket: Bucket) -> Procedure[float]:
    """Of the first and the last ready job in line, which under `fifo` and `lifo` includes the oldest."""
    return max(0.0, *(wait or 0.0 for wait in (yield _ENDS_OF_LINE(queue=bucket.queue, task=bucket.task))[0]))


def queues() -> Procedure[Sequence[Row]]:
    return (yield _QUEUES())


def routes() -> Procedure[dict[str, str]]:
    return dict(map(tuple, (yield _ROUTES())))


def history(seconds: float) -> Procedure[tuple[float, Sequence[Row]]]:
    """The time, and for each period, queue and status: the net change, the jobs that entered, and their wait."""
    now = (yield NOW())[0][0]
    return now, (yield _HISTORY(since=int(now - seconds) // 10 * 10))


def worker_rows() -> Procedure[Sequence[Row]]:
    return (yield _WORKERS())


def workers() -> Procedure[tuple[Sequence[Row], Sequence[Row]]]:
    """The workers that have not ended, and the jobs that workers own."""
    return (yield _WORKERS()), (yield _RUNNING())


def parents(id: str) -> Procedure[list[str]]:
    return [parent for (parent,) in (yield _PARENTS(id=id, first=0, most=2**31 - 1))]


def background(id: str) -> Procedure[tuple[Row, Sequence[Row], list[JobRow], list[JobRow]] | None]:
    """A job's payload and submitter, its failed attempts, the jobs that it waits for and that wait for it."""
    found = yield _PAYLOAD(id=id)
    if not found:
        return None
    errors = yield _ERRORS(id=id)
    before = yield from summaries([row[0] for row in (yield _PARENTS(id=id, first=-2, most=_MOST_LINKS))])
    after = yield from summaries([row[0] for row in (yield _CHILDREN(id=id, most=_MOST_LINKS))])
    return found[0], errors[::-1], before[::-1], after[::-1]


def left_to_do(tasks: list[str], queues: list[str]) -> Procedure[bool]:
    """Whether a worker with these tasks and queues has work now or to come. One snapshot, so nothing slips by."""
    return bool((yield _LEFT_TO_DO(tasks=tasks, queues=queues))[0][0])
