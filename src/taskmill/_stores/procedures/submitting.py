"""Inserting jobs. It takes no lock that a worker waits for, so it may run in a user's long transaction."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, get_args

from taskmill._stores.errors import JobNotFound
from taskmill._stores.procedures.common import signal, sort_key
from taskmill._stores.sql import Procedure, Query, Row, Sql

_ROWS_PER_STATEMENT = 2000
_BYTES_PER_STATEMENT = 8 << 20
_LONGEST_INLINE_PAYLOAD = 8000


class Template(NamedTuple):
    """What jobs that were submitted alike have in common."""

    task: str
    queue: str
    urgency: int = 0
    cost: float = 1.0
    cost_class: int = 0
    delay: float = 0.0
    start_at: float = 0.0
    options: str | None = None
    headers: str | None = None
    unique_for: float | None = None
    group_limit: int = 1
    parent_id: str | None = None
    stage: str = ""
    """`unrouted` until a worker that knows the task has placed the job, or `held` if it has edges."""
    # The rest is not stored in the job's row.
    rerun: bool = False
    edges: tuple[tuple[str, str], ...] = ()
    """Each is a parent's id and the kind of edge."""

    @property
    def is_plain(self) -> bool:
        """Whether the job is ready at once, unless it has a group."""
        return not (self.stage or self.delay or self.start_at)


NewJob = tuple[str, str, str | None, str | None, Template]
"""Id, payload, key, group and the rest. A plain tuple, because there is one per job."""

_Shape = Literal["one", "alike", "mixed"]
_OWN = ("id", "payload", "job_key", "group_name")
_TYPES = "text text integer float8 integer float8 float8 text text float8 integer text text"
_STORED = list(zip(Template._fields, _TYPES.split(), strict=False))
# Keys go in in sorted order, or two transactions could each wait for a key that the other has inserted.
_SKIP_TAKEN_KEYS = """{postgres ORDER BY job_key, task, n}
    ON CONFLICT (job_key, task) WHERE holds_key = 1 DO NOTHING RETURNING id"""


def _insert(shape: _Shape, labelled: bool) -> Sql:
    """Only the values that differ from job to job travel as rows."""
    own = [(name, "text") for name in _OWN[: 4 if labelled else 2]]
    varying, constant = {"one": ([], own + _STORED), "alike": (own, _STORED), "mixed": (own + _STORED, [])}[shape]
    given = "".join(f"CAST(:{name} AS {kind}) AS {name}, " for name, kind in constant)
    if not labelled:
        given += "CAST(NULL AS text) AS job_key, CAST(NULL AS text) AS group_name, "
    given += f"r.* FROM {{rows {' '.join(map(':'.join, varying))}}}" if varying else "1 AS n"
    in_line = "stage = '' AND due_at <= now AND group_name IS NOT NULL"
    return Sql(f"""
        INSERT INTO taskmill_jobs (
            id, payload, job_key, group_name, task, queue, urgency, cost, cost_class, options, headers, unique_for,
            group_limit, parent_id, submitted_at, due_at, sort_key, holds_key, place, status, detail)
        SELECT id, payload, job_key, group_name, task, routed, urgency, cost, cost_class, options, headers, unique_for,
            group_limit, parent_id, submitted_at, due_at, {sort_key("routed")},
            CASE WHEN job_key IS NULL THEN 0 ELSE 1 END,
            CASE WHEN {in_line} THEN 1 ELSE 0 END,
            CASE WHEN stage <> '' THEN stage WHEN due_at > now THEN 'delayed'
                 WHEN group_name IS NOT NULL THEN 'held' ELSE 'ready' END,
            CASE WHEN stage = 'held' THEN 'dependency' WHEN {in_line} THEN 'group' ELSE '' END
        FROM (
            SELECT given.*, {{now}} AS now,
                -- A microsecond apart, so that the store's own clock orders the jobs of one statement too.
                {{now}} + (n - 1) * CAST(1e-6 AS float8) AS submitted_at,
                CASE WHEN start_at > {{now}} THEN start_at ELSE {{now}} + delay END AS due_at,
                COALESCE((SELECT queue FROM taskmill_routes WHERE task = given.task), given.queue) AS routed
            FROM (SELECT {given}) AS given
            -- Or the planner would copy these subqueries to every place that uses their value.
            {{postgres OFFSET 0}}
        ) AS job WHERE true
        {_SKIP_TAKEN_KEYS * labelled}""")


