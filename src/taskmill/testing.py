"""Testing tasks, and the code that submits them, without a store or a worker."""

import asyncio
import contextlib
import functools
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NamedTuple, Unpack

from taskmill._core.backend import Args, Backend, Kwargs, MakeHandle
from taskmill._core.bridge import Bridge, background
from taskmill._core.context import CURRENT, JobContext
from taskmill._core.errors import QueueClosed
from taskmill._core.future import TaskFuture, mark_retrieved, set_exception, set_result
from taskmill._core.info import JobInfo, Progress, Status
from taskmill._core.options import JobOptions, Options, Overrides, check_callable, check_count, check_defaults
from taskmill._core.submitter import Submitter
from taskmill._durable.codec import DEFAULT_MAX_PAYLOAD, TaskCodec, codec_of, stored_spec
from taskmill._durable.ids import new_ids
from taskmill._durable.recipes import DEFAULT_QUEUE, Recipe, check_storable
from taskmill._durable.stored_job import find_resource
from taskmill._stores.errors import JobFailed
from taskmill._stores.procedures.submitting import NewJob

__all__ = ["Completion", "FakeJob", "RecordedJob", "RecordingQueue", "job_context"]

Task = Callable[..., Any] | str


@dataclass(frozen=True, slots=True)
class RecordedJob:
    """A submitted job. Its arguments have been through JSON and back, so they are what a worker would get."""

    id: str
    task: str
    args: tuple[Any, ...]
    kwargs: Mapping[str, Any]
    queue: str
    key: str | None
    group: str | None
    options: Mapping[str, Any]
    """Those of the queue, the task and the submission, combined. Durations are seconds."""


class _Outcome(NamedTuple):
    status: Status
    value: Any
    """The result, or the error that awaiting raises."""


class _SettledFuture(TaskFuture[Any]):
    def __init__(self, id: str, task: str, queue: str, outcome: _Outcome) -> None:
        super().__init__()
        self._info = JobInfo(id=id, task=task, queue=queue, status=outcome.status, submitted_at=datetime.now(UTC))
        if outcome.status is Status.COMPLETED:
            set_result(self, outcome.value)
        else:
            set_exception(self, outcome.value)
            mark_retrieved(self)

    @property
    def id(self) -> str:
        return self._info.id

    @property
    def status(self) -> Status:
        return self._info.status

    def info(self) -> JobInfo:
        return self._info

    async def abort(self) -> None:
        """Nothing runs, so there is nothing to stop."""


class _Recorder(Backend):
    def __init__(self, defaults: Options, max_payload: int, answers: dict[str, Callable[..., Any]]) -> None:
        self.jobs: list[RecordedJob] = []
        self.key_holders: dict[tuple[str, str | None], MakeHandle] = {}
        self._defaults = defaults
        self._max_payload = max_payload
        self._answers = answers
        self._closing = asyncio.Event()
        self._lock = threading.RLock()

    def submit_from_thread(
        self, overrides: Overrides | None, fn: Any, calls: list[tuple[Args, Kwargs]]
    ) -> list[MakeHandle]:
        if self._closing.is_set():
            raise QueueClosed("this RecordingQueue is closed")
        recipe = Recipe(fn, self._defaults, overrides)
        jobs = recipe.jobs(calls, self._max_payload, None, None)
        options = self._defaults | ({} if isinstance(fn, str) else stored_spec(fn).options)
        if overrides is not None:
            options |= overrides.run | overrides.placement
        with self._lock:
            return [self._record(job, recipe.codec, options) for job in jobs]

    def _record(self, new: NewJob, codec: TaskCodec, options: Options) -> MakeHandle:
        id, payload, key, group, template = new
        if (holder := self.key_holders.get((template.task, key))) is not None:
            return holder
        args, kwargs = codec.decode_call(payload)
        job = RecordedJob(id, template.task, args, kwargs or {}, template.queue, key, group, options)
        self.jobs.append(job)
        outcome = self._answer(job, codec)
        make_handle = functools.partial(_SettledFuture, id, job.task, job.queue, outcome)
        keeps_key = outcome.status is Status.WAITING or (outcome.status is Status.COMPLETED and template.unique_for)
        if key is not None and keeps_key:
            self.key_holders[job.task, key] = make_handle
        return make_handle

    def _answer(self, job: RecordedJob, codec: TaskCodec) -> _Outcome:
        if job.task not in self._answers:
            problem = f"a RecordingQueue runs nothing; to await a job of {job.task}, name that task in results="
            return _Outcome(Status.WAITING, RuntimeError(problem))
        try:
            result = self._answers[job.task](*job.args, **job.kwargs)
        except Exception as error:
            return _Outcome(Status.FAILED, JobFailed(type(error).__name__, str(error)))
        return _Outcome(Status.COMPLETED, codec.decode_result(codec.encode_result(result, self._max_payload)))

    def check(self, overrides: Overrides | None, fn: Any) -> None:
        Recipe(fn, self._defaults, overrides)

    def check_overrides(self, overrides: Overrides) -> None:
        check_storable(overrides.run)

    def offer(self, overrides: Overrides | None, fn: Any, args: Args, kwargs: Kwargs) -> TaskFuture[Any]:
        return self.submit_from_thread(overrides, fn, [(args, kwargs)])[0]()

    async def submit(
        self, overrides: Overrides | None, fn: Any, args: Args, kwargs: Kwargs, *, always_wait: bool = False
    ) -> TaskFuture[Any]:
        return self.offer(overrides, fn, args, kwargs)

    def submit_nowait(self, overrides: Overrides | None, fn: Any, args: Args, kwargs: Kwargs) -> TaskFuture[Any]:
        raise TypeError("a DurableQueue has no submit_nowait, so its stand-in has none; await submit()")

    async def submit_many(self, overrides: Overrides | None, fn: Any, items: list[Any]) -> list[TaskFuture[Any]]:
        return [make() for make in self.submit_from_thread(overrides, fn, [((item,), None) for item in items])]

    def read_ahead(self, overrides: Overrides | None, fn: Any) -> int:
        return 100

    def closing(self) -> asyncio.Event:
        return self._closing

    def claim_running_loop(self) -> None:
        """It belongs to no loop."""

    def bridge(self) -> Bridge:
        return background()

    async def join(self) -> None:
        """No job is ever under way."""

    async def close(self, timeout: float | None) -> None:
        self._closing.set()


