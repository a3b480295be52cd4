"""Group commit: submissions that arrive together share one transaction, and a lone one goes at once."""

import asyncio
import contextlib
from collections.abc import Coroutine
from time import monotonic
from typing import Any

from taskmill._core.errors import QueueClosed
from taskmill._durable.wakeup import Wakeup, start_service, stop_services
from taskmill._stores.errors import StoreError, StoreUnavailable
from taskmill._stores.procedures import pruning, submitting
from taskmill._stores.procedures.submitting import NewJob
from taskmill._stores.store import Store, persist

Duplicates = dict[str, str]
Request = tuple[list[NewJob], asyncio.Future[Duplicates]]

_JOBS_PER_COMMIT = 2000
_HOLD_UP_SECONDS = 0.25
_WRITES_PER_FOLD = 2000


class Committer:
    def __init__(self, store: Store, patience: float) -> None:
        self._store = store
        self._patience = patience
        self._loop = asyncio.get_running_loop()
        self._requests: list[Request] = []
        self._wakeup = Wakeup()
        self._task: asyncio.Task[None] | None = None
        self._stragglers: set[asyncio.Task[None]] = set()
        self._unanswered = 0
        self._writes = 0
        self._closed = False

    def store(self, jobs: list[NewJob]) -> asyncio.Future[Duplicates]:
        if self._closed:
            raise QueueClosed("the queue closed before the job was stored")
        answer: asyncio.Future[Duplicates] = self._loop.create_future()
        self._requests.append((jobs, answer))
        self._unanswered += 1
        if self._task is None:
            self._task = start_service(self._run(), "committer")
        self._wakeup.set()
        return answer

    def count_write(self) -> None:
        """A write may add a row to the statistics. Workers sum those up, but there may be no worker."""
        self._writes += 1
        if self._writes % _WRITES_PER_FOLD == 0 and not self._closed:
            self._start(self._fold_counts())

    async def _fold_counts(self) -> None:
        with contextlib.suppress(StoreError):
            await self._store.write(pruning.fold_counts())

    def _start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = start_service(work, "committer")
        self._stragglers.add(task)
        task.add_done_callback(self._stragglers.discard)
        return task

    async def finish(self) -> None:
        while self._unanswered and self._task is not None and not self._task.done():
            await asyncio.sleep(0.002)

    async def close(self) -> None:
        self._closed = True
        await stop_services(self._task, *self._stragglers)
        self._answer(self._requests, QueueClosed("the queue closed before the job was stored"))

    async def _run(self) -> None:
        while True:
            if not self._requests:
                await self._wakeup.wait()
                continue
            count = size = 0
            while count < len(self._requests) and size < _JOBS_PER_COMMIT:
                size += len(self._requests[count][0])
                count += 1
            batch, self._requests = self._requests[:count], self._requests[count:]
            jobs = _jobs_of(batch)
            if any(job[2] is not None for job in jobs):
                # A key may wait for someone's open transaction, which must not hold up other submissions.
                await asyncio.wait([self._detach(batch, jobs)], timeout=_HOLD_UP_SECONDS)
            else:
                await self._commit(batch, jobs)

    def _detach(self, batch: list[Request], jobs: list[NewJob]) -> asyncio.Task[None]:
        task = self._start(self._commit(batch, jobs))
        # A task that is cancelled before its first step runs none of its own handlers.
        task.add_done_callback(lambda _: self._answer(batch, QueueClosed("the queue closed before the job was stored")))
        return task

    async def _commit(self, batch: list[Request], jobs: list[NewJob]) -> None:
        try:
            await self._store_or_split(batch, jobs, monotonic() + self._patience, is_repeat=False)
        except asyncio.CancelledError:
            self._answer(batch, QueueClosed("the queue closed while the job was being stored"))
            raise
        finally:
            self._unanswered -= len(batch)

    async def _store_or_split(self, batch: list[Request], jobs: list[NewJob], deadline: float, is_repeat: bool) -> None:
        store = self._store
        atomic = not submitting.is_single_statement(jobs)

        async def attempt() -> Duplicates:
            nonlocal is_repeat
            maybe_stored, is_repeat = is_repeat, True
            return await store.write(submitting.insert(jobs, maybe_stored=maybe_stored), atomic=atomic)

        try:
            try:
                duplicates = await attempt()
            except StoreUnavailable as error:
                if len(batch) > 1 and error.is_row_lock:
                    raise
                duplicates = await persist(attempt, deadline - monotonic())
        except Exception as error:
            if len(batch) == 1 or (isinstance(error, StoreUnavailable) and not error.is_row_lock):
                self._answer(batch, error)
                return
            # One bad job must fail only its own submission.
            halves = batch[: len(batch) // 2], batch[len(batch) // 2 :]
            if isinstance(error, StoreUnavailable):
                await asyncio.gather(*(self._store_or_split(half, _jobs_of(half), deadline, True) for half in halves))
            else:
                for half in halves:
                    await self._store_or_split(half, _jobs_of(half), deadline, True)
            return
        announce(store, jobs)
        self.count_write()
        for _, answer in batch:
            if not answer.done():
                answer.set_result(duplicates)

    def _answer(self, batch: list[Request], error: Exception) -> None:
        for _, answer in batch:
            if not answer.done():
                answer.set_exception(error)


def _jobs_of(batch: list[Request]) -> list[NewJob]:
    return batch[0][0] if len(batch) == 1 else [job for jobs, _ in batch for job in jobs]


def announce(store: Store, jobs: list[NewJob]) -> None:
    store.hint("work")
    if any(job[3] is not None or not job[4].is_plain or job[4].rerun for job in jobs):
        store.hint("chores")
