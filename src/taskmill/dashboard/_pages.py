"""The pages that only read."""

import contextlib
from collections import defaultdict

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from taskmill import JobNotFound, StoredJobInfo
from taskmill.dashboard._charts import history_charts
from taskmill.dashboard._diagnosis import findings, slots_by_queue, slow_jobs
from taskmill.dashboard._inputs import checked_by_the_queue, read_filter
from taskmill.dashboard._rendering import redirect, render
from taskmill.dashboard._sources import sources_of, store_of
from taskmill.telemetry.diagnosis import running_jobs
from taskmill.telemetry.text import pasted_id

PAGE_SIZE = 50

_RANGES = {"10m": "10 min", "30m": "30 min", "1h": "1 hour"}
_FAILURE_GROUPS = 100


async def overview(request: Request) -> Response:
    sources = sources_of(request)
    if (store := sources.store) is None:
        return await memory(request)
    queue, last = request.query_params.get("queue") or None, request.query_params.get("last") or "10m"
    with checked_by_the_queue():
        stats, history = await store.stats(queue), await store.history(last, queue)
    workers = [worker for worker in await store.workers() if queue is None or queue in worker.slots]
    running = await running_jobs(store, queue) if stats.running else []
    slots = slots_by_queue(workers)
    return render(
        request,
        "overview",
        stats=stats,
        queue=queue,
        last=last,
        ranges=_RANGES,
        charts=history_charts(history),
        findings=findings(stats, workers, len(await slow_jobs(store, running))),
        slots=slots,
        all_slots=sum(slots.get(name, 0) for name in stats.queues),
        live_workers=sum(worker.alive for worker in workers),
        pools={} if queue else {name: pool.sample() for name, pool in sources.pools.items()},
    )


async def queues(request: Request) -> Response:
    store = store_of(request)
    return render(request, "queues", stats=await store.stats(), slots=slots_by_queue(await store.workers()))


async def workers(request: Request) -> Response:
    store = store_of(request)
    running = await running_jobs(store)
    slow = await slow_jobs(store, running)
    held: defaultdict[str | None, list[StoredJobInfo]] = defaultdict(list)
    for job in sorted(running, key=lambda job: (job.id not in slow, -(job.run_time or 0))):
        held[job.worker].append(job)
    return render(request, "workers", workers=await store.workers(), held=held, slow=slow)


async def jobs(request: Request) -> Response:
    store, query = store_of(request), request.query_params
    filters, before = read_filter(query, "before", "q"), query.get("before") or None
    if sought := query.get("q", "").strip():
        with contextlib.suppress(JobNotFound):
            return redirect(request, f"/jobs/{(await store.get(pasted_id(sought))).id}")
        filters["key"] = sought
    with checked_by_the_queue():
        found = await store.jobs(limit=PAGE_SIZE + 1, before=before, **filters)
        total = await store.count(**filters)
    stats, shown = await store.stats(), found[:PAGE_SIZE]
    return render(
        request,
        "jobs",
        jobs=shown,
        total=total,
        filters=filters,
        before=before,
        older=shown[-1].id if len(found) > PAGE_SIZE else None,
        queue_names=list(stats.queues),
        task_names=sorted({task for queue in stats.queues.values() for task in queue.tasks}),
        slow=await slow_jobs(store, shown),
    )


async def job(request: Request) -> Response:
    store = store_of(request)
    details = await store.details(request.path_params["id"])
    info, obstacle = details.info, None
    if info.waiting_for == "slot":
        serving = [worker for worker in await store.workers() if worker.alive and info.queue in worker.slots]
        if (await store.stats(info.queue)).queues[info.queue].paused:
            obstacle = "paused"
        elif not any(info.task in worker.tasks for worker in serving):
            obstacle = "unserved"
    slow = await slow_jobs(store, [info])
    return render(request, "job", details=details, job=info, reason=obstacle or info.waiting_for, slow=slow)


async def failures(request: Request) -> Response:
    groups = await store_of(request).failures(_FAILURE_GROUPS)
    return render(request, "failures", groups=groups, is_cut=len(groups) == _FAILURE_GROUPS)


async def schedules(request: Request) -> Response:
    return render(request, "schedules", schedules=await store_of(request).schedules())


async def memory(request: Request) -> Response:
    if not (pools := sources_of(request).pools):
        raise HTTPException(404, "This dashboard was given no TaskQueue or Router.")
    return render(request, "memory", pools=[await pool.view() for pool in pools.values()])
