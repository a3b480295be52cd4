"""With a million jobs stored, no statement's work depends on how many there are.

Work is counted, never timed: rows that the plan's nodes read on PostgreSQL, steps of the machine on SQLite.
"""

import contextlib
import importlib
import json
import pkgutil
import sqlite3
import time

import asyncpg
import pytest

from taskmill._core.timetable import Timetable
from taskmill._durable.recipes import scheduled_job
from taskmill._stores import postgres, procedures
from taskmill._stores.procedures import (
    claiming,
    control,
    dependencies,
    finishing,
    leases,
    lending,
    placing,
    pruning,
    reading,
    schedules,
    submitting,
)
from taskmill._stores.procedures.claiming import Claim, Claimed
from taskmill._stores.procedures.common import FINAL, WAITING
from taskmill._stores.procedures.reading import Bucket, Filter
from taskmill._stores.procedures.submitting import Template
from taskmill._stores.sql import Sql, drive, drive_async
from tests.stores.bench import ids_of, new_jobs, open_bench, verdict

pytestmark = pytest.mark.timeout(900)

ROWS = 1_000_000
SMALLEST_KIND = 20_000
"""The fill has at least this many rows of each kind, so a statement that reads all of one kind is over budget."""
BUDGET = 3000
STEPS_PER_ROW = 10
"""SQLite takes at least half this many steps to pass over a row."""

# Statements that take a large batch on purpose, and how many rows they may touch for it.
BATCHED = {
    "claiming._BY_RESPONSE_RATIO": 12 * claiming._MOST_COST_CLASSES,
    "dependencies._EDGES_OF_PARENTS": 4 * dependencies.EDGES_PER_TURN,
    "dependencies._REST_OF_EDGES": 4 * dependencies.EDGES_PER_TURN,
    "reading._WALK_TO_READY": 15_000,
    "reading._SUMMARIES": 10_000,
    "pruning._OLDEST": 5 * pruning.BATCH,
}
EXEMPT = {
    "placing._SKIP_DELAYS": "it is for tests, and changes every delayed job on purpose",
}

# From each row number on: status, detail and queue. The ready jobs of `stale` lie below all the history.
LAYERS = [
    (0, "ready", "", "stale"),
    (6_000, "failed", "Oops", "q"),
    (40_000, "completed", "unique", "q"),
    (80_000, "completed", "", "q"),
    (640_000, "cancelled", "", "q"),
    (660_000, "unrouted", "", "q"),
    (680_000, "suspect", "", "q"),
    (700_000, "delayed", "", "q"),
    (740_000, "held", "dependency", "q"),
    (780_000, "held", "group", "q"),
    (820_000, "ready", "", "one_class"),
    (880_000, "ready", "", "q"),
]


def old_id(number):
    return f"0{10_000_000 + number}"


def id_sql(number):
    return f"'0' || (10000000 + {number})"


HUB, FAN_IN, CLOSED_HUB = old_id(100_000), old_id(779_999), old_id(100_001)


def numbers(dialect, start, stop):
    if dialect == "postgres":
        return f"generate_series({start}, {stop - 1}) AS n"
    counting = f"SELECT {start} UNION ALL SELECT n + 1 FROM s WHERE n < {stop - 1}"
    return f"(WITH RECURSIVE s(n) AS ({counting}) SELECT n FROM s)"


