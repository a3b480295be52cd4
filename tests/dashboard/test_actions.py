from taskmill import Worker
from tests.dashboard.helpers import PREFIX, drain, echo, fail, linger, read, shows, text_of


async def test_a_failed_job_is_retried_and_the_page_says_so_once(client, queue, store_url):
    job = await queue.submit(fail, "no")
    await drain(store_url)
    response = await client.post(f"/jobs/{job.id}/retry", data={"back": "/jobs?status=failed"})
    assert response.headers["location"] == f"{PREFIX}/jobs?status=failed"
    assert (await queue.details(job.id)).info.status == "waiting"
    assert "is back in line" in await read(client, "/jobs")
    assert "is back in line" not in await read(client, "/jobs")


async def test_a_running_job_is_aborted(client, queue, store_url):
    job = await queue.submit(linger)
    async with Worker(store_url, tasks=[linger], lease=10):
        await shows(client, "/jobs?status=running", job.id)
        await client.post(f"/jobs/{job.id}/abort")
        await shows(client, "/jobs?status=cancelled", "1 job found")
    await client.post(f"/jobs/{job.id}/abort")
    assert "had finished already" in await read(client, "/")


async def test_queues_and_schedules_are_paused_and_resumed(client, queue):
    name = "eu/west & co"
    await queue.options(queue=name).submit(echo)
    await queue.add_schedule(name, echo, every=3600)
    for verb, paused in [("pause", True), ("resume", False)]:
        await client.post(f"/queues/{verb}", data={"name": name})
        await client.post(f"/schedules/{verb}", data={"name": name})
        assert (await queue.stats()).queues[name].paused is paused
        assert (await queue.schedules())[0].paused is paused


async def test_bulk_changes_show_their_count_and_touch_only_what_matches(client, queue, store_url):
    await queue.submit_many(fail, "ab")
    await queue.submit(echo)
    await drain(store_url)
    await queue.options(queue="other").submit_many(echo, range(3))
    assert "Retry 2 jobs?" in await read(client, "/bulk/retry")
    assert "There is nothing to retry" in await read(client, "/bulk/retry", status="completed")
    assert "Abort 3 jobs?" in await read(client, "/bulk/abort", status="Waiting")
    await client.post("/bulk/retry", data={"task": "shop.fail", "error_type": "ValueError"})
    assert "Retried 2 jobs." in await read(client, "/jobs")
    await client.post("/bulk/abort", params={"queue": "other"})
    stats = await queue.stats()
    assert (stats.waiting, stats.cancelled, stats.completed) == (2, 3, 1)
    assert "Retry 3 jobs?" in await read(client, "/bulk/retry", status="cancelled")


async def test_a_change_that_makes_no_sense_is_refused_and_changes_nothing(client, queue):
    job = await queue.submit(echo)
    for path, content, status, words in [
        (f"/jobs/{job.id}/retry", {}, 409, "cannot be retried"),
        (f"/jobs/{job.id}/delete", {}, 404, "no page"),
        ("/jobs/123/abort", {}, 404, "No such job"),
        ("/queues/pause", {"data": {"name": "defualt"}}, 404, "no queue named 'defualt'"),
        ("/schedules/pause", {"data": {"name": "nightly"}}, 404, "no schedule named 'nightly'"),
        ("/schedules/pause", {}, 400, "name must be"),
        ("/bulk/abort", {"data": {"qeue": "other"}}, 400, "no filter named 'qeue'"),
        ("/bulk/abort", {"data": {"queue": ""}}, 400, "is empty"),
        ("/bulk/abort", {"json": {"queue": "other"}}, 415, "x-www-form-urlencoded"),
        ("/bulk/abort", {"data": {"key": "x" * 100_000}}, 413, "at most"),
    ]:
        response = await client.post(path, **content)
        assert (response.status_code, words in text_of(response)) == (status, True), path
    stats = await queue.stats()
    assert (stats.waiting, list(stats.queues)) == (1, ["default"])
