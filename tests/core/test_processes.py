import asyncio
import multiprocessing
import os
import sys
import threading

import pytest

from taskmill import JobCrashed, JobTimeout, Status, TaskQueue
from tests.core import process_tasks as tasks
from tests.core.helpers import PATIENCE, outcomes, run_script, start_script, turns, until


@pytest.fixture
async def queue():
    before = set(multiprocessing.active_children())
    async with TaskQueue(1, run_in="process", name="cpu") as queue:
        yield queue
    await until(lambda: set(multiprocessing.active_children()) <= before)


async def test_a_process_is_reused_and_gives_context_progress_and_tracebacks(queue):
    pids = set(await outcomes(await queue.submit_many(tasks.pid, range(5))))
    assert len(pids - {os.getpid()}) == 1
    described = await queue.submit(tasks.describe)
    assert await described == (described.id, 1, "cpu")
    assert described.info().progress == (1, 2, "half")
    with pytest.raises(ZeroDivisionError) as caught:
        await (await queue.submit(tasks.divide, 1, b=0))
    assert "return a / b" in str(caught.value.__cause__)


async def test_what_cannot_cross_fails_its_job_and_keeps_the_process(queue):
    pid = await (await queue.submit(tasks.pid))
    for fn, argument, kind, message in [
        (tasks.pid, threading.Lock(), TypeError, "arguments cannot be pickled"),
        (lambda _: None, None, TypeError, "cannot be pickled"),
        (tasks.misbehave, "result", TypeError, "result of .* cannot be pickled"),
        (tasks.misbehave, "error", TypeError, "error of .* cannot be pickled"),
        (tasks.misbehave, "unloadable_error", TypeError, "cannot be unpickled"),
        (tasks.misbehave, "system_exit", JobCrashed, r"SystemExit\(4\)"),
        (tasks.misbehave, "submit", RuntimeError, "cannot submit"),
    ]:
        with pytest.raises(kind, match=message):
            await (await queue.submit(fn, argument))
    assert await (await queue.submit(tasks.pid)) == pid


async def test_a_process_that_dies_fails_one_attempt_and_is_replaced(queue, tmp_path):
    exited, killed = await outcomes(await queue.submit_many(tasks.misbehave, ["exit", "signal"]))
    assert (type(exited), type(killed)) == (JobCrashed, JobCrashed)
    assert "exited with code 3" in str(exited)
    assert "killed by SIGKILL" in str(killed)
    assert await (await queue.options(retries=1, backoff=0).submit(tasks.die_once, tmp_path / "died")) == 2


@pytest.mark.parametrize("how", ["timeout", "abort", "abort_hooked", "close"])
async def test_stopping_a_job_kills_its_process(queue, tmp_path, how):
    marker = tmp_path / "pid"
    options = {"timeout": {"timeout": 0.3}, "abort_hooked": {"before": int}}.get(how, {})
    future = await queue.options(**options).submit(tasks.hang, marker)
    await until(lambda: marker.exists() and marker.read_text())
    if how == "timeout":
        with pytest.raises(JobTimeout):
            await future
    elif how == "close":
        await queue.close(0)
    async with asyncio.timeout(PATIENCE):
        await future.abort()
    with pytest.raises(ProcessLookupError):
        os.kill(int(marker.read_text()), 0)


async def test_a_stop_that_races_with_start_or_completion_harms_no_other_job(queue):
    for turns_before in (1, 2, 8, 20, 50):
        stopped, following = await queue.submit_many(tasks.pid, range(2))
        await turns(turns_before)
        await stopped.abort()
        assert stopped.status in (Status.CANCELLED, Status.COMPLETED)
        assert await following != os.getpid()


async def test_idle_processes_end(monkeypatch, queue):
    monkeypatch.setattr("taskmill._core.threads.IDLE_SECONDS", 0.02)
    pid = await (await queue.submit(tasks.pid))
    await until(lambda: pid not in [child.pid for child in multiprocessing.active_children()])


def test_prints_appear_and_a_slow_start_is_not_the_jobs_time(tmp_path):
    source = """
        import time
        from taskmill import TaskQueue

        def greet():
            print("hello")

        if __name__ == "__main__":
            TaskQueue(run_in="process", timeout=0.5).blocking().submit(greet).result()
            print("done")
        else:
            time.sleep(0.8)
    """
    assert run_script(tmp_path, source) == ["hello", "done"]


def test_a_script_without_a_main_guard_is_told_so(tmp_path):
    source = """
        import os
        from taskmill import TaskQueue

        TaskQueue(run_in="process").blocking().submit(os.getpid).result()
    """
    with start_script(tmp_path, source) as process:
        assert "a script must start its queue under" in process.communicate(timeout=PATIENCE)[1]


def test_job_processes_exit_when_their_parent_is_killed(tmp_path):
    source = """
        import time
        from taskmill import TaskQueue

        def hang():
            print("ready")
            time.sleep(60)

        if __name__ == "__main__":
            TaskQueue(run_in="process").blocking().submit(hang).result()
    """
    with start_script(tmp_path, source) as process:
        assert process.stdout.readline() == "ready\n"
        process.kill()
        # The job's process holds the pipe too, so it closes only when both are gone.
        assert process.communicate(timeout=PATIENCE)[0] == ""


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the process needs the GIL to notice")
def test_a_job_process_that_holds_the_gil_exits_with_its_parent_too(tmp_path):
    source = """
        import ctypes
        from taskmill import TaskQueue

        def hang():
            libc = ctypes.PyDLL(None)
            libc.write(1, b"ready\\n", 6)
            libc.sleep(60)

        if __name__ == "__main__":
            TaskQueue(run_in="process").blocking().submit(hang).result()
    """
    with start_script(tmp_path, source) as process:
        assert process.stdout.readline() == "ready\n"
        process.kill()
        assert process.communicate(timeout=PATIENCE)[0] == ""


def test_sigterm_is_left_to_a_parent_that_handles_it_and_does_not_delay_its_exit(tmp_path):
    source = """
        import asyncio, os, signal, time
        from taskmill import TaskQueue, current_job

        def signalled():
            os.kill(os.getpid(), signal.SIGTERM)
            return "finished"

        def hang():
            current_job().report(1)
            time.sleep(60)

        async def main():
            global hanging
            queue = TaskQueue(run_in="process")
            print(await (await queue.submit(signalled)))
            hanging = await queue.submit(hang)
            while not hanging.info().progress:
                await asyncio.sleep(0.005)

        if __name__ == "__main__":
            signal.signal(signal.SIGTERM, lambda *_: None)
            loop = asyncio.new_event_loop()
            loop.run_until_complete(main())
            loop.close()
    """
    assert run_script(tmp_path, source) == ["finished"]
