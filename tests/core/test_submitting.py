import asyncio
import contextvars
import functools
import gc
import inspect
import threading
import tracemalloc
import weakref

import pytest

from taskmill import QueueClosed, QueueFull, Status, Submitter, TaskQueue, current_job, in_job, task
from tests.core.helpers import echo, echo_blocking, fail, outcomes, run_script, turns, until

REQUEST = contextvars.ContextVar("request", default="none")


class Places:
    async def on_loop(self):
        return threading.current_thread()

    def on_thread(self):
        return threading.current_thread()

    async def __call__(self):
        return threading.current_thread()


class BlockingCallable:
    def __call__(self):
        return threading.current_thread()


async def test_every_keyword_goes_to_the_function():
    async def collect(*args, **kwargs):
        return args, kwargs

    async with TaskQueue() as queue:
        future = await queue.submit(collect, 1, timeout=2, fn=3, self=4)
        assert await future == ((1,), {"timeout": 2, "fn": 3, "self": 4})
        assert await queue.submit_nowait(echo_blocking, value=5) == 5


@pytest.mark.parametrize(
    ("fn", "on_loop"),
    [
        (Places().on_loop, True),
        (functools.partial(Places.on_loop, None), True),
        (Places(), True),
        (lambda: Places().on_loop(), True),
        (task(Places().on_loop), True),
        (Places().on_thread, False),
        (functools.partial(Places.on_thread, None), False),
        (BlockingCallable(), False),
        (threading.current_thread, False),
    ],
)
@pytest.mark.parametrize("options", [{}, {"before": int}], ids=["bare", "hooked"])
async def test_each_kind_of_callable_runs_in_the_right_place(fn, on_loop, options):
    async with TaskQueue(**options) as queue:
        assert (await (await queue.submit(fn)) is threading.current_thread()) == on_loop


async def test_a_coroutine_object_runs_or_is_closed():
    async with TaskQueue() as queue:
        assert await (await queue.submit(echo(1))) == 1
        cancelled, with_retries, with_arguments, late = echo(), echo(), echo(), echo()
        queue.submit_nowait(cancelled).cancel()
        with pytest.raises(TypeError, match="cannot have retries"):
            await queue.options(retries=1).submit(with_retries)
        with pytest.raises(TypeError, match="has its arguments"):
            await queue.submit(with_arguments, 1)
    with pytest.raises(QueueClosed):
        await queue.submit(late)
    assert {inspect.getcoroutinestate(c) for c in (cancelled, with_retries, with_arguments, late)} == {"CORO_CLOSED"}


async def test_what_cannot_run_is_refused_and_the_queue_goes_on():
    async def generator():
        yield

    async with TaskQueue() as queue:
        for fn, message in [(3, "got 3"), ("a.name", "DurableQueue"), (generator, "async generator")]:
            with pytest.raises(TypeError, match=message):
                await queue.submit(fn)
        with pytest.raises(TypeError, match="is async"):
            await queue.options(run_in="process").submit(echo)
        with pytest.raises(TypeError, match="not a coroutine object"):
            await queue.submit_many(echo(), [1])
        assert await (await queue.submit(echo, 1)) == 1


async def test_submit_many_takes_both_kinds_of_iterable():
    async def numbers():
        for number in range(3):
            yield number

    async with TaskQueue(2, max_waiting=1) as queue:
        assert await outcomes(await queue.submit_many(echo, range(20))) == list(range(20))
        assert await outcomes(await queue.submit_many(echo, numbers())) == [0, 1, 2]


async def test_submit_many_makes_no_job_if_the_iterable_raises():
    async with TaskQueue() as queue:
        with pytest.raises(ZeroDivisionError):
            await queue.submit_many(echo, (1 / n for n in (1, 0)))
    assert queue.stats().completed == 0


async def test_no_more_than_concurrency_jobs_run_at_once(gate):
    async with TaskQueue(3) as queue:
        futures = [await queue.submit(fn, n) for n in range(10) for fn in (gate.job, gate.blocking_job)]
        await gate.reached(3)
        await turns()
        assert (queue.stats().running, queue.stats().waiting) == (3, 17)
        gate.open()
        await outcomes(futures)
    assert gate.peak == 3


