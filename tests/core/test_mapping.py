import asyncio
import itertools

import pytest

from taskmill import QueueClosed, TaskQueue
from tests.core.helpers import echo, echo_blocking, forever, outcomes, turns, until


async def invert(number):
    return 1 / number


async def stream(items):
    for item in items:
        yield item


both_sources = pytest.mark.parametrize("source", [iter, stream])
both_orders = pytest.mark.parametrize("ordered", [True, False])


@both_sources
@pytest.mark.parametrize("fn", [echo, echo_blocking])
@pytest.mark.parametrize("when_full", ["wait", "reject", "caller_runs"])
async def test_results_come_in_order_whatever_the_full_queue_policy(source, fn, when_full):
    async with TaskQueue(2, max_waiting=1, when_full=when_full) as queue:
        assert [n async for n in queue.map(fn, source(range(300)))] == list(range(300))
        assert [n async for n in queue.map(fn, source([]))] == []


async def test_unordered_results_do_not_wait_for_a_slow_item(gate):
    async def work(name):
        return await gate.job(name) if name == "slow" else name

    async with TaskQueue() as queue:
        results = queue.map(work, ["slow", "quick"], ordered=False, with_input=True)
        assert await anext(results) == ("quick", "quick")
        gate.open()
        assert [pair async for pair in results] == [("slow", "slow")]


async def test_errors_can_be_returned_in_place():
    async with TaskQueue() as queue:
        results = [r async for r in queue.map(invert, [1, 0, 2], return_exceptions=True)]
    assert (results[0], type(results[1]), results[2]) == (1, ZeroDivisionError, 0.5)


@both_sources
@both_orders
async def test_an_endless_source_is_read_a_bounded_way_ahead_and_only_on_demand(source, ordered):
    numbers = itertools.count()
    async with TaskQueue(2) as queue, queue.map(echo, source(numbers), ordered=ordered) as results:
        await turns()
        assert next(numbers) == 0
        await anext(results)
        await turns(100)
        assert next(numbers) < 20


@both_sources
@both_orders
async def test_the_sources_error_comes_after_the_results_before_it(source, ordered):
    async with TaskQueue() as queue:
        results = queue.map(echo, source(2 // n for n in (2, 1, 0)), ordered=ordered)
        assert {await anext(results), await anext(results)} == {1, 2}
        with pytest.raises(ZeroDivisionError):
            await anext(results)


async def test_a_slow_source_holds_back_no_result():
    async def trickle():
        yield 1
        await forever()

    async with TaskQueue() as queue, queue.map(echo, trickle()) as results:
        assert await anext(results) == 1


@both_orders
@pytest.mark.parametrize("how", ["leave", "drop", "error", "cancel"])
async def test_ending_early_cancels_the_unfinished_jobs(ordered, how):
    async def work(number):
        return await (forever() if number else invert(how != "error"))

    async def consume():
        if how == "leave":
            async with queue.map(work, range(5), ordered=ordered) as results:
                return await anext(results)
        async for _ in queue.map(work, range(5), ordered=ordered):
            if how == "drop":
                break

    async with TaskQueue() as queue:
        consumer = asyncio.create_task(consume())
        if how == "cancel":
            await until(lambda: queue.stats().completed)
            consumer.cancel()
        (outcome,) = await outcomes([consumer])
        assert isinstance(outcome, ZeroDivisionError) == (how == "error")
        await until(lambda: queue.stats().cancelled == 4)


async def test_a_pipeline_has_backpressure_and_ends_as_a_whole():
    numbers = itertools.count(1)
    async with TaskQueue(2) as first, TaskQueue(2) as second:
        async with second.map(invert, first.map(echo, numbers)) as results:
            assert [await anext(results), await anext(results)] == [1, 0.5]
            await turns(100)
        assert next(numbers) < 40
        assert not any(task.get_name() == "taskmill-map" for task in asyncio.all_tasks())


async def test_mapping_on_a_closed_queue_raises():
    async with TaskQueue() as queue:
        with pytest.raises(TypeError, match="not iterable"):
            queue.map(echo, 5)
    with pytest.raises(QueueClosed):
        await anext(queue.map(echo, [1]))


async def test_the_progress_bar_shows_its_label_as_text_on_standard_error(capsys):
    async with TaskQueue() as queue:
        assert [n async for n in queue.map(echo, iter(range(3)), progress="[b]x", total=3)] == [0, 1, 2]
    shown = capsys.readouterr()
    assert (shown.out, "[b]x" in shown.err, "3/3" in shown.err) == ("", True, True)
