"""The tables, and the steps from each version to the next. A released step is never edited."""

from taskmill._stores.errors import StoreError
from taskmill._stores.sql import Procedure, Sql
from taskmill._stores.url import Dialect

_TABLES_1 = [
    "CREATE TABLE taskmill_store (version integer NOT NULL)",
    "INSERT INTO taskmill_store VALUES (0)",
    """CREATE TABLE taskmill_jobs (
    id {name} NOT NULL PRIMARY KEY,
    task {name} NOT NULL,
    queue {name} NOT NULL,
    -- Waiting: unrouted (submitted by name), held, delayed, ready, suspect (of killing workers).
    -- Then running, and finally completed, failed, timed_out or cancelled.
    status {name} NOT NULL,
    -- Why it is held, the type of its error, or 'unique' while a completed job keeps its key.
    detail {name} NOT NULL DEFAULT '',
    owner {name},
    -- The fence: it changes whenever the job gains or loses an owner.
    token integer NOT NULL DEFAULT 0,
    -- Minus the priority, so that one ascending index gives the order of claims.
    urgency integer NOT NULL,
    sort_key float8 NOT NULL,
    cost float8 NOT NULL,
    submitted_at float8 NOT NULL,
    due_at float8 NOT NULL,
    started_at float8,
    finished_at float8,
    unique_for float8,
    cost_class integer NOT NULL,
    attempts integer NOT NULL DEFAULT 0,
    retries_used integer NOT NULL DEFAULT 0,
    crashes integer NOT NULL DEFAULT 0,
    group_limit integer NOT NULL,
    -- In its group: 0 not in line, 1 in line, 2 has a place.
    place smallint NOT NULL,
    holds_key smallint NOT NULL,
    abort_requested smallint NOT NULL DEFAULT 0,
    job_key {name},
    group_name {name},
    parent_id {name},
    options text,
    headers text,
    -- JSON: [args, kwargs]. A large one is in taskmill_payloads instead.
    payload text,
    -- JSON: the result, or the error as [type, message, traceback].
    outcome text
)""",
    "CREATE INDEX taskmill_ready ON taskmill_jobs (queue, task, urgency, sort_key, id) WHERE status = 'ready'",
    "CREATE INDEX taskmill_delayed ON taskmill_jobs (due_at) WHERE status = 'delayed'",
    "CREATE INDEX taskmill_owned ON taskmill_jobs (owner, queue) WHERE owner IS NOT NULL",
    "CREATE INDEX taskmill_aborting ON taskmill_jobs (abort_requested) WHERE abort_requested = 1",
    """CREATE INDEX taskmill_at_rest ON taskmill_jobs (status, task, queue, detail, id)
    WHERE (status || '') NOT IN ('ready', 'running')""",
    "CREATE UNIQUE INDEX taskmill_key_holders ON taskmill_jobs (job_key, task) WHERE holds_key = 1",
    "CREATE INDEX taskmill_keys ON taskmill_jobs (job_key, id) WHERE job_key IS NOT NULL",
    "CREATE INDEX taskmill_kept_keys ON taskmill_jobs ((finished_at + unique_for)) WHERE detail = 'unique'",
    # Queries repeat the condition, and SQLite would read `place > 0` as the range to scan: the whole group.
    "CREATE INDEX taskmill_groups ON taskmill_jobs (group_name, place, submitted_at, id) WHERE place <> 0",
    """CREATE INDEX taskmill_children ON taskmill_jobs (parent_id)
    WHERE parent_id IS NOT NULL AND finished_at IS NULL""",
    # SQLite writes a whole row again at each change of status, so large payloads stay out of it.
    "CREATE TABLE taskmill_payloads (job_id {name} NOT NULL PRIMARY KEY, body text NOT NULL)",
    """CREATE TABLE taskmill_edges (
    child {name} NOT NULL,
    ordinal integer NOT NULL,
    parent {name} NOT NULL,
    -- needs (its result), follows (a rerun) or mirrors (a duplicate by key).
    kind text NOT NULL,
    pending smallint NOT NULL DEFAULT 1,
    PRIMARY KEY (child, ordinal)
)""",
    "CREATE INDEX taskmill_edges_by_parent ON taskmill_edges (parent, child, ordinal)",
    "CREATE INDEX taskmill_pending_edges ON taskmill_edges (child) WHERE pending = 1",
    "CREATE TABLE taskmill_signals (n {serial} PRIMARY KEY, kind text NOT NULL, subject {name} NOT NULL)",
    """CREATE TABLE taskmill_errors (
    job_id {name} NOT NULL,
    attempt integer NOT NULL,
    started_at float8,
    failed_at float8 NOT NULL,
    worker text,
    error text NOT NULL
)""",
    "CREATE INDEX taskmill_errors_by_job ON taskmill_errors (job_id, attempt)",
    "CREATE TABLE taskmill_progress (job_id {name} NOT NULL PRIMARY KEY, progress text NOT NULL)",
    """CREATE TABLE taskmill_workers (
    id {name} NOT NULL PRIMARY KEY,
    host text NOT NULL,
    pid integer NOT NULL,
    tasks text NOT NULL,
    slots text NOT NULL,
    started_at float8 NOT NULL,
    seen_at float8 NOT NULL,
    lease float8 NOT NULL,
    ended_at float8
)""",
    """CREATE TABLE taskmill_resizes (
    worker {name} NOT NULL,
    queue {name} NOT NULL,
    slots integer NOT NULL,
    PRIMARY KEY (worker, queue)
)""",
    """CREATE TABLE taskmill_queues (
    name {name} NOT NULL PRIMARY KEY,
    paused smallint NOT NULL DEFAULT 0,
    ordering text NOT NULL DEFAULT 'fifo',
    running_limit integer,
    rate_starts integer,
    rate_period float8
)""",
    """CREATE TABLE taskmill_starts (
    -- Starts are summed into slices of the rate's period, so that a large quota takes few rows.
    queue {name} NOT NULL,
    slice bigint NOT NULL,
    last_at float8 NOT NULL,
    jobs integer NOT NULL,
    PRIMARY KEY (queue, slice)
)""",
    "CREATE TABLE taskmill_routes (task {name} NOT NULL PRIMARY KEY, queue {name} NOT NULL)",
    """CREATE TABLE taskmill_schedules (
    name {name} NOT NULL PRIMARY KEY,
    task {name} NOT NULL,
    cron text,
    timezone text NOT NULL,
    every float8,
    overlap smallint NOT NULL,
    declared smallint NOT NULL,
    payload text NOT NULL,
    paused smallint NOT NULL DEFAULT 0,
    next_at float8 NOT NULL,
    last_at float8,
    last_job {name}
)""",
    """CREATE TABLE taskmill_counts (
    -- Triggers note every change of status here, so that statistics never read the jobs.
    -- Rows are summed into periods of ten seconds, and after an hour into period 0.
    period bigint NOT NULL,
    queue {name} NOT NULL,
    task {name} NOT NULL,
    status {name} NOT NULL,
    detail {name} NOT NULL,
    change bigint NOT NULL,
    entered bigint NOT NULL,
    waited float8 NOT NULL,
    folded smallint NOT NULL DEFAULT 0
)""",
]

