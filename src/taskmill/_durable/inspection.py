"""The calls of `DurableQueue` that read a store for people."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from typing import Any, TypedDict, Unpack

from taskmill._core.durations import Duration, to_seconds
from taskmill._core.info import Status
from taskmill._core.options import check_choice, check_count, check_name, did_you_mean, label_for
from taskmill._durable.codec import stored_spec
from taskmill._durable.handle import not_found
from taskmill._durable.ids import clean_id
from taskmill._durable.producer import Producer
from taskmill._durable.recipes import stored_label
from taskmill._durable.values import from_json
from taskmill._durable.views import (
    ErrorInfo,
    FailedAttempt,
    FailureGroup,
    JobDetails,
    Period,
    QueueStats,
    ScheduleInfo,
    StoredJobInfo,
    StoreStats,
    WorkerInfo,
    job_info,
    moment,
    public_status,
)
from taskmill._stores.procedures import reading, schedules
from taskmill._stores.procedures.claiming import Settings
from taskmill._stores.procedures.common import FINAL, WAITING
from taskmill._stores.procedures.pruning import HISTORY_SECONDS
from taskmill._stores.procedures.reading import Filter
from taskmill._stores.sql import Procedure

TaskOrName = Callable[..., Any] | str

LARGEST_PAGE = 10_000
UNSUCCESSFUL = ("failed", "timed_out")
_PERIOD = 10
_COUNTED = ("waiting", "running", *FINAL, "ready", "delayed")


class JobFilter(TypedDict, total=False):
    """Which jobs a call is about. A job must match all that is given."""

    status: Status | str | Iterable[Status | str] | None
    task: TaskOrName | None
    queue: str | None
    key: str | None
    error_type: str | None
    worker: str | None


def name_of(task: TaskOrName) -> str:
    return check_name("task", task) if isinstance(task, str) else stored_spec(task).name


def check_filter(given: JobFilter) -> Filter:
    for name in given.keys() - JobFilter.__annotations__.keys():
        raise TypeError(f"unknown filter {name!r}{did_you_mean(name, JobFilter.__annotations__)}")
    statuses = None
    if (status := given.get("status")) is not None:
        chosen = [
            check_choice("status", each, list(Status)) for each in ([status] if isinstance(status, str) else status)
        ]
        statuses = {stored for each in chosen for stored in (WAITING if each is Status.WAITING else (each.value,))}
    if given.get("error_type") is not None:
        statuses = set(UNSUCCESSFUL) if statuses is None else statuses.intersection(UNSUCCESSFUL)
    queue, detail, owner = (
        None if value is None else check_name(name, value)
        for name, value in (
            ("queue", given.get("queue")),
            ("error_type", given.get("error_type")),
            ("worker", given.get("worker")),
        )
    )
    task = None if (named := given.get("task")) is None else name_of(named)
    return Filter(statuses, task, queue, detail, stored_label(label_for("key", given.get("key"), (), None)), owner)


class Inspection:
    _backend: Producer

    async def jobs(
        self, *, limit: int = 100, before: str | None = None, **filters: Unpack[JobFilter]
    ) -> list[StoredJobInfo]:
        """The newest jobs that match. For the next page, pass the last id as `before`."""
        wanted, most = check_filter(filters), check_count("limit", limit, 1, LARGEST_PAGE)
        start = None if before is None else clean_id(before)
        return list(map(job_info, await self._backend.session().read(lambda: reading.search(wanted, start, most))))

    async def count(self, **filters: Unpack[JobFilter]) -> int:
        """How many jobs match."""
        wanted = check_filter(filters)
        return await self._backend.session().read(lambda: reading.count(wanted))

    async def details(self, id: str) -> JobDetails:
        """A job's arguments, result, failed attempts and dependencies. Raises `JobNotFound`."""
        return await self._backend.session().read(lambda: _details(clean_id(id)))

    async def stats(self, queue: str | None = None) -> StoreStats:
        """Counts for the whole store, or for one queue, with the same for each queue in `.queues`."""
        wanted = check_filter({"queue": queue})
        return await self._backend.session().read(lambda: _stats(wanted))

    async def history(self, last: Duration = 600, queue: str | None = None) -> list[Period]:
        """Activity in periods of ten seconds, oldest first, for up to the last hour."""
        seconds = min(to_seconds("last", last, positive=True), HISTORY_SECONDS - _PERIOD)
        wanted = check_filter({"queue": queue})
        return await self._backend.session().read(lambda: _history(wanted, seconds))

    async def failures(self, limit: int = 100) -> list[FailureGroup]:
        """Failed and timed-out jobs by task and type of error, the largest group first."""
        most = check_count("limit", limit, 1, LARGEST_PAGE)
        return await self._backend.session().read(lambda: _failures(most))

    async def workers(self) -> list[WorkerInfo]:
        """The workers that have neither stopped nor been given up for dead."""
        rows, jobs = await self._backend.session().read(reading.workers)
        running: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for _, queue, _, status, _, owner in jobs:
            running[owner][queue] += status == "running"
        return [
            WorkerInfo(
                id=id,
                host=host,
                pid=pid,
                tasks=from_json(tasks),
                slots=from_json(slots),
                running=dict(running[id]),
                started_at=moment(started_at),
                last_heartbeat=moment(seen_at),
                heartbeat_age=max(0.0, age),
                alive=bool(alive),
            )
            for id, host, pid, tasks, slots, started_at, seen_at, alive, age in rows
        ]

    async def schedules(self) -> list[ScheduleInfo]:
        return [
            ScheduleInfo(
                name=name,
                task=task,
                cron=cron,
                timezone=timezone,
                every=every,
                overlap=bool(overlap),
                declared=bool(declared),
                paused=bool(paused),
                args=from_json(payload)[0],
                kwargs=from_json(payload)[1],
                next_at=moment(next_at),
                last_at=moment(last_at),
                last_job=last_job,
            )
            for name, task, cron, timezone, every, overlap, declared, paused, payload, next_at, last_at, last_job in (
                await self._backend.session().read(schedules.listing)
            )
        ]


