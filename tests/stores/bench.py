"""Drives a store's procedures by hand, in the place of producers and workers."""

import contextlib

from taskmill._core.backlog import cost_class
from taskmill._durable.ids import new_ids
from taskmill._stores.procedures import claiming, finishing, leases, placing, reading, submitting
from taskmill._stores.procedures.claiming import Claim, Claimed
from taskmill._stores.procedures.finishing import Verdict, error_json
from taskmill._stores.procedures.submitting import Template
from taskmill._stores.sql import Sql, one
from taskmill._stores.store import new_store, persist
from taskmill._stores.url import locate


def new_jobs(count=1, *, task="a", queue="q", key=None, group=None, after=(), cost=1.0, **rest):
    if after:
        rest |= {"stage": "held", "edges": tuple((parent, "needs") for parent in after)}
    template = Template(task, queue, cost=cost, cost_class=cost_class(cost), **rest)
    return [(id, "[[],{}]", key, group, template) for id in new_ids(count)]


def verdict(job, status="completed", delay=0.0):
    if status in ("failed", "timed_out", "retry"):
        return Verdict(job.id, job.token, status, "Oops", error_json("Oops", "it broke"), delay)
    return Verdict(job.id, job.token, status, "", "1" if status == "completed" else None, delay)


def ids_of(jobs):
    return [job.id for job in jobs]


class Bench:
    def __init__(self, store):
        self.store = store

    async def run(self, procedure, *args, **kwargs):
        return await persist(lambda: self.store.write(procedure(*args, **kwargs)), 30)

    async def sql(self, text, **parameters):
        return [tuple(row) for row in await self.run(one, Sql(text)(**parameters))]

    async def add(self, count=1, **options):
        jobs = new_jobs(count, **options)
        duplicates = await self.run(submitting.insert, jobs)
        return [duplicates.get(job[0], job[0]) for job in jobs]

    async def claim(self, most=1000, *, owner="w", queue="q", tasks=("a",), **choice):
        rows, _, _ = await self.run(claiming.claim_checked, Claim(owner, queue, list(tasks), most, **choice))
        return list(map(Claimed._make, rows))

    async def end(self, jobs, status="completed", delay=0.0):
        await self.run(finishing.write_verdicts, [verdict(job, status, delay) for job in jobs])

    async def place(self):
        """Act on signals and delays until none is left."""
        await self.run(placing.place_jobs, delays=True)
        while (await self.run(placing.agenda, [])).has_signals:
            await self.run(placing.place_jobs, delays=True)

    async def statuses(self, ids):
        rows = await self.run(reading.jobs, ids)
        return [rows[id].status if id in rows else None for id in ids]


@contextlib.asynccontextmanager
async def open_bench(url, owner="w"):
    store = new_store(locate(url), timeout=100)
    try:
        await store.open()
        await store.write(leases.register(owner, "host", 1, "[]", "{}", 30.0))
        yield Bench(store)
    finally:
        await store.close()