@pytest.mark.parametrize("blocking", [False, True])
async def test_each_attempt_gets_a_copy_of_the_submitters_context(blocking):
    def swap():
        seen = REQUEST.get()
        REQUEST.set("leaked")
        if current_job().attempt == 1:
            raise ValueError
        return seen

    async def swap_async():
        return swap()

    async with TaskQueue(1, retries=1, backoff=0) as queue:
        futures = []
        for name in "abc":
            REQUEST.set(name)
            futures.append(await queue.submit(swap if blocking else swap_async))
        assert await outcomes(futures) == ["a", "b", "c"]
    assert REQUEST.get() == "c"


async def test_each_job_has_a_task_of_its_own():
    async def own_task(_):
        return asyncio.current_task()

    async with TaskQueue(1) as queue:
        tasks = await outcomes(await queue.submit_many(own_task, range(3)))
    assert len({*tasks, asyncio.current_task()}) == 4


async def test_a_job_can_see_itself_and_report_progress():
    def work():
        job = current_job()
        job.report(1, 4, "reading")
        with pytest.raises(ValueError, match="done must be finite"):
            job.report(float("nan"))
        with pytest.raises(RuntimeError, match="needs a stored job"):
            job.resource(int)
        return job.id, job.attempt, job.stop_requested, job.queue, job.queue_name, in_job()

    async with TaskQueue(name="io") as queue:
        future = await queue.submit(work)
        assert await future == (future.id, 1, False, queue, "io", True)
    assert future.info().progress == (1, 4, "reading")
    assert not in_job()
    with pytest.raises(RuntimeError, match="outside a job"):
        current_job()


@pytest.mark.parametrize("options", [{}, {"key": "same"}, {"group": "g"}, {"delay": 0.001}], ids=str)
async def test_a_stream_of_submissions_lets_other_tasks_run(options):
    other = asyncio.create_task(turns(3))
    async with TaskQueue(max_waiting=10**6, **options) as queue:
        for _ in range(200_000):
            await queue.submit(echo)
            if other.done():
                break
        assert other.done()


async def test_a_long_backlog_of_instant_jobs_lets_other_tasks_run():
    async with TaskQueue(10**6, max_waiting=10**6) as queue:
        futures = [queue.submit_nowait(echo) for _ in range(20_000)]
        await turns(2)
        assert futures[-1].status is Status.WAITING


async def test_a_finished_job_keeps_nothing_of_its_submitter_alive():
    async with TaskQueue(timeout=30) as queue:
        for view in (queue, queue.options(key="k", group="g")):
            argument = Places()
            reference = weakref.ref(argument)
            future = await view.submit(id, argument)
            del argument
            await future
            await until(lambda: reference() is None)  # noqa: B023


async def test_a_waiting_job_takes_under_600_bytes():
    async with TaskQueue(timeout=30) as queue:
        gc.collect()
        tracemalloc.start()
        for _ in range(2000):
            queue.submit_nowait(echo)
        size, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert size / 2000 < 600


async def test_a_full_queue_lets_submitters_in_by_turn(gate):
    async with TaskQueue(1, max_waiting=1) as queue:
        await queue.submit_many(gate.job, [0, 1])
        blocked = [asyncio.create_task(queue.submit(gate.job, n)) for n in (2, 3, 4)]
        await turns()
        assert not any(submitter.done() for submitter in blocked)
        with pytest.raises(QueueFull, match="max_waiting is 1"):
            queue.submit_nowait(echo)
        blocked[0].cancel()
        gate.open()
        await outcomes(blocked)
    assert gate.started == [0, 1, 3, 4]


async def test_reject_refuses_a_batch_as_a_whole(gate):
    async with TaskQueue(1, max_waiting=2, when_full="reject") as queue:
        with pytest.raises(QueueFull):
            await queue.submit_many(gate.job, range(4))
        await queue.submit_many(gate.job, range(3))
        with pytest.raises(asyncio.QueueFull):
            await queue.submit(echo)
        gate.open()
    assert gate.started == [0, 1, 2]


@pytest.mark.parametrize("options", [{}, {"key": "k"}], ids=str)
async def test_caller_runs_finishes_the_job_before_submit_returns(gate, options):
    async with TaskQueue(1, max_waiting=1, when_full="caller_runs") as queue:
        await queue.submit_many(gate.job, [0, 1])
        view = queue.options(**options)
        assert (await view.submit(echo, "a")).result() == "a"
        assert (await view.submit(echo_blocking, "b")).result() == "b"
        assert isinstance((await view.submit(fail, KeyError())).exception(), KeyError)
        assert gate.started == [0]
        gate.open()


