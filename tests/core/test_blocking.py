import asyncio
import concurrent.futures
import contextvars
import gc
import itertools
import signal
import threading

import pytest

from taskmill import QueueClosed, QueueFull, Router, Status, TaskQueue
from tests.core.helpers import PATIENCE, echo, echo_blocking, fail, forever, run_script, start_script, until_sync

USER = contextvars.ContextVar("user")


def test_handles_are_concurrent_futures_with_more():
    USER.set("ada")
    with TaskQueue().blocking() as queue:
        futures = [queue.submit(echo, 1), queue.submit(USER.get), *queue.submit_many(echo_blocking, [3])]
        assert not concurrent.futures.wait(futures, PATIENCE).not_done
        assert [future.result() for future in futures] == [1, "ada", 3]
        assert (futures[0].status, futures[0].info().id) == (Status.COMPLETED, futures[0].id)
        failing = queue.options(retries=1, backoff=0).submit(fail, KeyError())
        assert failing.wait() is True
        with pytest.raises(KeyError):
            failing.result()
        assert failing.refresh().attempts == 2
    with pytest.raises(QueueClosed):
        queue.submit(echo())


@pytest.mark.parametrize("how", ["cancel", "abort"])
def test_a_running_job_can_be_stopped(how):
    with TaskQueue().blocking() as queue:
        future = queue.submit(forever)
        until_sync(future.running)
        assert future.wait(0.001) is False
        with pytest.raises(TimeoutError):
            future.result(0.001)
        getattr(future, how)()
        assert (future.cancelled(), future.status) == (True, Status.CANCELLED)
        assert concurrent.futures.wait([future], 0).done == {future}


def test_refusals_are_raised_in_the_caller():
    with TaskQueue(1, max_waiting=1, when_full="reject").blocking() as queue:
        with pytest.raises(TypeError, match="needs a function"):
            queue.submit(3)
        queue.submit(echo).result()
        with pytest.raises(ZeroDivisionError):
            queue.options(key=lambda: 1 / 0).submit(echo)
        queue.pause()
        queue.submit(echo)
        with pytest.raises(QueueFull):
            queue.submit(echo)
        assert (queue.stats().waiting, queue.clear()) == (1, 1)
        with pytest.raises(AttributeError, match="no call 'sumbit'"):
            queue.sumbit(echo)


@pytest.mark.parametrize("build", [lambda: TaskQueue(max_waiting=50), lambda: Router({"only": TaskQueue()})])
def test_many_threads_may_share_it_from_its_first_use(build):
    def client(number):
        barrier.wait()
        return [future.result() for future in [queue.submit(echo, number) for _ in range(200)]]

    barrier = threading.Barrier(4)
    with build().blocking() as queue, concurrent.futures.ThreadPoolExecutor(4) as clients:
        assert list(clients.map(client, range(4))) == [[number] * 200 for number in range(4)]