def fill(dialect):
    now = time.time()
    for (start, status, detail, queue), (stop, *_) in zip(LAYERS, [*LAYERS[1:], (ROWS,)], strict=True):
        at, in_line = f"{now - 5000} + n * 0.001", detail == "group"
        task = "'a'" if queue == "stale" else "'unknown'" if status == "unrouted" else "substr('abc', n % 3 + 1, 1)"
        sort_key = 0 if queue == "one_class" else at
        yield f"""
            INSERT INTO taskmill_jobs (id, task, queue, status, detail, urgency, sort_key, cost, cost_class,
                submitted_at, due_at, finished_at, unique_for, group_limit, place, holds_key, job_key, group_name,
                parent_id, payload)
            SELECT {id_sql("n")}, {task}, '{queue}', '{status}', '{detail}', 0, {sort_key}, 1, 0, {at},
                {at} + {1e6 * (status == "delayed")}, {at if status in FINAL else "NULL"}, 1e9, 1, {int(in_line)},
                {int(detail == "unique")}, {"'key' || n" if detail else "NULL"}, {"'huge'" if in_line else "NULL"},
                {f"'{HUB}'" if in_line else "NULL"}, '[[],{{}}]'
            FROM {numbers(dialect, start, stop)}"""
    edges = "INSERT INTO taskmill_edges (child, ordinal, parent, kind, pending) SELECT"
    some = numbers(dialect, 0, SMALLEST_KIND)
    yield f"{edges} {id_sql('740000 + n')}, 0, '{HUB}', 'needs', 1 FROM {some}"
    yield f"{edges} {id_sql('760000 + n')}, 0, {id_sql('900000 + n')}, 'needs', 1 FROM {some}"
    yield f"{edges} {id_sql('200000 + n')}, 0, '{CLOSED_HUB}', 'needs', 0 FROM {some}"
    # All but the last parent of the fan-in have completed.
    yield f"{edges} '{FAN_IN}', 1 + n, {id_sql('300000 + n')}, 'needs', (n + 1) / {SMALLEST_KIND} FROM {some}"
    yield f"UPDATE taskmill_edges SET pending = 0 WHERE child = '{FAN_IN}' AND ordinal = 0"
    yield f"""INSERT INTO taskmill_errors (job_id, attempt, failed_at, error)
              SELECT {id_sql("6000 + n")}, 1, 0, '["Oops","",""]' FROM {some}"""
    yield f"INSERT INTO taskmill_payloads SELECT {id_sql('80000 + n')}, '[[],{{}}]' FROM {some}"
    yield f"INSERT INTO taskmill_progress SELECT {id_sql('80000 + n')}, '[1,1,null]' FROM {some}"


def claim(most=5, tasks=("a",), queue="q", **choice):
    rows, _, _ = yield from claiming.claim_checked(Claim("w", queue, list(tasks), most, **choice))
    assert rows
    return list(map(Claimed._make, rows))


def insert(count=1, **options):
    jobs = new_jobs(count, **options)
    yield from submitting.insert(jobs)
    return [job[0] for job in jobs]


def working():
    yield from leases.register("other", "host", 1, "[]", "{}", 30.0)
    yield from claiming.look("q", ["a", "absent"])
    yield from claiming.look("empty", ["a", "b"])
    yield from claiming.claim_plain(Claim("w", "q", ["absent"], 5))
    yield from claim(tasks=("a", "b", "absent"), after=(0, time.time() - 4100))
    yield from claim(1, suspect=True)
    yield from claim(tasks="abc", ids=[old_id(950_000)])
    settings = {"paused": 0, "running_limit": 100, "rate_starts": 100, "rate_period": 1.0}
    yield from control.configure("q", settings)
    yield Sql("INSERT INTO taskmill_starts VALUES ('q', 0, 0, 100)")()
    jobs = yield from claim(6)
    yield from finishing.report_progress([(jobs[0].id, jobs[0].token, "[1,2,null]")])
    yield from finishing.complete(jobs[0].id, jobs[0].token, "1")
    yield from control.abort([jobs[5].id])
    gone = jobs[0]._replace(id="gone")
    statuses = ["completed", "completed", "completed", "failed", "retry"]
    yield from finishing.write_verdicts(list(map(verdict, [gone, *jobs], statuses, strict=False)))
    yield from claiming.owned("w", "q")
    yield from control.resize("w", "q", 3)
    yield from leases.renew("w", "{}")
    yield from lending.trace([old_id(760_000), old_id(790_000), jobs[5].id])
    yield from lending.trace_elsewhere("other", "q")
    yield from reading.workers()
    yield from reading.search(Filter(["running"], owner="w"), None, 20)
    yield from leases.retire("w")
    yield Sql("UPDATE taskmill_workers SET ended_at = 1 WHERE id = 'w'")()
    yield from leases.recover([("other", 0.0)])


def ordering_by_response_ratio():
    """The jobs of `q` are still filed by time, as right after a change of order, so each looks like a class."""
    for queue in ("q", "one_class"):
        yield from control.configure(queue, {"ordering": "response_ratio"})
        yield from claim(1, queue=queue)


