import html
import re
import sys

import pytest
from prometheus_client.parser import text_string_to_metric_families

from taskmill import DurableQueue, TaskQueue, Worker
from taskmill.dashboard import _refreshes, create_app
from taskmill.dashboard._pages import PAGE_SIZE
from taskmill.telemetry import diagnosis
from tests.dashboard.helpers import (
    MARKUP,
    PAGES,
    PREFIX,
    TOKEN,
    client_of,
    drain,
    echo,
    fail,
    linger,
    read,
    shows,
    text_of,
)


async def test_an_empty_store_says_what_to_do_next(client):
    hints = ["No jobs yet", "No queues yet", "No worker is running", "No jobs yet", "No failures", "No schedules"]
    for path, hint in zip(PAGES, hints, strict=True):
        assert hint in await read(client, path)


async def test_every_link_stays_under_the_prefix_and_works(client, queue, store_url):
    failed = await queue.options(key="a/b?c").submit(fail, "no")
    await queue.options(depends_on=failed).submit(echo)
    await drain(store_url)
    await queue.options(queue="a/b & c#d").submit(echo)
    await queue.add_schedule("nightly", echo, cron="0 3 * * *")
    seen, pending = set(), {f"{PREFIX}/"}
    while pending:
        seen.add(address := pending.pop())
        assert address.startswith(f"{PREFIX}/")
        response = await client.get(address.removeprefix(PREFIX))
        assert response.status_code == 200, address
        pending |= set(map(html.unescape, re.findall(r'(?:href|src)="([^#"][^"]*)"', response.text))) - seen
    assert {f"{PREFIX}/jobs/{failed.id}", f"{PREFIX}/metrics"} <= seen


async def test_the_overview_counts_charts_and_says_what_is_stuck(client, queue, store_url):
    await queue.submit_many(echo, range(3))
    await queue.submit(fail, "no")
    await drain(store_url)
    await queue.options(queue="orphans").submit_many(echo, range(2))
    await queue.pause("reports")
    text = await read(client, "/")
    assert re.search(r"Waiting 2 .* Running 0 .* Completed 3 .* Failed 1 ", text)
    assert "No worker serves queue orphans, with 2 jobs waiting" in text
    assert "Queue reports is paused" in text
    assert "1 job failed or timed out" in text
    assert 'aria-label="Backlog: now 2,' in (await client.get("/")).text
    assert "orphans" not in await read(client, "/", queue="default", last="1h")


async def test_a_task_that_no_worker_knows_is_named(client, queue, store_url):
    job = await queue.submit(fail, "no")
    async with Worker(store_url, tasks=[echo]):
        assert "No worker of queue default knows the task shop.fail" in await read(client, "/")
        assert "No live worker both serves queue default and knows this task" in await read(client, f"/jobs/{job.id}")


async def test_a_misspelt_task_is_not_blamed_on_a_queue(client, queue, store_url):
    job = await queue.submit("shop.ecko")
    async with Worker(store_url, tasks=[echo], queues=["mail"]):
        overview = await read(client, "/")
        assert "knows the task shop.ecko" in overview
        assert "No worker serves" not in overview
        assert "No live worker knows this task" in await read(client, f"/jobs/{job.id}")


async def test_an_id_is_found_with_what_was_copied_along(client, queue):
    job = await queue.submit(echo)
    for pasted in (f'"{job.id}",', f"http://dashboard.test{PREFIX}/jobs/{job.id}"):
        response = await client.get("/jobs", params={"q": pasted}, follow_redirects=False)
        assert response.headers["location"] == f"{PREFIX}/jobs/{job.id}"


async def test_a_waiting_job_says_why_it_waits(client, queue):
    await queue.pause("default")
    ready = await queue.submit(echo)
    delayed = await queue.options(delay=9000).submit(echo)
    child = await queue.options(depends_on=ready).submit(echo)
    assert "Its queue is paused" in await read(client, f"/jobs/{ready.id}")
    assert "It is due in 2 h" in await read(client, f"/jobs/{delayed.id}")
    assert f"Depends on 1 job Job Status Queue Detail Run time Submitted Actions shop.echo {ready.id}" in await read(
        client, f"/jobs/{child.id}"
    )
    assert child.id in (await read(client, f"/jobs/{ready.id}")).partition("Needed by")[2]


async def test_workers_show_their_jobs_progress_and_slowness(client, queue, store_url, monkeypatch):
    job = await queue.submit(linger)
    async with Worker(store_url, tasks=[linger], queues={"default": 1}, grace=0, lease=10) as worker:
        text = await shows(client, "/workers", "3 of 8 · resizing")
        assert worker.id in text
        assert f"{job.id} Running default" in text
        for limit in ("NEVER_SLOW_SECONDS", "SLOW_WITHOUT_HISTORY_SECONDS", "LONG_WAIT_SECONDS"):
            monkeypatch.setattr(diagnosis, limit, 0)
        assert f"{job.id} Running Slow" in await read(client, "/workers")
        await queue.submit(linger)
        overview = await shows(client, "/", "behind, with 1 job waiting")
        assert "1 job running unusually long" in overview


async def test_a_job_is_slow_by_what_its_task_usually_takes(client, queue, store_url, monkeypatch):
    monkeypatch.setattr(diagnosis, "NEVER_SLOW_SECONDS", 0)
    earlier = await queue.submit(linger)
    async with Worker(store_url, tasks=[linger], middleware=[lambda job, call_next: echo()]):
        await earlier
    job = await queue.submit(linger)
    async with Worker(store_url, tasks=[linger], grace=0):
        await shows(client, f"/jobs/{job.id}", "This task usually takes")


