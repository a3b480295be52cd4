"""The calls of `DurableQueue` that change jobs, queues, workers and schedules by hand."""

from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from functools import partial
from types import EllipsisType
from typing import Any, Unpack

from taskmill._core.backlog import ORDERS, Order
from taskmill._core.durations import Duration, to_seconds
from taskmill._core.info import Status
from taskmill._core.options import check_choice, check_count, check_flag, check_name, check_rate, did_you_mean
from taskmill._core.timetable import Timetable
from taskmill._durable import retention
from taskmill._durable.codec import TaskCodec, codec_of
from taskmill._durable.inspection import UNSUCCESSFUL, Inspection, JobFilter, TaskOrName, check_filter, name_of
from taskmill._stores.procedures import control, reading, schedules
from taskmill._stores.procedures.common import FINAL, WAITING
from taskmill._stores.procedures.reading import Filter

_PER_PAGE = 5000
# Jobs are looked up status by status, so one sweep can miss a job that is passing from one to another.
_SWEEPS = 2


class Controls(Inspection):
    async def retry_many(self, **filters: Unpack[JobFilter]) -> int:
        """Retry the jobs that match: failed and timed-out ones, unless `status` says cancelled. Returns how many."""
        wanted = check_filter(filters)
        statuses = (
            UNSUCCESSFUL if wanted.statuses is None else {*UNSUCCESSFUL, "cancelled"}.intersection(wanted.statuses)
        )
        retried = 0
        async for ids in self._pages(wanted._replace(statuses=statuses)):
            refusals = await self._backend.session().write(partial(control.retry, ids), "chores")
            retried += sum(refusal is None for refusal in refusals.values())
        return retried

    async def abort_many(self, **filters: Unpack[JobFilter]) -> int:
        """Abort the unfinished jobs that match, without waiting for running ones to stop. Returns how many."""
        wanted = check_filter(filters)
        unfinished = {*WAITING, "running"}
        statuses = unfinished if wanted.statuses is None else unfinished.intersection(wanted.statuses)
        aborted = 0
        for _ in range(_SWEEPS):
            async for ids in self._pages(wanted._replace(statuses=statuses)):
                procedure = partial(control.abort, ids, running_too="running" in statuses, count_repeats=False)
                aborted += await self._backend.session().write(procedure, "chores", "done")
        return aborted

    async def clear(self, queue: str | None = None) -> int:
        """Cancel every waiting job, of one queue or of all. Returns how many."""
        return await self.abort_many(status=Status.WAITING, queue=queue)

    async def pause(self, queue: str) -> None:
        """No worker starts jobs of this queue until `resume`. Running ones go on."""
        await self._set(queue, {"paused": 1})

    async def resume(self, queue: str) -> None:
        await self._set(queue, {"paused": 0})

    async def configure(
        self,
        queue: str,
        *,
        order: Order | EllipsisType = ...,
        limit: int | EllipsisType | None = ...,
        rate: tuple[int, Duration] | EllipsisType | None = ...,
    ) -> None:
        """Set a queue's order, and its limits across all workers. `None` lifts a limit; what is left out stays."""
        columns: dict[str, Any] = {}
        if order is not ...:
            columns["ordering"] = check_choice("order", order, ORDERS)
        if limit is not ...:
            columns["running_limit"] = None if limit is None else check_count("limit", limit)
        if rate is not ...:
            columns["rate_starts"], columns["rate_period"] = (None, None) if rate is None else check_rate(rate)
        if "ordering" in await self._set(queue, columns):
            name = check_name("queue", queue)
            await self._refile(Filter(WAITING, queue=name), name)

    async def move(self, task: TaskOrName, queue: str | None) -> int:
        """Send a task's waiting and future jobs to `queue`. Returns how many moved. `None` ends the redirection."""
        name, target = name_of(task), None if queue is None else check_name("queue", queue)
        await self._backend.session().write(partial(control.route, name, target))
        if target is None:
            return 0
        moved = 0
        for _ in range(_SWEEPS):
            buckets = await self._backend.session().read(partial(reading.counts, Filter(WAITING, task=name)))
            for source in {bucket.queue for bucket in buckets} - {target}:
                moved += await self._refile(Filter(WAITING, task=name, queue=source), target)
        return moved

    async def resize(self, worker: str, queue: str, slots: int) -> None:
        """Ask a running worker to serve `queue` with this many slots."""
        asked = check_name("worker", worker), check_name("queue", queue), check_count("slots", slots)
        known = [each.id for each in await self.workers()]
        if asked[0] not in known:
            raise LookupError(f"no running worker has the id {worker!r}{did_you_mean(asked[0], known)}")
        await self._backend.session().write(partial(control.resize, *asked))

    async def prune(
        self, older_than: Duration = "7d", status: Status | str | Iterable[Status | str] = retention.PRUNED_BY_DEFAULT
    ) -> int:
        """Delete finished jobs now, except those that a key or a dependant needs. Returns how many."""
        statuses = check_filter({"status": status}).statuses or ()
        if not set(statuses) <= set(FINAL):
            raise ValueError(f"only finished jobs can be pruned, so status must be among {', '.join(FINAL)}")
        return await retention.prune(self._backend.session(), to_seconds("older_than", older_than), statuses)

    async def add_schedule(
        self,
        name: str,
        task: TaskOrName,
        *,
        cron: str | None = None,
        timezone: str | None = None,
        every: Duration | None = None,
        overlap: bool = False,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> None:
        """Add a schedule, or replace the one of this name."""
        if isinstance(args, (str, bytes)) or not isinstance(args, Sequence):
            raise TypeError(f"args must be a list or tuple of the task's arguments, got {args!r}; try [{args!r}]")
        codec = TaskCodec(name_of(task)) if isinstance(task, str) else codec_of(task)
        definition = schedules.Definition(
            check_name("name", name),
            codec.name,
            Timetable.checked(cron, timezone, every),
            check_flag("overlap", overlap),
            codec.encode_call(tuple(args), dict(kwargs or {}), self._backend.max_payload),
            declared=False,
        )
        await self._backend.session().write(partial(schedules.save, [definition]), "chores")

    async def pause_schedule(self, name: str) -> None:
        await self._change_schedule(name, partial(schedules.set_paused, paused=True))

    async def resume_schedule(self, name: str) -> None:
        """Ticks that passed during the pause are not made up for."""
        await self._change_schedule(name, partial(schedules.set_paused, paused=False))

    async def remove_schedule(self, name: str) -> None:
        """One that `@task` declares returns when a worker with that task next starts; pause it instead."""
        await self._change_schedule(name, schedules.remove)

    async def _change_schedule(self, name: str, change: Any) -> None:
        if not await self._backend.session().write(partial(change, check_name("name", name)), "chores"):
            known = [schedule.name for schedule in await self.schedules()]
            raise LookupError(f"there is no schedule named {name!r}{did_you_mean(name, known)}")

    async def _set(self, queue: str, columns: dict[str, Any]) -> list[str]:
        return await self._backend.session().write(
            partial(control.configure, check_name("queue", queue), columns), "work"
        )

    async def _refile(self, wanted: Filter, queue: str) -> int:
        session = self._backend.session()
        return sum(
            [await session.write(partial(control.refile, ids, queue), "work") async for ids in self._pages(wanted)]
        )

    async def _pages(self, wanted: Filter) -> AsyncIterator[list[str]]:
        before = None
        while ids := await self._backend.session().read(partial(reading.find, wanted, before, _PER_PAGE)):
            yield ids
            before = ids[-1]