def submitting_and_placing():
    yield from submitting.insert(new_jobs(2) + new_jobs(task="b"), maybe_stored=True)
    yield from submitting.insert(new_jobs(group="huge") + new_jobs(3, group="roomy", group_limit=2))
    yield from submitting.insert(new_jobs(2, key="twice") + new_jobs())
    yield from insert(2)
    yield from insert(2, group="roomy")
    yield from submitting.insert([(job[0], f'[["{"x" * 9000}"],{{}}]', *job[2:]) for job in new_jobs()])
    yield from insert(key="key40002")
    first = yield from insert(key="k", urgency=-1)
    yield from claim(1)
    follower = yield from insert(key="k", rerun=True)
    yield from insert(after=[*first, old_id(90_000)])
    yield from insert(after=[old_id(7000)])
    with contextlib.suppress(LookupError):
        yield from insert(after=["gone"])
    yield from placing.agenda(["a", "b"])
    yield from placing.place_jobs(delays=True)
    yield from control.abort(follower)
    yield from insert(stage="unrouted")
    yield from placing.route_named_jobs(["a"], lambda job: (job.id, job.payload, None, None, Template("a", "q")))
    # The last parent of a large fan-in ends, and then a parent of very many.
    yield from finishing.signal("parent", [old_id(300_000 + SMALLEST_KIND - 2)])
    yield from placing.place_jobs(delays=False)
    yield from finishing.signal("parent", [old_id(300_000 + SMALLEST_KIND - 1)])
    yield from placing.place_jobs(delays=False)
    yield from finishing.signal("parent", [CLOSED_HUB])
    yield from placing.place_jobs(delays=False)
    yield from placing.place_jobs(delays=False)


def scheduling():
    times = Timetable(None, "UTC", 60.0)
    yield from schedules.save([schedules.Definition("s", "a", times, False, "[[],{}]", False)], ["b"])
    for _ in range(2):
        yield Sql("UPDATE taskmill_schedules SET next_at = {now} - 1")()
        yield from schedules.tick(["a"], scheduled_job)
    yield from schedules.set_paused("s", True)
    yield from schedules.listing()
    yield from schedules.remove("s")


def managing():
    yield from control.retry([old_id(7000), old_id(640_000)])
    yield from control.abort([old_id(number) for number in (700_000, 740_000, 790_000, 910_000)])
    yield from control.route("a", "elsewhere")
    yield from control.refile([old_id(900_000), old_id(700_001)], "elsewhere")
    yield from control.route("a", None)
    yield from pruning.free_expired_keys()
    ids, _ = yield from pruning.find_old(Bucket("q", "a", "completed", ""), 1.0, old_id(400_000))
    assert (yield from pruning.delete([*ids[:10], HUB], "completed", 1.0, ["completed"])) == 10
    yield from pruning.fold_counts()


def inspecting():
    for wanted in (
        Filter(),
        Filter(WAITING, queue="q"),
        Filter(["failed"], task="b", detail="Oops"),
        Filter(key="key40002"),
        Filter(["completed"], task="a", queue="q", key="key40002"),
    ):
        assert (yield from reading.search(wanted._replace(queue="q"), None, 10))
        assert (yield from reading.count(wanted))
    assert (yield from reading.search(Filter(["completed"]), old_id(300_000), 10))
    yield from reading.jobs([HUB])
    yield from reading.finished_or_missing([HUB, "gone", FAN_IN])
    yield from reading.latest_in([Bucket("q", "a", "failed", "Oops")])
    yield from reading.longest_wait(Bucket("q", "a", "ready", ""))
    for id in (HUB, FAN_IN, old_id(7000)):
        yield from reading.background(id)
    yield from reading.parents(old_id(760_000))
    yield from reading.queues()
    yield from reading.routes()
    yield from reading.history(600)
    yield from reading.left_to_do(["a"], ["q"])


def listing_an_old_backlog():
    """Its cost may follow the size of that backlog, but not of the history above it."""
    found = yield from reading.search(Filter(queue="stale"), None, 2)
    assert ids_of(found) == [old_id(5999), old_id(5998)]


BATCHED["reading._SORT_READY"] = 3 * LAYERS[1][0]
SCENES = [
    working,
    ordering_by_response_ratio,
    submitting_and_placing,
    scheduling,
    managing,
    inspecting,
    listing_an_old_backlog,
]


def statement_names():
    names = {}
    for found in pkgutil.iter_modules(procedures.__path__):
        for name, value in vars(importlib.import_module(f"{procedures.__name__}.{found.name}")).items():
            members = value.values() if isinstance(value, dict) else value if isinstance(value, list) else [value]
            for index, member in enumerate(members):
                if isinstance(member, Sql):
                    names.setdefault(member, f"{found.name}.{name}" + f"[{index}]" * (member is not value))
    return names