@pytest.mark.parametrize("turns_before", range(1, 5))
async def test_cancelling_a_caller_that_runs_its_job_ends_the_job(gate, turns_before):
    async with TaskQueue(1, max_waiting=0, when_full="caller_runs") as queue:
        await queue.submit(gate.job)
        caller = asyncio.create_task(queue.submit(gate.job))
        await turns(turns_before)
        caller.cancel()
        await outcomes([caller])
        await until(lambda: queue.stats().running == 1)
        gate.open()
    assert queue.stats().completed == 1


@pytest.mark.parametrize("options", [{}, {"group": "g"}, {"delay": 0.001}, {"rate": (2, 0.01)}], ids=str)
async def test_a_queue_without_a_backlog_hands_jobs_straight_over(options):
    async with asyncio.timeout(20), TaskQueue(4, max_waiting=0, **options) as queue:
        assert await outcomes(await queue.submit_many(echo, range(9))) == list(range(9))


async def test_another_loop_or_thread_gets_a_clear_error(gate):
    async with TaskQueue() as queue:
        future = await queue.submit(gate.job)
        for call, message in [
            (lambda: asyncio.run(queue.submit(echo)), "another event loop"),
            (lambda: asyncio.run(queue.join()), "another event loop"),
            (lambda: asyncio.run(queue.close()), "another event loop"),
            (lambda: asyncio.run(future.wait()), "another event loop"),
            (lambda: queue.submit_nowait(echo), "blocking"),
            (queue.pause, "another thread"),
            (future.cancel, "only on its queue's loop"),
        ]:
            with pytest.raises(RuntimeError, match=message):
                await asyncio.to_thread(call)
        gate.open()
        assert await (await queue.submit(echo, 1)) == 1


def test_a_queue_built_outside_a_loop_ends_with_its_first_loop():
    queue = TaskQueue()

    async def use():
        return await (await queue.submit(echo, 1))

    assert asyncio.run(use()) == 1
    with pytest.raises(QueueClosed, match="one queue per asyncio"):
        asyncio.run(use())


async def test_the_function_and_the_iterable_of_a_batch_may_be_named():
    async with TaskQueue() as queue:
        assert await outcomes(await queue.submit_many(fn=echo, iterable=[1])) == [1]
        assert [result async for result in queue.map(fn=echo, iterable=[2])] == [2]
        blocking = queue.blocking()
        assert await asyncio.to_thread(lambda: list(blocking.map(echo, iterable=[3]))) == [3]
        (future,) = await asyncio.to_thread(blocking.submit_many, echo, iterable=[4])
        assert await asyncio.to_thread(future.wait, float("inf"))


def test_queues_and_views_are_submitters():
    assert [isinstance(each, Submitter) for each in (TaskQueue(), TaskQueue().options(), echo)] == [True, True, False]


@pytest.mark.parametrize("option", ["key", "group", "retry_on", "backoff"])
def test_an_async_function_is_refused_where_it_would_never_be_awaited(option):
    with pytest.raises(TypeError, match=f"{option} is called, not awaited"):
        TaskQueue().options(**{option: echo})


def test_importing_the_package_loads_no_dependency(tmp_path):
    source = "import sys, taskmill; print(*{name.split('.')[0] for name in sys.modules})"
    assert {"rich", "msgspec", "anyio", "uvloop", "sqlite3", "multiprocessing"}.isdisjoint(run_script(tmp_path, source))


async def test_jobs_work_under_the_eager_task_factory():
    def eager_factory(loop, coroutine, **options):
        return asyncio.Task(coroutine, loop=loop, **{**options, "eager_start": True})

    async def parent():
        return await queue.submit_nowait(echo, 2)

    asyncio.get_running_loop().set_task_factory(eager_factory)
    async with TaskQueue(1) as queue:
        error = ValueError()
        assert await outcomes([await queue.submit(fail, error), await queue.submit(parent)]) == [error, 2]
        assert [n async for n in queue.map(echo, range(50))] == list(range(50))
        assert await asyncio.to_thread(lambda: queue.blocking().submit(parent).result()) == 2