_INSERT = {(shape, labelled): _insert(shape, labelled) for shape in get_args(_Shape) for labelled in (True, False)}
# A job that is routed goes in a second time, and finds its payload there.
_INSERT_PAYLOADS = Sql("""
    INSERT INTO taskmill_payloads (job_id, body) SELECT id, body FROM {rows id:text body:text} WHERE true
    ON CONFLICT DO NOTHING""")
_HOLDERS = """
    SELECT j.task, j.job_key, j.id, j.status, COALESCE(j.finished_at + j.unique_for <= {now}, false)
    FROM {rows task:text job_key:text} CROSS JOIN taskmill_jobs j
    WHERE j.id = (SELECT id FROM taskmill_jobs WHERE holds_key = 1 AND job_key = r.job_key AND task = r.task)"""
_READ_HOLDERS = Sql(_HOLDERS)
# A waiting job must not start before the transaction that asks for its rerun has committed.
_LOCK_HOLDERS = Sql(_HOLDERS + " {postgres FOR SHARE OF j}")
_FREE_KEYS = Sql("UPDATE taskmill_jobs SET holds_key = 0, detail = '' WHERE id {any ids}")
_EXISTING = Sql("SELECT id FROM taskmill_jobs WHERE id {any ids}")
_KEEP_FROM_PRUNING = Sql("SELECT id FROM taskmill_jobs WHERE id {any ids} {postgres FOR KEY SHARE}")
_INSERT_EDGES = Sql("""
    INSERT INTO taskmill_edges (child, ordinal, parent, kind)
    SELECT child, ordinal, parent, kind FROM {rows child:text ordinal:integer parent:text kind:text}""")


def is_single_statement(jobs: Sequence[NewJob]) -> bool:
    size = 0
    for _, payload, key, group, template in jobs:
        if key is not None or group is not None or template.edges or len(payload) > _LONGEST_INLINE_PAYLOAD:
            return False
        size += len(payload)
    return len(jobs) <= _ROWS_PER_STATEMENT and size <= _BYTES_PER_STATEMENT


def insert(jobs: Sequence[NewJob], *, maybe_stored: bool = False) -> Procedure[dict[str, str]]:
    """Store the jobs. Returns, for each that was a duplicate by key, the id of the job that holds the key.

    With `maybe_stored`, an earlier try may have committed without its answer arriving.
    """
    if maybe_stored:
        stored = {id for (id,) in (yield _EXISTING(ids=[job[0] for job in jobs]))}
        jobs = [job for job in jobs if job[0] not in stored]
    yield from _require_parents(jobs)
    duplicates: dict[str, str] = {}
    while jobs:
        refused = yield from _insert_rows(jobs)
        jobs = (yield from _settle_keys(refused, duplicates)) if refused else ()
    return duplicates


def _require_parents(jobs: Sequence[NewJob]) -> Procedure[None]:
    edge_lists = {id(job[4].edges): job[4].edges for job in jobs if job[4].edges}
    missing = {parent for edges in edge_lists.values() for parent, _ in edges}
    # Twice, because the locking read misses a job that a worker is placing at that moment.
    for statement in (_KEEP_FROM_PRUNING, _EXISTING):
        if missing:
            missing -= {id for (id,) in (yield statement(ids=list(missing)))}
    if missing:
        raise JobNotFound(f"depends_on names the job {min(missing)!r}, which is not in the store")