def check(measured):
    """`measured` has a statement and its work for each query that ran."""
    names = statement_names()
    over = {}
    for statement, work in measured:
        name = names.get(statement) or statement._texts["postgres"]
        if work > max(BATCHED.get(name, BUDGET), over.get(name, 0)):
            over[name] = work
    unused = {names[statement] for statement in names.keys() - {statement for statement, _ in measured}}
    assert (over, unused) == ({}, set(EXEMPT)), "over budget, and never run"


def rows_read(node):
    own = sum(count for name, count in node.items() if name == "Actual Rows" or name.startswith("Rows Removed"))
    return max([own * node["Actual Loops"], *map(rows_read, node.get("Plans", ()))])


async def measure_postgres(connection):
    measured = []

    async def execute(query):
        text, values = query[0].bind("dollar", query[1])
        # Prepared, as the store's statements are, so that it gets the same generic plan.
        await connection.execute(f"SAVEPOINT trial; PREPARE trial AS {text}")
        types = await connection.fetchval(
            "SELECT CAST(parameter_types AS text[]) FROM pg_prepared_statements WHERE name = 'trial'"
        )
        quoted = ", ".join(f"quote_nullable(CAST(${number} AS {kind}))" for number, kind in enumerate(types, 1))
        arguments = f"({', '.join(await connection.fetchrow(f'SELECT {quoted}', *values))})" if values else ""
        explained = await connection.fetchval(
            f"EXPLAIN (ANALYZE, BUFFERS, TIMING OFF, FORMAT JSON) EXECUTE trial{arguments}"
        )
        await connection.execute("ROLLBACK TO trial; DEALLOCATE trial")
        plan = json.loads(explained)[0]["Plan"]
        # Entries that an index scan passes over show only as pages. A lookup takes several.
        pages = plan["Shared Hit Blocks"] + plan["Shared Read Blocks"]
        measured.append((query[0], max(rows_read(plan), pages // 2)))
        return await connection.fetch(text, *values)

    for scene in SCENES:
        await connection.execute("BEGIN")
        await drive_async(scene(), execute)
        await connection.execute("ROLLBACK")
    return measured


async def test_postgres_statements_do_bounded_work_whatever_the_statistics(postgres_url):
    async with open_bench(postgres_url):
        pass
    connection = await asyncpg.connect(postgres_url, statement_cache_size=0)
    try:
        for (table,) in await connection.fetch("SELECT tablename FROM pg_tables WHERE schemaname = 'public'"):
            await connection.execute(f"ALTER TABLE {table} SET (autovacuum_enabled = false), SET UNLOGGED")
        await connection.execute("VACUUM ANALYZE")
        for statement in fill("postgres"):
            await connection.execute(statement)
        await connection.execute(postgres._SET_FOR_SESSION + "; SET idle_in_transaction_session_timeout = 0")
        stale = await measure_postgres(connection)
        await connection.execute("ANALYZE")
        fresh = await measure_postgres(connection)
    finally:
        await connection.close()
    check(stale)
    check(fresh)


def measure_sqlite(connection):
    measured = []
    ticks = []
    connection.set_progress_handler(lambda: ticks.append(None), 10 * STEPS_PER_ROW)

    def execute(query):
        ticks.clear()
        rows = connection.execute(*query[0].bind("sqlite", query[1], time.time())).fetchall()
        measured.append((query[0], 10 * len(ticks)))
        return rows

    for scene in SCENES:
        connection.execute("BEGIN")
        drive(scene(), execute)
        connection.execute("ROLLBACK")
    connection.set_progress_handler(None, 0)
    return measured


async def test_sqlite_statements_do_bounded_work_whatever_the_statistics(sqlite_url, tmp_path):
    async with open_bench(sqlite_url):
        pass
    path = tmp_path / "tasks.db"
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.executescript("PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY; PRAGMA cache_size = -200000")
        for statement in fill("sqlite"):
            connection.execute(statement)
        without_statistics = measure_sqlite(connection)
        connection.execute("ANALYZE")  # the store never does, but the application that shares its file may
        fresh = measure_sqlite(connection)
    path.unlink()
    check(without_statistics)
    check(fresh)
