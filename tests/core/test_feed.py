import asyncio

import pytest

from taskmill import TaskQueue
from tests.core.helpers import echo, turns, until


async def test_an_item_in_flight_is_not_repeated_and_holds_up_no_poll(gate):
    async def work(row):
        if row["id"] == 0:
            await gate.job()
        rows.remove(row)

    rows = [{"id": 0}]
    async with TaskQueue() as queue:
        feeding = asyncio.create_task(queue.feed(rows.copy, work, key=lambda row: row["id"], every=0.001))
        await gate.reached()
        rows.append({"id": 1})
        await until(lambda: len(rows) == 1)
        gate.open()
    await feeding
    assert (len(gate.started), queue.stats().completed) == (1, 2)


async def test_an_item_that_finishes_during_a_read_is_not_run_from_that_read(gate):
    async def source():
        polls.append(None)
        if len(polls) == 2:
            gate.open()
            await queue.join()
            await turns()
        return ["row"] if len(polls) <= 2 else []

    polls = []
    async with TaskQueue() as queue:
        feeding = asyncio.create_task(queue.feed(source, gate.job, every=0.001))
        await until(lambda: len(polls) > 3)
    await feeding
    assert gate.started == ["row"]


async def test_a_failing_source_is_logged_and_polled_again(caplog):
    async def source():
        yield 1 / divisors.pop() if divisors else 1

    divisors = [0]
    async with TaskQueue() as queue:
        feeding = asyncio.create_task(queue.feed(source, echo, every=0.001))
        await until(lambda: queue.stats().completed >= 2)
    await feeding
    assert "ZeroDivisionError" in caplog.text


async def test_bad_arguments_say_what_to_change():
    async with TaskQueue() as queue:
        with pytest.raises(TypeError, match="pass key="):
            await queue.feed(lambda: [{}], echo)
        with pytest.raises(TypeError, match="source must be callable"):
            await queue.feed([], echo)
        with pytest.raises(ValueError, match="every must be more than 0"):
            await queue.feed(list, echo, every=0)