def test_map_reads_a_bounded_way_ahead_and_reports_errors(capsys):
    numbers = itertools.count()
    with TaskQueue(2).blocking() as queue:
        assert list(itertools.islice(queue.map(echo, numbers), 3)) == [0, 1, 2]
        assert next(numbers) < 30
        assert sorted(queue.map(echo, range(99), ordered=False, progress=True)) == list(range(99))
        error = KeyError()
        assert list(queue.map(fail, [error], return_exceptions=True, with_input=True)) == [(error, error)]
        results = queue.map(echo, (1 // n for n in (1, 0)))
        assert next(results) == 1
        with pytest.raises(ZeroDivisionError):
            next(results)
    assert "99/99" in capsys.readouterr().err


async def test_waiting_on_the_queues_own_loop_raises():
    async with TaskQueue() as queue:
        future = await asyncio.to_thread(queue.options(delay=600).blocking().submit, echo)
        for call in (future.result, queue.blocking().join):
            with pytest.raises(RuntimeError, match="await instead"):
                call()
        assert future.cancel()


@pytest.mark.parametrize("ending", ["join", "close"])
async def test_ending_covers_what_a_thread_was_told_is_accepted(ending):
    async with TaskQueue() as queue:
        await (await queue.submit(echo))
        thread = threading.Thread(target=queue.blocking().submit_many, args=(echo, range(1500)))
        thread.start()
        thread.join()
        await getattr(queue, ending)()
        assert queue.stats().completed == 1501


def test_a_queue_whose_loop_has_ended_raises():
    async def open_it():
        return TaskQueue().blocking()

    with pytest.raises(QueueClosed):
        asyncio.run(open_it()).submit(echo)


@pytest.mark.parametrize("twist", ["pass", "queue.pause()", "queue = queue.options(run_in='process')"])
def test_jobs_finish_before_the_program_exits(tmp_path, twist):
    source = f"""
        import time
        from taskmill import TaskQueue

        def job():
            time.sleep(0.02)
            print("finished")

        if __name__ == "__main__":
            queue = TaskQueue(1).blocking()
            {twist}
            queue.submit(job)
            queue.options(delay=0.05).submit(job)
    """
    assert run_script(tmp_path, source) == ["finished"] * 2


def test_a_retry_behind_a_stuck_thread_does_not_hold_up_the_exit(tmp_path):
    source = """
        import logging, time
        from taskmill import TaskQueue

        logging.disable(logging.WARNING)
        future = TaskQueue(timeout=0.01, retries=1).blocking().submit(time.sleep, 600)
        future.add_done_callback(lambda future: print(future.status))
    """
    assert run_script(tmp_path, source) == ["interrupted"]


@pytest.mark.parametrize("wait", ["future.result()", "queue.join()"])
def test_ctrl_c_does_not_wait_for_the_jobs(tmp_path, wait):
    source = f"""
        import asyncio, signal
        from taskmill import TaskQueue

        async def job():
            await asyncio.sleep(0.05)
            print("ready")
            await asyncio.sleep(600)

        signal.signal(signal.SIGINT, signal.default_int_handler)
        queue = TaskQueue().blocking()
        future = queue.submit(job)
        {wait}
    """
    with start_script(tmp_path, source) as process:
        assert process.stdout.readline() == "ready\n"
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=PATIENCE)[1].endswith("KeyboardInterrupt\n")


@pytest.mark.parametrize("build", ["TaskQueue()", "Router({'only': TaskQueue()})"])
def test_a_forked_child_gets_its_own_queue_and_none_of_the_parents_jobs(tmp_path, build):
    source = f"""
        import asyncio, gc, os, sys, threading
        from taskmill import Router, TaskQueue

        async def parents_job():
            try:
                started.set()
                await asyncio.sleep(600)
            finally:
                print("tidied")

        started = threading.Event()
        queue = {build}.blocking()
        future = queue.submit(parents_job)
        started.wait()
        queue.submit(os.getpid).result()
        if (child := os.fork()) == 0:
            print(queue.submit(os.getpid).result() == os.getpid(), len(queue.jobs()))
            del future
            gc.collect()
            queue.submit(print, "late")
            sys.exit()
        os.waitpid(child, 0)
        future.abort()
    """
    assert run_script(tmp_path, source) == ["True", "0", "late", "tidied"]


def test_a_queue_first_used_after_a_fork_is_one_queue_for_its_loop_and_its_threads(tmp_path):
    source = """
        import asyncio, os
        from taskmill import TaskQueue

        async def main():
            async with queue:
                await (await queue.submit(lambda: queue.blocking().submit(int).result()))
            print(queue.stats().completed)

        queue = TaskQueue()
        if (child := os.fork()) == 0:
            asyncio.run(main())
        else:
            os.waitpid(child, 0)
    """
    assert run_script(tmp_path, source) == ["2"]


async def test_an_error_caught_through_wrap_future_is_not_logged(caplog):
    async with TaskQueue() as queue:
        future = await asyncio.to_thread(queue.blocking().submit, fail, KeyError())
        with pytest.raises(KeyError):
            await asyncio.wrap_future(future)
    del queue, future
    await asyncio.sleep(0)  # the loop still holds the callback that woke this test
    gc.collect()
    assert caplog.records == []
