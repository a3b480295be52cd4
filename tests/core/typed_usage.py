"""Read by mypy, never run. Under --strict, an ignore comment fails unless its line really is an error."""

from typing import assert_type

from taskmill import BlockingFuture, CloseReport, Router, Submitter, TaskFuture, TaskQueue, task


async def fetch(number: int, *, retry: bool = False) -> bytes:
    return bytes(number)


@task(retries=2)
def measure(text: str) -> int:
    return len(text)


async def accepted(queue: TaskQueue, router: Router) -> None:
    assert_type(await (await queue.submit(fetch, 1, retry=True)), bytes)
    assert_type(await queue.submit(measure, "a"), TaskFuture[int])
    assert_type(await queue.submit(lambda: fetch(1)), TaskFuture[bytes])
    assert_type(await queue.submit(fetch(1)), TaskFuture[bytes])
    assert_type(queue.options(timeout=5).submit_nowait(fetch, 1), TaskFuture[bytes])
    assert_type(await router.submit_many(fetch, [1]), list[TaskFuture[bytes]])
    assert_type(await anext(queue.map(fetch, [1])), bytes)
    assert_type(await anext(queue.map(measure, ["a"], with_input=True)), tuple[str, int])
    assert_type(await anext(queue.map(fetch, queue.map(measure, ["a"]), return_exceptions=True)), bytes | BaseException)
    assert_type(queue.blocking().submit(fetch, 1), BlockingFuture[bytes])
    assert_type(next(queue.blocking().map(fetch, [1])), bytes)
    assert_type(next(queue.blocking().map(measure, ["a"])), int)
    assert_type(await queue.close(), CloseReport)
    assert_type(measure("a"), int)


def submitters(queue: TaskQueue, router: Router) -> list[Submitter]:
    return [queue, router, queue.options(priority=1)]


async def rejected(queue: TaskQueue) -> None:
    await queue.submit(fetch, "1")  # type: ignore[call-overload]
    await queue.submit(measure)  # type: ignore[call-overload]
    await queue.submit(fetch, 1, timeout=5)  # type: ignore[call-arg]
    await queue.submit_many(measure, [1])  # type: ignore[arg-type]
    queue.blocking().submit(fetch, "1")  # type: ignore[call-overload]
    queue.options(retry=1)  # type: ignore[call-arg]
    TaskQueue(order="best")  # type: ignore[arg-type]
    TaskQueue(retries="2")  # type: ignore[arg-type]
