"""The examples, run as their users would, against servers on loopback."""

import asyncio
import contextlib
import gzip
import io
import json
import os
import re
import signal
import sys
import time
from collections import Counter
from pathlib import Path

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from examples import demo_in_memory, pipeline
from taskmill import DurableQueue
from tests.support.postgres import free_port

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "examples"


@contextlib.asynccontextmanager
async def python(*arguments, pipe=None, **environment):
    """A process that gets SIGKILL at the end of the block."""
    process = await asyncio.create_subprocess_exec(
        sys.executable, *map(str, arguments), stdout=pipe, stderr=pipe, cwd=ROOT, env=os.environ | environment
    )
    try:
        yield process
    finally:
        with contextlib.suppress(ProcessLookupError):
            process.kill()
        await process.wait()


async def run_example(name, *arguments):
    async with python(EXAMPLES / name, *arguments, pipe=asyncio.subprocess.PIPE) as process:
        output, errors = await process.communicate()
    return process.returncode, output.decode(), errors.decode()


def serving(handler):
    app = web.Application()
    app.router.add_get("/{path:.*}", handler)
    return TestServer(app)


def page(*links):
    return web.Response(text="".join(f'<a href="{link}">link</a>' for link in links), content_type="text/html")


async def test_the_demo_verifies_every_file_whatever_its_name(tmp_path):
    (tmp_path / "deep").mkdir()
    files = {"empty": b"", "a b#c?%41.txt": b"odd", "deep/é": b"x" * 1_500_000, "t": b"1", "t.gz": gzip.compress(b"2")}
    for name, body in files.items():
        (tmp_path / name).write_bytes(body)
    status, output, errors = await run_example("demo_in_memory.py", tmp_path)
    assert status == 0, errors
    assert "Verified 5 files, 1.5 MB" in output


def test_the_demo_notices_a_corrupt_download(tmp_path):
    (tmp_path / "file").write_bytes(b"right")
    with pytest.raises(ValueError, match="differs"):
        demo_in_memory.verify((tmp_path / "file", b"wrong"))


async def test_the_link_checker_is_polite_and_finds_the_broken_links():
    requests = []
    in_flight = most_in_flight = 0

    async def elsewhere(request):
        return page("/never-followed") if request.path == "/" else web.Response(status=410)

    async def site(request):
        nonlocal in_flight, most_in_flight
        requests.append((request.path, time.monotonic()))
        in_flight += 1
        most_in_flight = max(most_in_flight, in_flight)
        await asyncio.sleep(0.01)  # long enough for an impolite client to overlap
        in_flight -= 1
        if request.path == "/missing":
            return web.Response(status=404)
        if request.path == "/busy" and [path for path, _ in requests].count("/busy") == 1:
            return web.Response(status=429, headers={"Retry-After": "1"})
        outside = other.make_url("/"), other.make_url("/gone")
        return page("/", "/busy", "a#top", "/a", "/b", "/missing", "mailto:nobody", "http://[", *outside)

    async with serving(elsewhere) as other, serving(site) as server:
        status, output, errors = await run_example("link_checker.py", server.make_url(""))
        broken = {f"{server.make_url('/missing')}: HTTP 404", f"{other.make_url('/gone')}: HTTP 410"}

    assert (status, errors) == (1, "")
    assert set(output.splitlines()) == {*broken, "7 checked, 2 broken"}
    paths = [path for path, _ in requests]
    assert Counter(paths) == {"/": 1, "/busy": 2, "/a": 1, "/b": 1, "/missing": 1}
    assert most_in_flight == 1
    refused = paths.index("/busy")
    assert requests[refused + 1][1] - requests[refused][1] >= 1


async def words(request):
    return web.Response(text="Mill " * int(request.path[1:]) + "wheel")


async def test_the_pipeline_writes_one_record_per_url_in_order(tmp_path):
    async with serving(words) as server:
        urls = {count: str(server.make_url(f"/{count}")) for count in range(2, 100)}
        (tmp_path / "urls").write_text("\n".join(urls.values()) + "\n\n")
        status, output, errors = await run_example("pipeline.py", tmp_path / "urls", tmp_path / "out")
    assert (status, output) == (0, "98 records written\n"), errors
    records = [json.loads(line) for line in (tmp_path / "out").read_text().splitlines()]
    assert records == [{"url": url, "words": n + 1, "commonest": ["mill", "wheel"]} for n, url in urls.items()]


async def test_a_slow_disk_holds_back_the_pipelines_downloads(monkeypatch):
    monkeypatch.setattr(pipeline.os, "cpu_count", lambda: 2)
    written = furthest_ahead = 0

    def urls():
        nonlocal furthest_ahead
        for read in range(1, 301):
            furthest_ahead = max(furthest_ahead, read - written)
            yield str(server.make_url("/2"))

    class SlowDisk(io.StringIO):
        def write(self, text):
            nonlocal written
            time.sleep(0.005)
            written += 1

    async with serving(words) as server:
        assert await pipeline.run(urls(), SlowDisk()) == 300
    assert furthest_ahead < 100