async def test_a_job_shows_arguments_result_attempts_and_traceback(client, queue, store_url):
    done, failed = await queue.submit(echo, value={"city": "Zürich"}), await queue.submit(fail, "card declined")
    await drain(store_url)
    assert 'Arguments {"value": {"city": "Zürich"}} Result {"city": "Zürich"}' in await read(client, f"/jobs/{done.id}")
    text = await read(client, f"/jobs/{failed.id}")
    assert "raise ValueError(message)" in text
    assert "Attempt 2 ValueError card declined" in text
    assert re.search("Submitted .* Attempt 1 failed .* Attempt 2 started .* Failed", text.partition("Timeline")[2])


async def test_failures_are_grouped_by_task_and_error(client, queue, store_url):
    await queue.submit_many(fail, ["first", "second", "third"])
    await drain(store_url)
    assert "shop.fail default 3 jobs ValueError third" in await read(client, "/failures")


async def test_search_filters_pages_and_finds_by_id_or_key(client, queue):
    jobs = await queue.submit_many(echo, range(PAGE_SIZE + 1))
    keyed = await queue.options(key="order 7", queue="pay").submit(fail, "no")
    for filters in ({"task": "shop.fail"}, {"queue": " pay "}, {"key": "order 7", "status": ""}, {"q": "order 7"}):
        assert re.findall(r"\b[0-9a-f]{24}\b", await read(client, "/jobs", **filters)) == [keyed.id]
    assert "No job matches" in await read(client, "/jobs", status="Timed out")
    first = await client.get("/jobs?task=shop.echo")
    assert jobs[0].id not in first.text
    older = html.unescape(re.search(r'href="([^"]*)" rel="next"', first.text)[1])
    assert re.findall(r"\b[0-9a-f]{24}\b", await read(client, older.removeprefix(PREFIX))) == [jobs[0].id]
    pasted = await client.get("/jobs", params={"q": f" {keyed.id.upper()} "})
    assert pasted.headers["location"] == f"{PREFIX}/jobs/{keyed.id}"


async def test_bad_addresses_get_a_clear_page(client):
    for path, status, words in [
        ("/jobs/123", 404, "No such job"),
        ("/jobs/%00%ff", 404, "No such job"),
        ("/unknown", 404, "There is no page"),
        ("/memory", 404, "no TaskQueue or Router"),
        ("/jobs?status=done", 400, "status must be one of"),
        ("/jobs?state=failed", 400, "no filter named 'state'"),
        ("/jobs?queue=%00", 400, "printable"),
        ("/jobs?q=%00&before=%00", 200, "No job matches"),
        ("/?last=soon", 400, "last"),
        ("/?last=0.001", 200, "Overview"),
    ]:
        response = await client.get(path)
        assert (response.status_code, words in text_of(response)) == (status, True), path


async def test_users_text_stays_text(client, queue, store_url):
    job = await queue.options(key=MARKUP, group=MARKUP).submit(fail, f"{MARKUP}\x1b[2J\u202e{'x' * 100_000}")
    await drain(store_url)
    await queue.options(queue=MARKUP).submit(MARKUP)
    await queue.add_schedule(MARKUP, MARKUP, every=3600)
    for path in ["/", "/queues", "/jobs", "/failures", "/schedules", f"/jobs/{job.id}"]:
        response = await client.get(path)
        assert MARKUP in text_of(response)
        assert not re.search("<b id|<img src=x|\x1b|\u202e", response.text)
        assert len(response.text) < 100_000


async def test_refreshes_share_a_reading_but_an_opened_page_is_fresh(client, queue, monkeypatch):
    async def refreshed():
        return (await client.get("/jobs", headers={"X-Taskmill-Refresh": "1"})).text

    monkeypatch.setattr(_refreshes, "SHARED_SECONDS", 3600)
    await refreshed()
    job = await queue.submit(echo)
    assert job.id not in await refreshed()
    assert job.id in await read(client, "/jobs")
    monkeypatch.setattr(_refreshes, "SHARED_SECONDS", 0)
    assert job.id in await refreshed()


async def test_a_store_that_is_down_gets_a_clear_page_and_recovers(proxy):
    proxy.refusing = True
    queue = DurableQueue(f"{proxy.url}{'&' if '?' in proxy.url else '?'}password=hunter2", store_timeout=0.1)
    async with client_of(create_app(queue, token=TOKEN)) as client:
        for path in [*PAGES, "/metrics"]:
            response = await client.get(path)
            assert response.status_code == 503
            assert "The store is not available" in response.text
            assert not re.search("Traceback|hunter2", response.text)
        proxy.refusing = False
        await shows(client, "/", "No jobs yet")
    await queue.close()


async def test_metrics_hold_each_series_of_all_sources_once(queue):
    await queue.submit(echo)
    async with TaskQueue() as pool, TaskQueue(3, name="io") as other:
        pool.pause()
        await pool.submit(echo)
        async with client_of(create_app(queue, pool, other, token=TOKEN)) as client:
            families = list(text_string_to_metric_families((await client.get("/metrics")).text))
    [jobs] = [family.samples for family in families if family.name == "taskmill_jobs"]
    waiting = [(sample.labels["queue"], sample.value) for sample in jobs if sample.labels["status"] == "waiting"]
    assert waiting == [("default", 2), ("io", 0)]


@pytest.mark.parametrize("store_url", ["sqlite"], indirect=True)
async def test_metrics_without_their_package_name_the_install_command(client, monkeypatch):
    monkeypatch.delitem(sys.modules, "taskmill.telemetry.metrics", raising=False)
    monkeypatch.setitem(sys.modules, "prometheus_client", None)
    response = await client.get("/metrics")
    assert response.status_code == 501
    assert "pip install 'taskmill[metrics]'" in response.text
