"""A worker process: `python -m tests.chaos.worker URL [SABOTAGE]`."""

import asyncio
import logging
import os
import signal
import sys
import threading
import time

import uvloop

from taskmill import StoreUnavailable, Worker
from tests.chaos import sabotage, tasks
from tests.chaos.ledger import record


def watch(worker):
    """Record each change of the worker's id, which is a lost lease, and each long spell without CPU."""
    known, last = None, time.monotonic()
    while True:
        time.sleep(0.05)
        if time.monotonic() - last > tasks.LEASE / 2:
            record("cut off", os.environ["CHAOS_PROCESS"], detail=last)
        current, last = worker.id, time.monotonic()
        if known and current is not None and current != known:
            record("lease lost")
        if current and not known:
            record("ready")
        known = current


def stop(worker):
    record("stopping")
    worker.stop()


def exit_with_the_campaign():
    os.read(0, 1)
    os._exit(1)


async def main(url, broken=None):
    if broken:
        getattr(sabotage, broken)()
    worker = Worker(url, tasks=[tasks], queues=tasks.QUEUES, lease=tasks.LEASE, grace=tasks.GRACE)
    threading.Thread(target=watch, args=(worker,), daemon=True).start()
    threading.Thread(target=exit_with_the_campaign, daemon=True).start()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop, worker)
    while True:
        try:
            return await worker.run()
        except StoreUnavailable:  # it was started in the middle of a fault
            await asyncio.sleep(0.1)


if __name__ == "__main__":
    logging.basicConfig(format="%(asctime)s %(message)s")
    uvloop.run(main(*sys.argv[1:]))
