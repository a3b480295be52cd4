import asyncio

import pytest
from prometheus_client import CollectorRegistry
from prometheus_client.parser import text_string_to_metric_families

from taskmill import DurableQueue, Router, TaskQueue, Worker, current_job, task
from taskmill.telemetry.metrics import render_metrics, track_metrics


@task(name="flaky", retries=1, backoff=0)
async def flaky():
    await asyncio.sleep(0.02)
    if current_job().attempt == 1:
        raise ValueError("the first attempt fails")


async def scrape(source):
    families = list(text_string_to_metric_families((await render_metrics(source)).decode()))
    assert len({family.name for family in families}) == len(families)
    return {(sample.name, *sample.labels.values()): sample.value for family in families for sample in family.samples}


def check_one_flaky_job(registry):
    labels = {"queue": "default", "task": "flaky"}
    counted = [
        registry.get_sample_value("taskmill_job_events_total", {**labels, "event": event})
        for event in ("started", "retrying", "completed", "failed")
    ]
    assert counted == [2, 1, 1, None]
    assert registry.get_sample_value("taskmill_wait_seconds_count", labels) == 1
    assert registry.get_sample_value("taskmill_run_seconds_count", labels) == 2
    assert registry.get_sample_value("taskmill_run_seconds_sum", labels) > 0.03


async def test_in_memory_jobs_are_counted_once_until_tracking_stops():
    registry = CollectorRegistry()
    async with TaskQueue() as queue:
        track_metrics(queue, registry)
        stop = track_metrics(queue, registry)
        await (await queue.submit(flaky))
        assert registry.get_sample_value("taskmill_slots", {"queue": "default"}) == 16
        stop()
        await (await queue.submit(flaky))
    check_one_flaky_job(registry)
    assert registry.get_sample_value("taskmill_slots", {"queue": "default"}) is None


async def test_stored_jobs_are_counted_alike(store_url):
    registry, worker = CollectorRegistry(), Worker(store_url, tasks=[flaky])
    track_metrics(worker, registry)
    async with DurableQueue(store_url) as queue:
        await queue.submit(flaky)
        await worker.drain(skip_delays=True)
    check_one_flaky_job(registry)


async def test_queues_with_one_name_add_up():
    registry = CollectorRegistry()
    for slots in (2, 3):
        track_metrics(TaskQueue(slots), registry)
    assert registry.get_sample_value("taskmill_slots", {"queue": "default"}) == 5


async def test_a_store_is_rendered(store_url):
    name = 'odd "name\\'
    async with DurableQueue(store_url) as queue, Worker(store_url, tasks=[flaky], queues={"other": 3}):
        await queue.pause(name)
        await queue.options(queue=name).submit(flaky)
        values = await scrape(queue)
    assert values["taskmill_jobs", name, "waiting"] == values["taskmill_task_jobs", name, "waiting", "flaky"] == 1
    assert values["taskmill_jobs", name, "failed"] == 0
    assert values["taskmill_queue_paused", name] == values["taskmill_workers", "alive"] == 1
    assert values["taskmill_slots", "other"] == 3
    assert values["taskmill_oldest_wait_seconds", name] > 0


async def test_a_router_is_rendered_with_what_was_tracked():
    shared = TaskQueue(2)
    async with Router({"rendered": shared, "alias": shared, "pdf": TaskQueue(1)}, default="rendered") as router:
        stop = track_metrics(router)
        await (await router.submit(flaky))
        values = await scrape(router)
        stop()
    assert (values["taskmill_slots", "rendered"], values["taskmill_slots", "pdf"]) == (2, 1)
    assert values["taskmill_jobs", "rendered", "completed"] == 1
    assert values["taskmill_job_events_total", "retrying", "rendered", "flaky"] == 1


def test_a_producer_cannot_be_tracked(sqlite_url):
    with pytest.raises(TypeError, match="Worker"):
        track_metrics(DurableQueue(sqlite_url))
