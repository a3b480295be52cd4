"""Moving waiting jobs on: past their dependencies, their time and their group, to being ready.

Whoever inserts or finishes a job only leaves a signal. Any worker then acts on the signals, one at a time.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from taskmill._stores.procedures.common import AT_REST, COORDINATE, PAYLOAD, signal, sort_key
from taskmill._stores.procedures.dependencies import check_edges
from taskmill._stores.procedures.finishing import SUSPECT_AFTER_CRASHES
from taskmill._stores.procedures.submitting import NewJob, insert
from taskmill._stores.sql import Procedure, Sql

BATCH = 2000
ROUTED_PER_TURN = 500


class Agenda(NamedTuple):
    has_signals: bool
    has_unrouted: bool
    next_due: float | None
    """Seconds from now, as is `next_tick`."""
    next_tick: float | None


class Unrouted(NamedTuple):
    id: str
    task: str
    payload: str
    options: str | None
    headers: str | None
    parent_id: str | None
    submitted_at: float
    due_at: float
    key: str | None
    group: str | None
    has_edges: int


_UNROUTED = f"FROM taskmill_jobs WHERE {AT_REST} AND status = 'unrouted'"
_DELAYED = "FROM taskmill_jobs WHERE status = 'delayed'"
_AGENDA = Sql(f"""
    SELECT (SELECT n FROM taskmill_signals ORDER BY n LIMIT 1) IS NOT NULL,
           EXISTS (SELECT 1 FROM {{each tasks}}
                   WHERE (SELECT id {_UNROUTED} AND task = tasks.value LIMIT 1) IS NOT NULL),
           (SELECT due_at {_DELAYED} ORDER BY due_at LIMIT 1) - {{now}},
           (SELECT min(next_at) FROM taskmill_schedules WHERE paused = 0 AND task {{any tasks}}) - {{now}}""")
_DUE = Sql(f"""
    SELECT id {_DELAYED} AND due_at <= {{now}} ORDER BY due_at LIMIT {BATCH}
    {{postgres FOR NO KEY UPDATE SKIP LOCKED}}""")
_TAKE_SIGNALS = Sql(f"""
    DELETE FROM taskmill_signals WHERE n {{among}}(SELECT n FROM taskmill_signals ORDER BY n LIMIT {BATCH}){{end}}
    RETURNING kind, subject""")
_JOINS_LINE = "due_at <= {now} AND group_name IS NOT NULL AND place < 2"
_ADVANCE = Sql(f"""
    UPDATE taskmill_jobs
    SET status = CASE WHEN due_at > {{now}} THEN 'delayed' WHEN {_JOINS_LINE} THEN 'held'
                      WHEN crashes >= {SUSPECT_AFTER_CRASHES} THEN 'suspect' ELSE 'ready' END,
        detail = CASE WHEN {_JOINS_LINE} THEN 'group' ELSE '' END,
        place = CASE WHEN {_JOINS_LINE} THEN 1 ELSE place END,
        due_at = CASE WHEN status = 'held' AND due_at < {{now}} THEN {{now}} ELSE due_at END
    WHERE id {{any ids}} AND {{state}} IN ('delayed', 'held')
      AND (SELECT 1 FROM taskmill_edges WHERE child = taskmill_jobs.id AND pending = 1 LIMIT 1) IS NULL
    RETURNING group_name, place""")
_IN_GROUP = "FROM taskmill_jobs WHERE place <> 0 AND group_name = {}"
_HEADS = Sql(f"""
    SELECT j.group_name, j.id, j.group_limit - (SELECT count(*) {_IN_GROUP.format("j.group_name")} AND place = 2)
    FROM {{each names}} CROSS JOIN taskmill_jobs j
    WHERE j.id {{among}}(SELECT id {_IN_GROUP.format("names.value")} AND place = 1
                         ORDER BY submitted_at, id LIMIT 1){{end}}""")
_LINES = Sql(f"""
    SELECT j.group_name, j.submitted_at, j.id, j.group_limit FROM {{each names}} CROSS JOIN taskmill_jobs j
    WHERE j.id {{among}}(SELECT id {_IN_GROUP.format("names.value")} AND place = 1
                         ORDER BY submitted_at, id LIMIT :most){{end}}""")
_ADMIT = Sql("""
    UPDATE taskmill_jobs SET status = 'ready', detail = '', place = 2
    WHERE id {among}(SELECT id FROM taskmill_jobs WHERE id {any ids} {postgres FOR NO KEY UPDATE SKIP LOCKED}){end}
    RETURNING id""")
_TAKE_UNROUTED = Sql(f"""
    DELETE FROM taskmill_jobs WHERE id {{among}}(
        SELECT j.id FROM {{each tasks}} CROSS JOIN taskmill_jobs j
        WHERE j.id {{among}}(SELECT id {_UNROUTED} AND task = tasks.value
                             ORDER BY queue, detail, id LIMIT {ROUTED_PER_TURN}){{end}}
        ORDER BY j.id || '' LIMIT {ROUTED_PER_TURN} {{postgres FOR UPDATE OF j SKIP LOCKED}}){{end}}
    RETURNING id, task, {PAYLOAD}, options, headers, parent_id, submitted_at, due_at, job_key, group_name""")
_BACKDATE = Sql(f"""
    UPDATE taskmill_jobs
    SET submitted_at = r.submitted_at,
        due_at = CASE WHEN status = 'ready' THEN r.due_at ELSE taskmill_jobs.due_at END,
        sort_key = (SELECT {sort_key("taskmill_jobs.queue")} FROM (SELECT r.submitted_at AS submitted_at) AS given)
    FROM {{rows id:text submitted_at:float8 due_at:float8}} WHERE taskmill_jobs.id {{is r.id}}""")
_WAIT_BRIEFLY = Sql("SELECT set_config('lock_timeout', '200ms', true)", sqlite="SELECT 1")
_WITH_EDGES = Sql("SELECT DISTINCT child FROM taskmill_edges WHERE child {any ids}")
_SKIP_DELAYS = Sql(
    "UPDATE taskmill_jobs SET due_at = {now} WHERE status = 'delayed' AND due_at > {now} AND task || '' {any tasks}"
)


def agenda(tasks: list[str]) -> Procedure[Agenda]:
    signals, unrouted, next_due, next_tick = (yield _AGENDA(tasks=tasks))[0]
    return Agenda(bool(signals), bool(unrouted), next_due, next_tick)


def place_jobs(*, delays: bool) -> Procedure[tuple[bool, bool]]:
    """Act on a batch of signals, and of `delays` that have passed. Returns whether any job moved, or ended."""
    yield COORDINATE()
    subjects: defaultdict[str, set[str]] = defaultdict(set)
    for kind, subject in (yield _TAKE_SIGNALS()):
        subjects[kind].add(subject)
    movable, ended = yield from check_edges(subjects["job"], subjects["parent"], subjects["rest"])
    if delays:
        movable |= {id for (id,) in (yield _DUE())}
    moved = (yield _ADVANCE(ids=list(movable))) if movable else ()
    groups = subjects["group"] | {group for group, place in moved if place == 1}
    admitted = yield from _admit(list(groups))
    return bool(moved) or admitted, ended


def _admit(groups: list[str]) -> Procedure[bool]:
    heads = [head for head in (yield _HEADS(names=groups)) if head[2] > 0] if groups else []
    chosen = {id: group for group, id, room in heads if room == 1}
    if roomy := {group: room for group, _, room in heads if room > 1}:
        most = min(max(roomy.values()), max(1, 5 * BATCH // len(roomy)))
        yield from signal("group", (group for group, room in roomy.items() if room > most))
        holders: dict[str, int] = {}
        for group, _, id, limit in sorted(map(tuple, (yield _LINES(names=list(roomy), most=most)))):
            count = holders.setdefault(group, limit - roomy[group])
            holders[group] = count + 1 if count < limit else 2**31  # nobody passes a job that must wait
            if count < limit:
                chosen[id] = group
    admitted = {id for (id,) in (yield _ADMIT(ids=list(chosen)))} if chosen else set()
    # A user's open transaction may have locked a job. Waiting for it would hold up every other group.
    yield from signal("group", (group for id, group in chosen.items() if id not in admitted))
    return bool(admitted)


def coordinate_briefly() -> Procedure[None]:
    """For work that may meet a user's open transaction. It fails soon, since nothing is placed while it waits."""
    yield COORDINATE()
    yield _WAIT_BRIEFLY()


def route_named_jobs(tasks: list[str], place: Callable[[Unrouted], NewJob]) -> Procedure[None]:
    """Give jobs that were submitted by name the queue, key, group and other defaults of their task."""
    yield from coordinate_briefly()
    rows = sorted(map(tuple, (yield _TAKE_UNROUTED(tasks=tasks))))
    if not rows:
        return
    linked = {id for (id,) in (yield _WITH_EDGES(ids=[row[0] for row in rows]))}
    named = [Unrouted._make((*row, row[0] in linked)) for row in rows]
    jobs = list(map(place, named))
    duplicates = yield from insert(jobs)
    yield from signal("job", linked)
    # Their ids were given out already, so they stay, and end as the holder of their key does.
    yield from insert(
        [
            (id, payload, None, None, template._replace(stage="held", edges=((duplicates[id], "mirrors"),)))
            for id, payload, _, _, template in jobs
            if id in duplicates
        ]
    )
    yield _BACKDATE(rows=[(job.id, job.submitted_at, job.due_at) for job in named])


def skip_delays(tasks: list[str]) -> Procedure[None]:
    yield _SKIP_DELAYS(tasks=tasks)