# PostgreSQL appends a row per statement, so that no two transactions ever wait for one counter.
_COUNT_FUNCTION = """CREATE FUNCTION taskmill_count_{event}() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO taskmill_counts (period, queue, task, status, detail, change, entered, waited)
    SELECT CAST(floor(date_part('epoch', statement_timestamp()) / 10) AS bigint) * 10, queue, task, status, detail,
           sum(n), greatest(least(sum(n), sum(sum(n)) OVER (PARTITION BY task, status)), 0),
           CASE WHEN sum(n) > 0 AND status = 'running' THEN sum(waited) ELSE 0 END
    FROM ({changes}) AS changes
    GROUP BY queue, task, status, detail HAVING sum(n) <> 0;
    RETURN NULL;
END $$"""
_ARRIVED = "SELECT queue, task, status, detail, 1 AS n, COALESCE(started_at - due_at, 0) AS waited FROM arrived"
_DEPARTED = "SELECT queue, task, status, detail, -1 AS n, 0 AS waited FROM departed"
_POSTGRES_1 = [
    statement
    for event, changes, tables in (
        ("insert", _ARRIVED, "NEW TABLE AS arrived"),
        ("update", f"{_ARRIVED} UNION ALL {_DEPARTED}", "NEW TABLE AS arrived OLD TABLE AS departed"),
        ("delete", _DEPARTED, "OLD TABLE AS departed"),
    )
    for statement in (
        _COUNT_FUNCTION.format(event=event, changes=changes),
        f"CREATE TRIGGER taskmill_count_{event} AFTER {event.upper()} ON taskmill_jobs REFERENCING {tables}\n"
        f"    FOR EACH STATEMENT EXECUTE FUNCTION taskmill_count_{event}()",
    )
] + [
    # Dead rows slow a claim more than a backlog does, so vacuum by their number, not their share.
    "ALTER TABLE taskmill_jobs SET (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 20000)",
    """DO $$ BEGIN
    -- The default compression is several times slower than the rest of a large submission.
    IF EXISTS (SELECT 1 FROM pg_settings WHERE name = 'default_toast_compression' AND 'lz4' = ANY(enumvals)) THEN
        EXECUTE 'ALTER TABLE taskmill_jobs ALTER payload SET COMPRESSION lz4, ALTER outcome SET COMPRESSION lz4';
        EXECUTE 'ALTER TABLE taskmill_payloads ALTER body SET COMPRESSION lz4';
    END IF;
END $$""",
    """DO $$ BEGIN
    EXECUTE 'COMMENT ON TABLE taskmill_store IS ' || quote_literal('taskmill ' || md5(CAST(random() AS text)));
END $$""",
]