def _details(id: str) -> Procedure[JobDetails]:
    row = (yield from reading.jobs([id])).get(id)
    background = yield from reading.background(id)
    if row is None or background is None:
        raise not_found(id)
    (payload, submitted_by), errors, parents, children = background
    try:
        args, kwargs = from_json(payload)
    except ValueError, TypeError:  # a row that was damaged must still be seen
        args, kwargs = [payload], {}
    return JobDetails(
        info=job_info(row),
        args=args,
        kwargs=kwargs,
        result=from_json(row.outcome) if row.status == "completed" and row.outcome is not None else None,
        failed_attempts=[
            FailedAttempt(
                attempt=attempt,
                started_at=moment(started_at),
                failed_at=moment(failed_at),
                worker=worker,
                error=ErrorInfo(*from_json(error)),
            )
            for attempt, started_at, failed_at, worker, error in errors
        ],
        submitted_by=submitted_by,
        depends_on=list(map(job_info, parents)),
        dependants=list(map(job_info, children)),
    )


def _stats(wanted: Filter) -> Procedure[StoreStats]:
    settings = {name: Settings(*rest) for name, *rest in (yield from reading.queues())}
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    tasks: defaultdict[str, defaultdict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    waits: defaultdict[str, float] = defaultdict(float)
    for bucket, count in (yield from reading.counts(wanted)).items():
        status = public_status(bucket.status).value
        counts[bucket.queue].update(dict.fromkeys({status, bucket.status}, count))
        tasks[bucket.queue][bucket.task][status] += count
        if bucket.status == "ready":
            waits[bucket.queue] = max(waits[bucket.queue], (yield from reading.longest_wait(bucket)))
    now, activity = yield from reading.history(60)
    seconds = now - (now - 60) // _PERIOD * _PERIOD
    finished: Counter[str] = Counter()
    for _, name, status, _, entered, _ in activity:
        finished[name] += int(entered) if status in FINAL else 0
    served = {name for row in (yield from reading.worker_rows()) for name in from_json(row[4])}
    queues = {}
    for name in sorted({*counts, *settings, *served} if wanted.queue is None else {wanted.queue}):
        paused, order, limit, starts, period = settings.get(name, Settings())
        queues[name] = QueueStats(
            name=name,
            paused=bool(paused),
            order=order,
            limit=limit,
            rate=(starts, period) if starts and period else None,
            tasks={task: dict(by_status) for task, by_status in sorted(tasks[name].items())},
            throughput=finished[name] / seconds,
            oldest_wait=waits[name],
            **{field: counts[name][field] for field in _COUNTED},
        )
    return StoreStats(
        queues=queues,
        routes=(yield from reading.routes()),
        throughput=sum(queue.throughput for queue in queues.values()),
        oldest_wait=max(waits.values(), default=0.0),
        **{field: sum(counts[name][field] for name in queues) for field in _COUNTED},
    )


def _history(wanted: Filter, seconds: float) -> Procedure[list[Period]]:
    backlog = yield from reading.count(wanted._replace(statuses=WAITING))
    now, rows = yield from reading.history(seconds)
    entered: defaultdict[int, Counter[str]] = defaultdict(Counter)
    growth: Counter[int] = Counter()
    waited: defaultdict[int, float] = defaultdict(float)
    for period, queue, status, change, arrivals, wait in rows:
        if wanted.queue in (None, queue):
            entered[period][status] += int(arrivals)
            growth[period] += int(change) if status in WAITING else 0
            waited[period] += wait
    periods = []
    current = int(now) // _PERIOD * _PERIOD
    for start in range(current, min(int(now - seconds), current - 1), -_PERIOD):
        claims = entered[start]["running"]
        periods.append(
            Period(
                start=moment(start),
                seconds=min(_PERIOD, now - start),
                completed=entered[start]["completed"],
                failed=sum(entered[start][status] for status in UNSUCCESSFUL),
                backlog=max(0, backlog),
                mean_wait=max(0.0, waited[start] / claims) if claims else None,
            )
        )
        backlog -= growth[start]
    return periods[::-1]


def _failures(most: int) -> Procedure[list[FailureGroup]]:
    buckets = yield from reading.counts(Filter(UNSUCCESSFUL))
    sizes: Counter[tuple[str, str]] = Counter()
    for bucket, count in buckets.items():
        sizes[bucket.task, bucket.detail] += count
    groups = []
    for (task, error_type), count in sizes.most_common(most):
        members = [bucket for bucket in buckets if (bucket.task, bucket.detail) == (task, error_type)]
        for row in (yield from reading.latest_in(members)):
            groups.append(FailureGroup(task=task, error_type=error_type, count=count, latest=job_info(row)))
    return groups
