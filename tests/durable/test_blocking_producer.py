import asyncio
import concurrent.futures

import pytest

from taskmill import DurableQueue, JobFailed, Status
from tests.core.helpers import run_script
from tests.durable.sample_tasks import double, refuse, stored_ids, worker


async def test_threads_share_a_blocking_queue(store_url):
    def use(queue):
        with queue, concurrent.futures.ThreadPoolExecutor(4) as pool:
            assert list(pool.map(lambda number: queue.submit(double, number).result(30), range(8))) == [
                *range(0, 16, 2)
            ]
            futures = queue.submit_many(double, [1, 2])
            assert {future.result() for future in concurrent.futures.as_completed(futures, 30)} == {2, 4}
            assert queue.get(futures[0].id, double).result() == 2
            assert list(queue.map("double", [3, 4])) == [6, 8]
            with pytest.raises(JobFailed, match="no"):
                queue.submit(refuse, "no").result(30)
            with pytest.raises(TypeError, match="'number'"):
                queue.submit(double, "x")
            delayed = queue.options(delay=3600).submit(double, 1)
            assert not delayed.wait(0.01)
            delayed.abort()
            assert (delayed.cancelled(), delayed.status) == (True, Status.CANCELLED)

    async with worker(store_url):
        await asyncio.to_thread(use, DurableQueue(store_url).blocking())


def test_a_module_level_queue_works_after_forks_and_at_exit(store_url, tmp_path):
    source = f"""
        import atexit, os, sys, taskmill

        queue = taskmill.DurableQueue({store_url!r}).blocking()
        unfinished = queue.submit("double", 1)
        assert not unfinished.wait(0.01)
        print(unfinished.id)
        for child_submits in (True, False):
            if (child := os.fork()) == 0:
                if child_submits:
                    print(queue.submit("double", 2).id)
                sys.exit()
            assert os.waitpid(child, 0)[1] == 0
            print(queue.submit("double", 3).id)
        atexit.register(lambda: print(queue.submit("double", 4).id))
    """
    ids = run_script(tmp_path, source)
    assert len(ids) == 5
    assert stored_ids(store_url) == sorted(ids)


def test_a_queue_that_nobody_closes_ends_quietly_with_its_loop(store_url, tmp_path):
    source = f"""
        import asyncio, taskmill

        queue = taskmill.DurableQueue({store_url!r})

        async def main():
            future = await queue.submit("double", 1)
            print(future.id, await future.wait(0.01))

        asyncio.run(main())
        asyncio.run(main())
    """
    words = run_script(tmp_path, source)
    assert (words[::2], words[1::2]) == (stored_ids(store_url), ["False"] * 2)
