"""The examples, run as their users would, against servers on loopback."""

import asyncio
import contextlib
import gzip
import io
import json
import sys
import time
from collections import Counter
from pathlib import Path

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from examples import demo_in_memory, pipeline

EXAMPLES = Path(__file__).parent.parent / "examples"


async def run_example(name, *arguments):
    pipe = asyncio.subprocess.PIPE
    command = [sys.executable, EXAMPLES / name, *map(str, arguments)]
    process = await asyncio.create_subprocess_exec(*command, stdout=pipe, stderr=pipe)
    try:
        output, errors = await process.communicate()
    finally:
        with contextlib.suppress(ProcessLookupError):
            process.kill()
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