def _insert_rows(jobs: Sequence[NewJob]) -> Procedure[list[NewJob]]:
    """Returns the jobs whose key was taken."""
    refused: list[NewJob] = []
    for chunk in _chunks(jobs):
        first = chunk[0][4]
        shared = all(job[4] is first for job in chunk)
        labelled = any(job[2] is not None or job[3] is not None for job in chunk)
        inserted = yield _insertion(chunk, shared, labelled)
        if labelled and len(inserted) < len(chunk):
            ids = {id for (id,) in inserted}
            refused += [job for job in chunk if job[0] not in ids and job[2] is not None]
            chunk = [job for job in chunk if job[0] in ids]
        if large := [job[:2] for job in chunk if len(job[1]) > _LONGEST_INLINE_PAYLOAD]:
            yield _INSERT_PAYLOADS(rows=large)
        if labelled:
            yield from signal("group", (job[3] for job in chunk if job[3] is not None))
        if first.edges or not shared:
            yield from _link([job for job in chunk if job[4].edges])
    return refused


def _insertion(jobs: Sequence[NewJob], shared: bool, labelled: bool) -> Query:
    width = 4 if labelled else 2
    rows: list[Row] = [
        job[:width] if len(job[1]) <= _LONGEST_INLINE_PAYLOAD else (job[0], None, *job[2:width]) for job in jobs
    ]
    if not shared:
        rows = [(*row, *job[4][: len(_STORED)]) for row, job in zip(rows, jobs, strict=True)]
        return _INSERT["mixed", labelled](rows=rows)
    constants = jobs[0][4]._asdict()
    if len(rows) > 1:
        return _INSERT["alike", labelled](rows=rows, **constants)
    constants.update(zip(_OWN, rows[0], strict=False))
    return _INSERT["one", labelled], constants


def _chunks(jobs: Sequence[NewJob]) -> list[Sequence[NewJob]]:
    size = max(1, min(_ROWS_PER_STATEMENT, _BYTES_PER_STATEMENT * len(jobs) // sum([len(job[1]) for job in jobs])))
    return [jobs[start : start + size] for start in range(0, len(jobs), size)]


def _link(jobs: list[NewJob]) -> Procedure[None]:
    # Other kinds count down from -1, which leaves the ordinals of `depends_on` as they were given.
    rows = [
        (job[0], {"needs": ordinal, "follows": -1, "mirrors": -2}[kind], parent, kind)
        for job in jobs
        for ordinal, (parent, kind) in enumerate(job[4].edges)
    ]
    for start in range(0, len(rows), 10 * _ROWS_PER_STATEMENT):
        yield _INSERT_EDGES(rows=rows[start : start + 10 * _ROWS_PER_STATEMENT])
    yield from signal("job", (job[0] for job in jobs))


def _settle_keys(jobs: list[NewJob], duplicates: dict[str, str]) -> Procedure[list[NewJob]]:
    """Join each job to the holder of its key, or free that key. Returns the jobs to insert after all."""
    statement = _LOCK_HOLDERS if any(job[4].rerun for job in jobs) else _READ_HOLDERS
    keys = sorted({(job[4].task, job[2] or "") for job in jobs})
    holders: dict[tuple[str, str | None], Row] = {}
    for start in range(0, len(keys), _ROWS_PER_STATEMENT):
        holders |= {(row[0], row[1]): row for row in (yield statement(rows=keys[start : start + _ROWS_PER_STATEMENT]))}
    again: list[NewJob] = []
    freed = []
    for job in jobs:
        id, payload, key, group, template = job
        holder = holders.get((template.task, key))
        if holder is None:  # it finished a moment ago
            again.append(job)
        elif holder[4]:
            freed.append(holder[2])
            again.append(job)
        elif template.rerun and holder[3] == "running":
            # The new job takes the key over, so further submissions join it instead of the running one.
            freed.append(holder[2])
            edges = (*(edge for edge in template.edges if edge[1] != "follows"), (holder[2], "follows"))
            again.append((id, payload, key, group, template._replace(edges=edges, stage=template.stage or "held")))
        else:
            duplicates[id] = holder[2]
    if freed:
        yield _FREE_KEYS(ids=freed)
    return again
