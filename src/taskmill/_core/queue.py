"""`TaskQueue`: the public face of the in-memory queue."""

import itertools
from collections.abc import Callable, Iterable
from types import TracebackType
from typing import Self, Unpack

from taskmill._core.backlog import ORDERS, Order
from taskmill._core.durations import Duration, to_seconds
from taskmill._core.engine import Engine
from taskmill._core.events import Event, Middleware
from taskmill._core.info import CloseReport, JobInfo, Stats, Status, ThreadStats
from taskmill._core.intake import WHEN_FULL, Intake, WhenFull
from taskmill._core.options import (
    JobOptions,
    check_callable,
    check_choice,
    check_count,
    check_defaults,
    check_name,
    check_rate,
    did_you_mean,
)
from taskmill._core.submitter import Submitter

_SETTINGS = ("concurrency", "max_waiting", "when_full", "order", "name", "rate", "middleware")


class Closable(Submitter):
    """What `TaskQueue` and `Router` share."""

    async def join(self) -> None:
        """Wait until no job is waiting or running."""
        await self._backend.join()

    async def close(self, timeout: Duration | None = None) -> CloseReport:
        """Refuse new outside jobs, finish the rest, and at the timeout interrupt what is left."""
        seconds = None if timeout is None else to_seconds("timeout", timeout, endless=True)
        report: CloseReport = await self._backend.close(seconds)
        return report

    async def __aenter__(self) -> Self:
        self._backend.claim_running_loop()
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        await self.close(None if kind is None else 0)


class TaskQueue(Closable):
    """Runs up to `concurrency` jobs at once, in this process. Job options given here are the defaults.

    It may be built outside a loop, and belongs to the loop on which it is first used.
    """

    _backend: Intake

    def __init__(
        self,
        concurrency: int = 16,
        *,
        max_waiting: int = 10_000,
        when_full: WhenFull = "wait",
        order: Order = "fifo",
        name: str = "default",
        rate: tuple[int, Duration] | None = None,
        middleware: Iterable[Middleware] = (),
        **options: Unpack[JobOptions],
    ) -> None:
        for option in options.keys() - JobOptions.__annotations__.keys():
            if hint := did_you_mean(option, [*_SETTINGS, *JobOptions.__annotations__]):
                raise TypeError(f"unknown option {option!r}{hint}")
        if options.get("unique_for") is not None:
            raise TypeError("unique_for is an option of stored jobs; it needs a DurableQueue")
        if not isinstance(middleware, Iterable):
            raise TypeError(f"middleware must be a list of functions, got {middleware!r}")
        settings = (
            check_name("name", name),
            check_count("concurrency", concurrency),
            check_choice("order", order, ORDERS),
            None if rate is None else check_rate(rate),
            tuple(check_callable("middleware", layer) for layer in middleware),
        )
        self._overrides = None
        self._backend = Intake(
            lambda: Engine(*settings),
            check_defaults(options),
            check_count("max_waiting", max_waiting, 0, float("inf")),
            check_choice("when_full", when_full, WHEN_FULL),
        )
        self._backend.engine.front = self

    @property
    def name(self) -> str:
        return self._backend.engine.name

    @property
    def concurrency(self) -> int:
        return self._backend.engine.concurrency

    def pause(self) -> None:
        """Start no more jobs. Running ones go on, and submitting still works."""
        self._set_paused(True)

    def resume(self) -> None:
        self._set_paused(False)

    def resize(self, concurrency: int) -> None:
        """Change the number of slots. When it shrinks, running jobs finish first."""
        engine = self._engine_here()
        engine.concurrency = check_count("concurrency", concurrency)
        engine.count_slots()

    def clear(self) -> int:
        """Cancel every waiting job, and return how many there were."""
        engine = self._engine_here()
        return sum(engine.outcomes.stop(job, Status.CANCELLED, None) for job in list(engine.waiting_jobs()))

    def subscribe(self, callback: Callable[[Event], object]) -> Callable[[], None]:
        """Call `callback(event)` on the loop at each step of every job. Returns a function that stops it."""
        return self._backend.engine.subscribers.add(callback)

    def jobs(self, limit: int | None = None) -> list[JobInfo]:
        """The unfinished jobs: running ones first, longest-running at the top."""
        engine = self._engine_here()
        engine.threads.recall()
        count = None if limit is None else check_count("limit", limit, 0)
        return [job.info() for job in itertools.islice(itertools.chain(engine.running, engine.waiting_jobs()), count)]

    def stats(self) -> Stats:
        """Counts and timings. Any thread may ask."""
        intake = self._backend
        engine, tally, threads = intake.engine, intake.engine.tally, intake.engine.threads
        closed = intake.lifetime.closing.is_set()
        return Stats(
            name=engine.name,
            waiting=engine.ready + len(engine.held),
            running=len(engine.running),
            completed=tally.completed,
            failed=tally.others[Status.FAILED],
            timed_out=tally.others[Status.TIMED_OUT],
            cancelled=tally.others[Status.CANCELLED],
            interrupted=tally.others[Status.INTERRUPTED],
            retried=tally.retried,
            concurrency=engine.concurrency,
            max_waiting=intake.max_waiting,
            free_slots=max(0, engine.concurrency - len(engine.running)),
            free_capacity=max(0, intake.max_waiting - engine.ready - len(engine.held)),
            paused=engine.paused and not closed,
            closed=closed,
            threads=ThreadStats(len(threads.alive), threads.peak, len(threads.abandoned)),
            wait_time=tally.wait_time(),
            run_time=tally.run_time(),
        )

    def _set_paused(self, paused: bool) -> None:
        engine = self._engine_here()
        if not self._backend.lifetime.closing.is_set():
            engine.paused = paused
            engine.count_slots()

    def _engine_here(self) -> Engine:
        self._backend.lifetime.check_thread()
        return self._backend.engine

    def __repr__(self) -> str:
        stats = self.stats()
        return f"<TaskQueue {stats.name!r} running={stats.running}/{stats.concurrency} waiting={stats.waiting}>"
