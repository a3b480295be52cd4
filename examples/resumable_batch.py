"""Make 200,000 API calls at a limited rate. Interrupt it and run it again: finished calls are not repeated.

python examples/resumable_batch.py

Without --api it serves a stand-in on loopback. Delete batch.db to start afresh.
"""

import argparse
import asyncio
import contextlib
import math
import sys
from collections.abc import AsyncIterator

import aiohttp
from aiohttp import web

from taskmill import DurableQueue, Worker, current_job, task

SLOTS = 64
LEASE = 5


# A finished job keeps its key, so submitting the same number again gives the stored result and makes no call.
@task(name="look_up", queue="api", key=lambda number: str(number), unique_for=math.inf, retries=5, timeout=30)
async def look_up(number: int) -> int:
    async with current_job().resource(aiohttp.ClientSession).get(f"prices/{number}") as response:
        return int((await response.json())["cents"])


@contextlib.asynccontextmanager
async def stand_in_api() -> AsyncIterator[str]:
    async def price(request: web.Request) -> web.Response:
        return web.json_response({"cents": int(request.match_info["number"]) % 1000})

    app = web.Application()
    app.router.add_get(r"/prices/{number:\d+}", price)
    runner = web.AppRunner(app)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


async def main(store: str, api: str | None, calls: int, rate: int) -> None:
    async with contextlib.nullcontext(api) if api else stand_in_api() as address, DurableQueue(store) as queue:
        # The limit is in the store, so it also holds if a second copy of this script joins in.
        await queue.configure("api", rate=(rate, 1.0))
        print(f"{await queue.count(task=look_up, status='completed'):,} calls were finished by earlier runs.")
        session = aiohttp.ClientSession(f"{address.rstrip('/')}/", raise_for_status=True)
        total = 0
        async with session, Worker(store, tasks=[look_up], queues={"api": SLOTS}, lease=LEASE, lifespan=session):
            async for cents in queue.map(look_up, range(calls), progress="calls"):
                total += cents
    print(f"{calls:,} prices add up to {total:,} cents.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--store", default="sqlite:///batch.db", metavar="URL")
    parser.add_argument("--api", metavar="URL", help='answers GET /prices/NUMBER with {"cents": ...}')
    parser.add_argument("--calls", type=int, default=200_000)
    parser.add_argument("--rate", type=int, default=4000, help="the most calls in any second")
    options = parser.parse_args()
    if min(options.calls, options.rate) < 1:
        parser.error("--calls and --rate must be at least 1")
    try:
        asyncio.run(main(**vars(options)))
    except KeyboardInterrupt:
        sys.exit("Interrupted. Run it again to carry on.")
