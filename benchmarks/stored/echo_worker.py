"""A worker process that prints how long ago each job was submitted. Arguments: the contender and the store."""

import asyncio
import sys
import time

import uvloop

from benchmarks.stored.contenders import contender


def print_delay(submitted_at):
    print(time.monotonic() - submitted_at, flush=True)
    return 0


async def main(system, url):
    async with contender(system, url, print_delay, float) as queue, queue.working():
        await asyncio.Event().wait()


if __name__ == "__main__":
    uvloop.run(main(*sys.argv[1:]))
