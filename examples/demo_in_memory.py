"""Serve a folder on loopback, download every file with coroutine jobs, and verify each with a blocking job.

python examples/demo_in_memory.py [FOLDER]
"""

import argparse
import asyncio
import contextlib
import hashlib
import os
import sysconfig
import time
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

import aiohttp
from aiohttp import web
from yarl import URL

from taskmill import TaskQueue


def files_in(folder: Path) -> Iterator[Path]:
    for parent, subfolders, names in os.walk(folder):
        subfolders[:] = set(subfolders) - {"__pycache__", "site-packages"}
        paths = (Path(parent, name) for name in names)
        yield from (path for path in paths if path.is_file() and not path.is_symlink())


@contextlib.asynccontextmanager
async def serving(folder: Path) -> AsyncIterator[URL]:
    app = web.Application()
    app.router.add_static("/", folder)
    runner = web.AppRunner(app)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        yield URL.build(scheme="http", host="127.0.0.1", port=runner.addresses[0][1])
    finally:
        await runner.cleanup()


def verify(download: tuple[Path, bytes]) -> int:
    """A plain function, so it runs on a thread."""
    path, body = download
    if hashlib.sha256(body).digest() != hashlib.sha256(path.read_bytes()).digest():
        raise ValueError(f"the download of {str(path)!r} differs from the file")
    return len(body)


async def main(folder: Path) -> None:
    paths = list(files_in(folder))
    print(f"Downloading the {len(paths):,} files of {folder} over loopback.")
    started = time.perf_counter()
    async with (
        serving(folder) as site,
        aiohttp.ClientSession(raise_for_status=True, headers={"Accept-Encoding": "identity"}) as session,
        TaskQueue(32, timeout=30, retries=2) as network,
        TaskQueue(4) as hashing,
    ):

        async def download(path: Path) -> bytes:
            async with session.get(site.joinpath(*path.relative_to(folder).parts)) as response:
                return await response.read()

        downloads = network.map(download, paths, ordered=False, with_input=True)
        sizes = [size async for size in hashing.map(verify, downloads, progress="verified", total=len(paths))]

    print(f"Verified {len(sizes):,} files, {sum(sizes) / 1e6:,.1f} MB, in {time.perf_counter() - started:.1f} s.")
    for name, stats in (("download", network.stats()), ("verify", hashing.stats())):
        print(
            f"  {name:<8} {stats.completed:,} jobs on {stats.concurrency} slots and {stats.threads.peak} threads, "
            f"{stats.run_time.mean * 1000:.1f} ms each, {stats.retried} retried"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=sysconfig.get_path("stdlib"))
    folder = parser.parse_args().folder.resolve()
    if not folder.is_dir():
        parser.error(f"{folder} is not a folder")
    asyncio.run(main(folder))
