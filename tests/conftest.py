"""Chooses the event loops, and fails any test that leaves something behind."""

import asyncio
import gc
import logging
import signal
import sys
import threading
import time
from pathlib import Path

import pytest
from pytest_asyncio import is_async_test

pytest_plugins = ["tests.support.stores"]

CORE_TESTS = Path(__file__).parent / "core"
THREAD_EXIT_SECONDS = 5
# The loop behind `blocking()` and its default executor last as long as the process.
LASTING_THREADS = ("taskmill-loop", "asyncio_")

LOOPS = {"asyncio": asyncio.new_event_loop}
if sys.platform != "win32":
    import uvloop

    LOOPS["uvloop"] = uvloop.new_event_loop


def pytest_asyncio_loop_factories(config, item):
    return LOOPS if item.path.is_relative_to(CORE_TESTS) else dict([*LOOPS.items()][-1:])


def pytest_configure(config):
    # Hypothesis asks the collector who refers to its generator, and frozen objects are left out of the answer.
    config.addinivalue_line("filterwarnings", "ignore:It looks like `register_random` was passed")
    # A shell's background job ignores SIGINT, and so would every process that a test interrupts.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_finish(session):
    gc.collect()
    gc.freeze()  # so that the collection after each test skips everything imported


@pytest.fixture(autouse=True)
def loop_errors():
    """Log records of the loops' exception handlers. A test that expects one removes it from this list."""
    records = []
    handler = logging.Handler(logging.ERROR)
    handler.emit = records.append
    logging.getLogger("asyncio").addHandler(handler)
    yield records
    gc.collect()  # unretrieved errors and unawaited coroutines are reported when they are freed
    logging.getLogger("asyncio").removeHandler(handler)
    if records:
        pytest.fail("the loop reported:\n" + "\n".join(map(handler.format, records)), pytrace=False)


@pytest.fixture(autouse=True)
def no_leaked_threads(loop_errors):
    before = set(threading.enumerate())
    yield
    deadline = time.monotonic() + THREAD_EXIT_SECONDS
    while leaked := [t.name for t in set(threading.enumerate()) - before if not t.name.startswith(LASTING_THREADS)]:
        if time.monotonic() > deadline:
            pytest.fail(f"the test left threads running: {leaked}", pytrace=False)
        time.sleep(0.005)


@pytest.fixture(autouse=True)
def no_leaked_tasks(request, no_leaked_threads):
    if is_async_test(request.node):
        request.getfixturevalue("_tasks_checked_on_the_loop")


@pytest.fixture
async def _tasks_checked_on_the_loop():
    before = asyncio.all_tasks()
    yield
    # A task that was just cancelled, or an async generator's finaliser, needs a moment to end.
    if leaked := asyncio.all_tasks() - before - {asyncio.current_task()}:
        _, pending = await asyncio.wait(leaked, timeout=1)
        if pending:
            pytest.fail(f"the test left tasks running: {pending}", pytrace=False)
