"""A producer process: `python -m tests.chaos.producer URL SEED JOBS_PER_SECOND`.

It submits a seeded mix and awaits every handle. Standard input takes `submit KIND`, `adopt NAME ID` and `finish`.
"""

import asyncio
import contextlib
import functools
import itertools
import logging
import os
import random
import sys
import time

import uvloop

from taskmill import DurableQueue, StoreUnavailable
from tests.chaos import tasks
from tests.chaos.ledger import describe, record

MOST_UNRESOLVED = 3000


class Producer:
    def __init__(self, queue, seed):
        self._queue = queue
        self._process = os.environ["CHAOS_PROCESS"]
        self._random = random.Random(f"{seed} {self._process}")
        self._serials = itertools.count()
        self._unresolved = set()
        self._submitted = 0
        self._finishing = False

    async def produce(self, rate):
        began = time.monotonic()
        for turn in itertools.count():
            await self._submit_mix(turn)
            await asyncio.sleep(began + self._submitted / rate - time.monotonic())
            while len(self._unresolved) > MOST_UNRESOLVED:
                await asyncio.sleep(0.02)
            if self._finishing:
                break
        while self._unresolved:
            await asyncio.sleep(0.02)

    async def obey(self):
        commands = asyncio.StreamReader()
        await asyncio.get_running_loop().connect_read_pipe(lambda: asyncio.StreamReaderProtocol(commands), sys.stdin)
        async for line in commands:
            match line.decode().split():
                case ["submit", kind]:
                    while not await self._submit(kind):
                        pass
                case ["adopt", name, id]:
                    await self._adopt(name, id)
                case ["finish"]:
                    self._finishing = True
                    return
        os._exit(1)  # the campaign has gone

    async def _submit_mix(self, turn):
        """About 220 jobs. Turns do not overlap, so the serials of a group are in the order submitted."""
        between, submit = self._random.randint, self._submit
        await asyncio.gather(
            submit("plain", between(120, 240)),
            *(submit("plain") for _ in range(10)),
            submit("effect", between(1, 3)),
            submit("slow_effect"),
            # Producers race each other for these keys, and share the crews.
            submit("unique", lane=turn, serial="shared"),
            submit("keyed", lane=between(0, 2), serial="shared"),
            submit("crew", between(2, 6), lane=f"crew{between(0, 7)}"),
            submit("ordered", between(2, 5), lane=f"{self._process}.{between(0, 15)}"),
            submit("limited", between(1, 3)),
            submit("flaky", between(1, 2)),
            submit("parent"),
            self._submit_chain(self._random.choice(["limited", "effect", "flaky", "doomed"])),
        )

    async def _submit_chain(self, first):
        handles = await self._submit(first)
        for _ in range(2):
            if handles:
                handles = await self._submit("plain", after=handles[0].id)

    async def _submit(self, kind, count=1, lane="", serial=None, after=""):
        names = [f"{kind}:{lane}:{serial or f'{self._process}.{next(self._serials):09}'}" for _ in range(count)]
        queue = self._queue.options(depends_on=[after]) if after else self._queue
        fn = getattr(tasks, kind)
        try:
            handles = await queue.submit_many(fn, names) if count > 1 else [await queue.submit(fn, names[0])]
        except StoreUnavailable as error:
            for name in names:
                record("refused", name, detail=describe(error))
            return []
        self._submitted += count
        for name, handle in zip(names, handles, strict=True):
            record("accepted", name, handle.id, detail=after)
            self._await(name, handle)
        return handles

    async def _adopt(self, name, id):
        while True:
            with contextlib.suppress(StoreUnavailable):
                return self._await(name, await self._queue.get(id))

    def _await(self, name, handle):
        self._unresolved.add(handle)
        handle.add_done_callback(functools.partial(self._resolved, name))

    def _resolved(self, name, handle):
        self._unresolved.remove(handle)
        try:
            outcome = handle.result()
        except (Exception, asyncio.CancelledError) as error:
            outcome = describe(error)
        record("resolved", name, handle.id, detail=outcome)


async def main(url, seed, rate):
    # So short a patience that outages make some submits raise.
    async with DurableQueue(url, store_timeout=1) as queue:
        producer = Producer(queue, seed)
        record("ready")
        await asyncio.gather(producer.obey(), producer.produce(float(rate)))


if __name__ == "__main__":
    logging.basicConfig(format="%(asctime)s %(message)s")
    uvloop.run(main(*sys.argv[1:]))