async def test_the_stored_demo_pays_each_invoice_once_though_its_worker_is_killed():
    status, output, errors = await run_example("demo_stored.py")
    assert status == 0, errors
    assert "400 payments: 0 invoices missed, 0 paid twice." in output
    assert int(re.search(r"Killed worker \d+: (\d+) done", output)[1]) < 400


@pytest.fixture
async def shop(store_url):
    """A client of the shop, which runs under uvicorn."""
    port = free_port()
    server = python("-m", "uvicorn", "examples.shop.app:app", f"--port={port}", TASKMILL_STORE=store_url)
    async with server as process, aiohttp.ClientSession(f"http://127.0.0.1:{port}") as client:
        while process.returncode is None:
            with contextlib.suppress(aiohttp.ClientConnectorError):
                await ask(client, "GET", "/customers/nobody")
                break
            await asyncio.sleep(0.05)
        yield client


def shop_worker(store_url, check_seconds):
    command = ["worker", "examples.shop.tasks", "--lifespan=examples.shop.database:connect", "--lease=2"]
    return python("-m", "taskmill", *command, TASKMILL_STORE=store_url, PAYMENT_CHECK_SECONDS=str(check_seconds))


async def ask(client, method, path, **body):
    async with client.request(method, path, json=body or None, raise_for_status=True) as response:
        return await response.json()


async def job_once(client, order, condition):
    async with asyncio.timeout(60):
        while not condition(job := await ask(client, "GET", f"/jobs/{order['job']}")):
            await asyncio.sleep(0.02)
    return job


async def test_the_shop_shows_progress_and_awards_points_once_through_crashes_and_repeats(shop, store_url):
    def is_completed(job):
        return job["status"] == "completed"

    orders = [await ask(shop, "POST", "/orders", customer=f"c-{n}", cents=100 * n + 50) for n in range(1, 61)]
    assert await ask(shop, "GET", f"/jobs/{orders[0]['job']}") == {
        "status": "waiting",
        "progress": None,
        "points": None,
    }

    async with shop_worker(store_url, check_seconds=3600):
        job = await job_once(shop, orders[0], lambda job: job["progress"])
        assert job["status"] == "running"
        assert job["progress"] == {"done": 0, "total": 2, "message": "checking the payment"}
        assert await ask(shop, "POST", f"/orders/{orders[0]['order']}/points") == orders[0]
    async with shop_worker(store_url, check_seconds=0):
        await job_once(shop, orders[30], is_completed)  # so this one dies among its commits
    async with shop_worker(store_url, check_seconds=0):
        for points, order in enumerate(orders, 1):
            assert (await job_once(shop, order, is_completed))["points"] == points
            assert await ask(shop, "POST", f"/orders/{order['order']}/points") == order

    for points in range(1, 61):
        assert await ask(shop, "GET", f"/customers/c-{points}") == {"points": points}
    for method, path in (("GET", "/jobs/unknown"), ("POST", "/orders/999/points")):
        async with shop.request(method, path) as response:
            assert response.status == 404


async def test_an_interrupted_batch_resumes_without_repeating_finished_calls(store_url):
    calls, answered = 600, 250
    asked = []
    stalled, may_answer = asyncio.Event(), asyncio.Event()

    async def price(request):
        asked.append(number := int(request.path.removeprefix("/prices/")))
        if len(asked) > answered:
            stalled.set()
            await may_answer.wait()
        return web.json_response({"cents": 2 * number})

    async with serving(price) as api, DurableQueue(store_url) as queue:
        arguments = ["--store", store_url, "--api", api.make_url(""), "--calls", calls, "--rate", 1000]
        async with python(EXAMPLES / "resumable_batch.py", *arguments, pipe=asyncio.subprocess.PIPE) as first:
            await stalled.wait()
            while await queue.count(status="completed") < answered:
                await asyncio.sleep(0.02)
            first.send_signal(signal.SIGINT)
            _, errors = await first.communicate()
        assert errors.decode().endswith("Interrupted. Run it again to carry on.\n")
        assert b"Traceback" not in errors
        may_answer.set()
        status, output, errors = await run_example("resumable_batch.py", *arguments)
        assert (await queue.stats("api")).queues["api"].rate == (1000, 1.0)

    assert status == 0, errors
    assert output.splitlines() == ["250 calls were finished by earlier runs.", "600 prices add up to 359,400 cents."]
    assert "600/600" in errors
    times_asked = Counter(asked)
    assert times_asked.keys() == set(range(calls))
    assert {times_asked[number] for number in asked[:answered]} == {1}
