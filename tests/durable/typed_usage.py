"""Read by mypy, never run. Under --strict, an ignore comment fails unless its line really is an error."""

from pathlib import Path
from typing import Any, assert_type

from taskmill import BlockingFuture, DurableQueue, Submitter, TaskFuture, current_job, task
from taskmill.testing import RecordingQueue, job_context


@task(retries=2)
async def fetch(number: int) -> bytes:
    return bytes(number)


@task
def measure(text: str) -> int:
    return len(text)


async def accepted(connection: object) -> list[Submitter]:
    async with DurableQueue(Path("tasks.db"), retries=1) as queue:
        assert_type(queue, DurableQueue)
        assert_type(await queue.submit(fetch, 1), TaskFuture[bytes])
        assert_type(await queue.options(connection=connection).submit(measure, "a"), TaskFuture[int])
        assert_type(await queue.submit("by.name", 1, a=2), TaskFuture[Any])
        assert_type(await queue.submit_many(fetch, [1]), list[TaskFuture[bytes]])
        assert_type(await anext(queue.map(measure, ["a"])), int)
        assert_type(await queue.get("id", fetch), TaskFuture[bytes])
        assert_type(await queue.get("id", measure), TaskFuture[int])
        assert_type(await queue.get("id"), TaskFuture[Any])
        assert_type(await queue.retry("id", fetch), TaskFuture[bytes])
        assert_type(queue.blocking().submit(fetch, 1), BlockingFuture[bytes])
    with job_context(fetch) as job:
        assert_type(current_job().resource(Path), Path)
        assert_type(job.completions[0].result, object)
    assert_type(RecordingQueue().submitted(fetch)[0].task, str)
    return [queue, RecordingQueue()]


async def rejected(queue: DurableQueue) -> None:
    await queue.submit(fetch, "1")  # type: ignore[call-overload]
    await queue.get(1)  # type: ignore[call-overload]
    DurableQueue(retry=1)  # type: ignore[call-arg]
    DurableQueue(connection=object())  # type: ignore[call-arg]
