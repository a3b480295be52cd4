"""A claimed job as a `TaskQueue` runs it, and the verdict that follows its attempt."""

import dataclasses
import logging
import traceback
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from taskmill._core.context import JobContext
from taskmill._core.errors import JobCrashed
from taskmill._core.future import TaskFuture, mark_retrieved
from taskmill._core.info import JobInfo, Progress, Status
from taskmill._core.job import COMPLETED, RUNNING, Job, RunningJob, resolve
from taskmill._core.plans import Plan
from taskmill._core.retries import RetryPolicy, next_step
from taskmill._core.submitter import Submitter
from taskmill._durable.codec import TaskCodec
from taskmill._durable.handle import StoredFuture, not_found
from taskmill._durable.values import from_json
from taskmill._durable.views import moment
from taskmill._stores import connections
from taskmill._stores.procedures import finishing, reading
from taskmill._stores.procedures.claiming import Claimed
from taskmill._stores.procedures.finishing import Verdict, error_json
lazy from taskmill._core.bridge import bridge_to
lazy from taskmill._durable.feeder import Feeder

log = logging.getLogger("taskmill.worker")


_LONGEST_MESSAGE = 2000
_LONGEST_TRACEBACK = 20_000


class TaskPlan(NamedTuple):
    """How one task's jobs run in one pool."""

    fn: Callable[..., Any]
    codec: TaskCodec
    plan: Plan
    policy: RetryPolicy


class StoredJob(Job):
    __slots__ = ("_claim", "_feeder", "_task_plan", "_verdict")
    _claim: Claimed
    _feeder: Feeder
    _task_plan: TaskPlan
    _verdict: Verdict | None

    _abort_requested = False
    _completes_itself = False
    _is_guest = False
    """Whether it runs in a lent slot for a parent of another queue or worker."""

    @property
    def id(self) -> str:
        return self._claim.id

    _stored_id = id

    @property
    def has_started(self) -> bool:
        return self._attempts == self._claim.attempts

    def info(self) -> JobInfo:
        info, claim = super().info(), self._claim
        due_at = moment(info.submitted_at.timestamp() - claim.waited)
        return dataclasses.replace(
            info, queue=self._feeder.queue, key=claim.job_key, group=claim.group_name, submitted_at=due_at
        )

    def _lend_for(self, handle: StoredFuture) -> None:
        self._feeder.borrower.lend(self, handle)

    def _resolve(self, status: Status, payload: Any) -> None:
        claim = self._claim
        if status is COMPLETED:
            try:
                result = self._task_plan.codec.encode_result(payload, self._feeder.site.max_payload)
                self._verdict = tuple.__new__(Verdict, (claim.id, claim.token, "completed", "", result, 0.0))
            except Exception as error:
                status, payload = Status.FAILED, error
                self._verdict = failure(claim, "failed", error)
        else:
            self._verdict = self._judge(status, payload)
        resolve(self, status, payload)
        if status is not COMPLETED:
            if status is not Status.CANCELLED:
                mark_retrieved(self)  # it is logged here, and the store keeps it
            is_final = self._verdict.status == "timed_out"
            if self._stray_threads and is_final and claim.job_key is None and claim.group_name is None:
                self._feeder.hand_in(self)  # nothing has to wait for the stuck thread

    def _judge(self, status: Status, error: Any) -> Verdict:
        claim = self._claim
        if self._abort_requested:
            return Verdict(claim.id, claim.token, "cancelled")
        if not self.has_started:
            return Verdict(claim.id, claim.token, "unstarted")
        keeper = self._engine.keeper
        if status is Status.INTERRUPTED or (status is Status.CANCELLED and (keeper is None or keeper.cancelling())):
            return Verdict(claim.id, claim.token, "interrupted")
        if status is Status.CANCELLED:
            return failure(claim, "failed", JobCrashed(f"{claim.task} was cancelled, but nobody had aborted it"))
        step = next_step(self._task_plan.policy, error, claim.retries_used, claim.task)
        if step is None:
            return failure(claim, status.value, error)
        if not step.uses_retry:
            return Verdict(claim.id, claim.token, "snooze", delay=step.delay)
        return failure(claim, "retry", error, step.delay)

    def _released(self) -> None:
        self._feeder.hand_in(self)
        if self._stopped is not None:
            self._stopped.set()

    def _inside(self) -> JobContext:
        return StoredContext(self)