# SQLite has one writer at a time, so it adds to the period's row.
_COUNT_ROW = """INSERT INTO taskmill_counts
    VALUES (CAST(strftime('%s', 'now') AS integer) / 10 * 10, {row}.queue, {row}.task, {row}.status, {row}.detail,
            {amounts}, 1)
    ON CONFLICT (period, queue, task, status, detail) DO UPDATE
    SET change = change + excluded.change, entered = entered + excluded.entered, waited = waited + excluded.waited;"""
_COUNT_INSERTED = _COUNT_ROW.format(row="new", amounts="1, 1, 0")
_COUNT_NEW = _COUNT_ROW.format(
    row="new",
    amounts="1, old.status <> new.status, CASE new.status WHEN 'running' THEN new.started_at - new.due_at ELSE 0 END",
)
_COUNT_OLD = _COUNT_ROW.format(row="old", amounts="-1, 0, 0")
_SQLITE_1 = [
    "CREATE UNIQUE INDEX taskmill_counts_by_period ON taskmill_counts (period, queue, task, status, detail)",
    f"CREATE TRIGGER taskmill_count_insert AFTER INSERT ON taskmill_jobs BEGIN\n    {_COUNT_INSERTED}\nEND",
    "CREATE TRIGGER taskmill_count_update AFTER UPDATE OF queue, status, detail ON taskmill_jobs\n"
    "WHEN old.status <> new.status OR old.queue <> new.queue OR old.detail <> new.detail BEGIN\n"
    f"    {_COUNT_OLD}\n    {_COUNT_NEW}\nEND",
    f"CREATE TRIGGER taskmill_count_delete AFTER DELETE ON taskmill_jobs BEGIN\n    {_COUNT_OLD}\nEND",
]

MIGRATIONS: dict[Dialect, list[list[str]]] = {
    "postgres": [
        [table.format(name='text COLLATE "C"', serial="bigserial") for table in _TABLES_1] + _POSTGRES_1,
    ],
    "sqlite": [
        [table.format(name="text", serial="integer") for table in _TABLES_1] + _SQLITE_1,
    ],
}

_HAS_SCHEMA = Sql(
    # A query of the catalogue, unlike to_regclass, sees a table that was made while this waited for the lock.
    """SELECT 1 FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
       WHERE c.relname = 'taskmill_store' AND n.nspname = ANY(current_schemas(false))""",
    sqlite="SELECT 1 FROM sqlite_master WHERE name = 'taskmill_store'",
)
_VERSION = Sql("SELECT version FROM taskmill_store")
_LOCK = Sql("SELECT pg_advisory_xact_lock(7461736, 1)", sqlite="SELECT 1")


def steps_from(dialect: Dialect, version: int) -> list[str]:
    """The statements that bring a store from `version` to the latest."""
    migrations = MIGRATIONS[dialect]
    return [
        statement
        for number, migration in enumerate(migrations[version:], version + 1)
        for statement in (*migration, f"UPDATE taskmill_store SET version = {number}")
    ]


def stored_version(dialect: Dialect, store: str) -> Procedure[int]:
    version: int = (yield _VERSION())[0][0] if (yield _HAS_SCHEMA()) else 0
    if version > len(MIGRATIONS[dialect]):
        raise StoreError(
            f"{store} has schema version {version}, but this taskmill knows only up to "
            f"{len(MIGRATIONS[dialect])}; upgrade taskmill"
        )
    return version


def migrate(dialect: Dialect, store: str) -> Procedure[None]:
    yield _LOCK()
    for statement in steps_from(dialect, (yield from stored_version(dialect, store))):
        yield Sql(statement)()
