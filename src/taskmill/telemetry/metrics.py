"""Prometheus metrics."""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from weakref import WeakKeyDictionary

from taskmill import DurableQueue, Event, Router, TaskQueue, Worker

try:
    from prometheus_client import REGISTRY, CollectorRegistry, Counter, Histogram, Metric, generate_latest
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("metrics need prometheus-client: pip install 'taskmill[metrics]'") from error

from taskmill.telemetry.gauges import Runner, runner_gauges, store_gauges

__all__ = ["CONTENT_TYPE", "render_metrics", "track_metrics"]

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_BUCKETS = (0.001, 0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 60, 300, 900, 3600)
_ENDS_AN_ATTEMPT = ("completed", "failed", "timed_out", "retrying")


async def render_metrics(source: DurableQueue | Runner) -> bytes:
    """Prometheus text: the present state of `source`, and what `track_metrics` has counted in this process."""
    if isinstance(source, DurableQueue):
        families = store_gauges(await source.stats(), await source.workers())
    else:
        families = runner_gauges([_checked(source)])
    if (tracker := _trackers.get(REGISTRY)) is not None:
        families += tracker.counted()
    registry = CollectorRegistry()
    registry.register(_Snapshot(families))
    return generate_latest(registry)


def track_metrics(source: Runner, registry: CollectorRegistry = REGISTRY) -> Callable[[], None]:
    """Count and time the jobs that `source` runs, in prometheus-client's registry. Returns a function that stops it."""
    _checked(source)
    if (tracker := _trackers.get(registry)) is None:
        tracker = _Tracker()
        registry.register(tracker)
        _trackers[registry] = tracker
    sources = tracker.sources
    if source not in sources:
        sources[source] = source.subscribe(tracker.record)

    def stop() -> None:
        if source in sources:
            sources.pop(source)()

    return stop


def _checked(source: Runner) -> Runner:
    if not isinstance(source, (TaskQueue, Router, Worker)):
        raise TypeError(f"the source must be what runs the jobs (a TaskQueue, Router or Worker), got {source!r}")
    return source


class _Tracker:
    """A registry takes each name once, so all of its sources share one of these."""

    def __init__(self) -> None:
        self.sources: dict[Runner, Callable[[], None]] = {}
        labels = ("queue", "task")
        self._events = Counter("taskmill_job_events", "Steps in the lives of jobs.", (*labels, "event"), registry=None)
        self._waits, self._runs = (
            Histogram(name, meaning, labels, buckets=_BUCKETS, registry=None)
            for name, meaning in (
                ("taskmill_wait_seconds", "How long jobs waited for their first attempt."),
                ("taskmill_run_seconds", "How long attempts ran."),
            )
        )

    def record(self, event: Event) -> None:
        info = event.job.info()
        self._events.labels(info.queue, info.task, event.kind).inc()
        if info.started_at is None:
            return
        if event.kind == "started" and info.attempts == 1:
            self._waits.labels(info.queue, info.task).observe((info.started_at - info.submitted_at).total_seconds())
        elif event.kind in _ENDS_AN_ATTEMPT:
            seconds = info.run_time or (datetime.now(UTC) - info.started_at).total_seconds()
            self._runs.labels(info.queue, info.task).observe(seconds)

    def counted(self) -> list[Metric]:
        return [*self._events.collect(), *self._waits.collect(), *self._runs.collect()]

    def collect(self) -> Iterable[Metric]:
        return [*runner_gauges(list(self.sources)), *self.counted()]


class _Snapshot:
    def __init__(self, families: list[Metric]) -> None:
        self._families = families

    def collect(self) -> Iterable[Metric]:
        return self._families


_trackers: WeakKeyDictionary[CollectorRegistry, _Tracker] = WeakKeyDictionary()