def failure(claim: Claimed, status: str, error: BaseException, delay: float = 0.0) -> Verdict:
    """Log an attempt's error, and put it in a verdict."""
    extra = {"job_id": claim.id, "task": claim.task}
    kind = _storable(type(error).__name__)[:200]
    described = traceback.TracebackException.from_exception(error, compact=True)
    message = _storable(str(described))[:_LONGEST_MESSAGE]
    if status == "retry":
        text = "attempt %d of job %s of %s raised %s: %r; it runs again in %.1f s"
        log.warning(text, claim.attempts, claim.id, claim.task, kind, message, delay, extra=extra)
    else:
        log.error("job %s of %s %s", claim.id, claim.task, status.replace("_", " "), exc_info=error, extra=extra)
    trace = _storable("".join(described.format()))
    if len(trace) > _LONGEST_TRACEBACK:
        trace = f"{trace[: _LONGEST_TRACEBACK // 2]}\n[...]\n{trace[-_LONGEST_TRACEBACK // 2 :]}"
    return Verdict(claim.id, claim.token, status, kind, error_json(kind, message, trace), delay)


def _storable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


class StoredContext(RunningJob):
    _job: StoredJob

    @property
    def queue_name(self) -> str:  # type: ignore[override]
        return self._job._feeder.queue

    @property
    def queue(self) -> Submitter:
        return self._job._feeder.site.queue

    @property
    def headers(self) -> Mapping[str, str]:
        headers: Mapping[str, str] = from_json(self._job._claim.headers or "{}")
        return headers

    def resource[T](self, kind: type[T]) -> T:
        return find_resource(self._job._feeder.site.resources, kind)

    async def dependencies(self) -> list[TaskFuture[Any]]:
        site = self._job._feeder.site
        ids = await site.session.read(lambda: reading.parents(self.id))
        handles: list[TaskFuture[Any]] = []
        for start in range(0, len(ids), 1000):
            some = ids[start : start + 1000]
            rows = await site.session.read(lambda: reading.jobs(some))  # noqa: B023 (called at once)
            for id in some:
                if id not in rows:
                    raise not_found(id)
                handles.append(StoredFuture.of(site.session, rows[id], site.codec_for(rows[id].task)))
        return handles

    def dependency_results(self) -> list[Any]:
        return [handle.result() for handle in bridge_to(self._job._engine.loop).run(self.dependencies)]

    async def complete_in(self, connection: object, result: object = None) -> None:
        await connections.run(connection, self._completion(result))

    def complete_in_sync(self, connection: object, result: object = None) -> None:
        connections.run_sync(connection, self._completion(result))

    def _completion(self, result: object) -> connections.Request:
        job = self._job
        site = job._feeder.site
        encoded = job._task_plan.codec.encode_result(result, site.max_payload)
        job._completes_itself = True
        procedure = finishing.complete(job._claim.id, job._claim.token, encoded)
        return connections.Request(site.session.store, procedure, completes_job=True)

    def _publish(self, progress: Progress) -> None:
        job = self._job
        job._progress = progress
        if job._phase == RUNNING:
            job._feeder.site.unsaved_progress[job] = None


def find_resource[T](resources: object, kind: type[T]) -> T:
    """`resources` is one object, or a tuple, list or dict of them."""
    if isinstance(resources, kind):
        return resources
    members = (
        resources.values() if isinstance(resources, dict) else resources if isinstance(resources, (tuple, list)) else ()
    )
    found = [member for member in members if isinstance(member, kind)]
    if len(found) != 1:
        problem = "several" if found else "no"
        raise LookupError(f"the worker's lifespan yielded {problem} {kind.__name__}; it must yield exactly one")
    return found[0]
