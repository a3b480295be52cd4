import asyncio
import signal

import pytest

from taskmill import JobDeadlock, JobInterrupted, QueueClosed, Status, TaskQueue, current_job
from tests.core.helpers import PATIENCE, echo, forever, outcomes, run_script, start_script, turns, until


async def test_close_finishes_everything_even_when_paused():
    queue = TaskQueue(1)
    queue.pause()
    futures = [await queue.submit(echo, 1), await queue.options(delay=0.01).submit(echo, 2)]
    report = await queue.close()
    assert ([future.result() for future in futures], report.not_started, report.interrupted) == ([1, 2], [], [])
    assert await queue.close() == report
    assert queue.stats().closed


async def test_a_queue_closed_before_its_first_use_stays_closed():
    queue = TaskQueue(name="idle")
    await queue.close()
    await queue.join()
    with pytest.raises(QueueClosed, match="'idle' is closed"):
        await queue.submit(echo)


@pytest.mark.parametrize("timeout", [0, 0.01])
async def test_the_report_has_enough_to_submit_again(gate, timeout):
    queue = TaskQueue(1)
    futures = [await queue.submit(gate.job, 1), await queue.submit(gate.job, value=2)]
    futures.append(await queue.options(delay=60).submit(gate.job, 3))
    await gate.reached()
    report = await queue.close(timeout)
    assert {type(error) for error in await outcomes(futures)} == {JobInterrupted}
    assert {future.status for future in futures} == {Status.INTERRUPTED}
    assert ([job.id for job in report.interrupted], gate.inside) == ([futures[0].id], [])
    gate.open()
    async with TaskQueue() as again:
        jobs = report.interrupted + report.not_started
        assert await outcomes([await again.submit(job.fn, *job.args, **job.kwargs) for job in jobs]) == [1, 2, 3]


async def test_the_report_lists_no_job_that_a_thread_finished_meanwhile():
    for _ in range(20):
        queue = TaskQueue(4)
        futures = await queue.submit_many(abs, range(300))
        await futures[0]
        report = await queue.close(0)
        listed = {job.id for job in report.interrupted + report.not_started}
        assert listed == {future.id for future in futures if future.status is Status.INTERRUPTED}


async def test_a_parent_and_the_child_that_it_awaits_are_both_interrupted(gate):
    async def parent():
        futures.append(await queue.submit(gate.job))
        await futures[-1]

    queue = TaskQueue(1)
    futures = [await queue.submit(parent)]
    await gate.reached()
    await queue.close(0)
    assert [future.status for future in futures] == [Status.INTERRUPTED] * 2


async def test_close_returns_and_reports_a_job_that_swallows_cancellation(gate, short_close):
    queue = TaskQueue()
    future = await queue.submit(gate.stubborn_job)
    await gate.reached()
    assert [job.id for job in (await queue.close(0)).interrupted] == [future.id]
    assert queue.stats().running == 1
    gate.open()
    await until(lambda: not queue.stats().running)


async def test_while_closing_only_its_own_jobs_may_submit(gate):
    async def parent():
        await gate.job()
        return await (await current_job().queue.submit(echo, "child"))

    queue = TaskQueue(1, max_waiting=0)
    future = await queue.submit(parent)
    blocked = asyncio.create_task(queue.submit(echo))
    await gate.reached()
    closing = asyncio.create_task(queue.close())
    with pytest.raises(QueueClosed):
        await blocked
    gate.open()
    await closing
    assert future.result() == "child"


async def test_an_error_in_the_block_stops_the_jobs_at_once():
    with pytest.raises(KeyError):  # noqa: PT012
        async with TaskQueue() as queue:
            future = await queue.submit(forever)
            raise KeyError
    assert future.status is Status.INTERRUPTED


async def test_cancelling_close_interrupts_the_jobs():
    queue = TaskQueue()
    future = await queue.submit(forever)
    closing = asyncio.create_task(queue.close())
    await turns()
    closing.cancel()
    await outcomes([closing])
    assert (closing.cancelled(), future.status) == (True, Status.INTERRUPTED)


async def test_a_second_close_can_cut_the_first_short():
    queue = TaskQueue()
    await queue.submit(forever)
    patient = asyncio.create_task(queue.close())
    await turns()
    assert len((await queue.close(0)).interrupted) == len((await patient).interrupted) == 1


@pytest.mark.parametrize("call", ["join", "close"])
async def test_a_job_cannot_wait_for_its_whole_queue(call):
    async with TaskQueue() as queue:
        with pytest.raises(JobDeadlock, match=call):
            await (await queue.submit(getattr(queue, call)))


async def test_join_waits_for_delays_and_for_jobs_that_jobs_add():
    async def chain(remaining):
        if remaining:
            await queue.options(delay=0.002).submit(chain, remaining - 1)

    async with TaskQueue() as queue:
        await queue.submit(chain, 3)
        await queue.join()
        assert queue.stats().completed == 4


def test_jobs_of_a_queue_that_was_never_closed_clean_up_when_the_loop_ends(tmp_path):
    source = """
        import asyncio
        from taskmill import TaskQueue

        async def job(_):
            try:
                await asyncio.sleep(600)
            finally:
                await asyncio.sleep(0.01)
                print("tidied")

        async def main():
            futures = await TaskQueue(2).submit_many(job, range(5))
            await futures[0].wait(0.05)

        asyncio.run(main())
    """
    assert run_script(tmp_path, source) == ["tidied"] * 2


@pytest.mark.parametrize("runner", ["asyncio", "uvloop"])
@pytest.mark.parametrize(
    "wait", ["await asyncio.sleep(600)", "pass", "[_ async for _ in queue.map(asyncio.sleep, [600] * 99)]"]
)
def test_ctrl_c_ends_the_program_promptly_and_quietly(tmp_path, runner, wait):
    source = f"""
        import asyncio, signal, time, {runner}
        from taskmill import TaskQueue

        async def main():
            async with TaskQueue(4) as queue:
                for _ in range(5):
                    await queue.submit(time.sleep, 600)
                    await queue.submit(asyncio.sleep(600))
                asyncio.get_running_loop().call_later(0.02, print, "ready")
                {wait}

        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            {runner}.run(main())
        except KeyboardInterrupt:
            print("interrupted")
    """
    with start_script(tmp_path, source) as process:
        assert process.stdout.readline() == "ready\n"
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=PATIENCE) == ("interrupted\n", "")