class RecordingQueue(Submitter):
    """Has the submit calls of a `DurableQueue` and refuses what that would, but only notes the jobs.

    `results` maps a task to a plain function of the job's arguments, whose result or error its handle then has.
    Awaiting any other job raises `RuntimeError`, where it would otherwise hang the test.
    """

    _backend: _Recorder

    def __init__(
        self,
        *,
        results: Mapping[Any, Callable[..., Any]] | None = None,
        max_payload: int = DEFAULT_MAX_PAYLOAD,
        **options: Unpack[JobOptions],
    ) -> None:
        defaults = check_defaults(options)
        check_storable(defaults)
        answers = {_name(task): check_callable("a value of results", fn) for task, fn in (results or {}).items()}
        self._overrides = None
        self._backend = _Recorder(defaults, check_count("max_payload", max_payload), answers)

    def submitted(self, task: Task | None = None) -> list[RecordedJob]:
        """The jobs so far, oldest first: all of them, or those of one task."""
        return [job for job in self._backend.jobs if task is None or job.task == _name(task)]

    def reset(self) -> None:
        """Forget the jobs and free their keys."""
        self._backend.jobs.clear()
        self._backend.key_holders.clear()


class Completion(NamedTuple):
    """What one call of `complete_in` or `complete_in_sync` was given."""

    connection: object
    result: object


@dataclass(eq=False)
class FakeJob(JobContext):
    """What `current_job()` gives inside `job_context`."""

    id: str
    task: str
    attempt: int
    queue_name: str
    progress: list[Progress]
    """Every report, oldest first."""
    completions: list[Completion]
    _codec: TaskCodec | None
    _queue: Any
    _headers: Mapping[str, str]
    _resources: object
    _dependency_results: list[Any]
    _stop_requested: bool = False

    @property
    def stop_requested(self) -> bool:
        return self._stop_requested

    def request_stop(self) -> None:
        """Turn `stop_requested` true, as a timeout or an abort would."""
        self._stop_requested = True

    @property
    def queue(self) -> Any:
        """The queue that was given, or else a `RecordingQueue`."""
        return self._queue

    @property
    def headers(self) -> Mapping[str, str]:
        return self._headers

    def resource[T](self, kind: type[T]) -> T:
        try:
            return find_resource(self._resources, kind)
        except LookupError:
            # A mock or a fake is seldom an instance of the class that it stands for.
            if isinstance(self._resources, dict) and kind in self._resources:
                stand_in: T = self._resources[kind]
                return stand_in
            raise LookupError(
                f"job_context() needs exactly one {kind.__name__} in resources=, or a stand-in: "
                f"resources={{{kind.__name__}: fake}}"
            ) from None

    async def dependencies(self) -> list[TaskFuture[Any]]:
        results = self._dependency_results
        return [
            _SettledFuture(id, "dependency", DEFAULT_QUEUE, _Outcome(Status.COMPLETED, result))
            for id, result in zip(new_ids(len(results)), results, strict=True)
        ]

    def dependency_results(self) -> list[Any]:
        return list(self._dependency_results)

    async def complete_in(self, connection: object, result: object = None) -> None:
        self.complete_in_sync(connection, result)

    def complete_in_sync(self, connection: object, result: object = None) -> None:
        if self._codec is not None:
            self._codec.encode_result(result, DEFAULT_MAX_PAYLOAD)
        self.completions.append(Completion(connection, result))

    def _publish(self, progress: Progress) -> None:
        self.progress.append(progress)


@contextlib.contextmanager
def job_context(
    task: Callable[..., Any] | None = None,
    *,
    id: str | None = None,
    attempt: int = 1,
    resources: object = (),
    dependency_results: Iterable[Any] = (),
    queue: Submitter | None = None,
    headers: Mapping[str, str] | None = None,
) -> Iterator[FakeJob]:
    """Make `current_job()` work in the block, so that a test can call a task directly.

    With `task`, the job has that task's name and queue, and `complete_in` checks its result against the return
    annotation. `resources` is what a lifespan would yield, or a dict from types to stand-ins. `queue` is a new
    `RecordingQueue` unless given.
    """
    job = FakeJob(
        id=new_ids(1)[0] if id is None else id,
        task="test" if task is None else _name(task),
        attempt=check_count("attempt", attempt),
        queue_name=(None if task is None else stored_spec(task).options.get("queue")) or DEFAULT_QUEUE,
        progress=[],
        completions=[],
        _codec=None if task is None else codec_of(task),
        _queue=RecordingQueue() if queue is None else queue,
        _headers=dict(headers or {}),
        _resources=resources,
        _dependency_results=list(dependency_results),
    )
    token = CURRENT.set(job)
    try:
        yield job
    finally:
        CURRENT.reset(token)


def _name(task: Task) -> str:
    return task if isinstance(task, str) else stored_spec(task).name
