"""Opens the store for a command."""

from __future__ import annotations

import functools
import inspect
import os
from collections.abc import Awaitable, Callable, Collection
from typing import TYPE_CHECKING, Any

import taskmill
from taskmill.cli.errors import Problem, note, refusals
from taskmill.cli.options import Store

if TYPE_CHECKING:
    from taskmill import DurableQueue

Command = Callable[..., Awaitable[None]]

_SQLITE = "sqlite:///"
_PATIENCE = 10


def is_missing_file(queue: DurableQueue) -> bool:
    return queue.url.startswith(_SQLITE) and not os.path.exists(queue.url.removeprefix(_SQLITE))


async def open_existing(queue: DurableQueue) -> None:
    if is_missing_file(queue):
        raise Problem(f"there is no store at {queue.url}; check the path, or create it with 'taskmill migrate'")
    await queue.open()


def with_store(body: Command, *, opened: bool = True) -> Callable[..., None]:
    """Makes a command of a coroutine function, whose first parameter, the queue, becomes `--store`."""

    async def connected(store: str | None, arguments: dict[str, Any]) -> None:
        queue = taskmill.DurableQueue(store, store_timeout=_PATIENCE)
        try:
            if opened:
                await open_existing(queue)
            await body(queue, **arguments)
        finally:
            await queue.close()

    def command(store: str | None = None, **arguments: Any) -> None:
        import anyio

        with refusals():
            anyio.run(connected, store, arguments)

    _, *parameters = inspect.signature(body).parameters.values()
    parameters.append(inspect.Parameter("store", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Store))
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    command.__doc__ = body.__doc__
    return command


with_unopened_store = functools.partial(with_store, opened=False)


def note_if_unknown(kind: str, name: str, known: Collection[str]) -> None:
    """A name that nothing uses yet is allowed, but is more often a slip."""
    from difflib import get_close_matches

    if name.strip() not in known:
        close = get_close_matches(name.strip().lower(), known, n=1)
        hint = f"; did you mean {close[0]!r}?" if close else ""
        note(f"note: no job or worker has the {kind} {name!r} so far{hint}")


async def check_names(queue: DurableQueue, *, queue_name: str | None = None, task: str | None = None) -> None:
    stats = await queue.stats()
    if queue_name is not None:
        note_if_unknown("queue", queue_name, stats.queues)
    if task is not None:
        of_workers = {name for worker in await queue.workers() for name in worker.tasks}
        note_if_unknown("task", task, of_workers.union(*(each.tasks for each in stats.queues.values())))
