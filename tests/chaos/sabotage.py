"""Ways to break taskmill inside a worker process, to show that the checker notices."""

import asyncio
import contextlib
import time

from taskmill import LeaseLost, StoreUnavailable
from taskmill._stores.procedures import finishing, leases


def fence():
    """`complete_in` lets an attempt commit that no longer owns its job."""
    complete = finishing.complete

    def unfenced(*arguments):
        with contextlib.suppress(LeaseLost):
            yield from complete(*arguments)

    finishing.complete = unfenced


def lease():
    """The lease is renewed only while the worker's event loop is turning."""
    renew, loop = leases.renew, asyncio.get_running_loop()
    turned = 0.0

    def turn():
        nonlocal turned
        turned = time.monotonic()
        loop.call_later(0.05, turn)

    def renew_from_the_loop(*arguments):
        if time.monotonic() - turned > 0.5:
            raise StoreUnavailable("the loop is blocked")
        return renew(*arguments)

    turn()
    leases.renew = renew_from_the_loop
