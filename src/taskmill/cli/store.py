"""Opens the store for a command."""

import functools
import inspect
import os
from collections.abc import Awaitable, Callable
from typing import Any
lazy from urllib.parse import unquote

lazy import anyio

import taskmill
from taskmill.cli.errors import Problem, refusals
from taskmill.cli.options import Store
lazy from taskmill import DurableQueue

Command = Callable[..., Awaitable[None]]

_SQLITE = "sqlite:///"
_PATIENCE = 10


async def open_existing(queue: DurableQueue) -> None:
    """A mistyped URL must leave no file or schema behind."""
    if queue.url.startswith(_SQLITE) and not os.path.exists(unquote(queue.url.removeprefix(_SQLITE))):
        raise Problem(f"there is no store at {queue.url}; check the path, or create it with 'taskmill migrate'")
    await queue.open(migrate=False)


async def open_or_migrate(queue: DurableQueue) -> bool:
    """Returns whether the schema had to be created or upgraded."""
    try:
        await open_existing(queue)
    except taskmill.StoreUnavailable:
        raise
    except Problem, taskmill.StoreError:
        await queue.open()
        return True
    return False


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
        with refusals():
            anyio.run(connected, store, arguments)

    _, *parameters = inspect.signature(body).parameters.values()
    parameters.append(inspect.Parameter("store", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Store))
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    command.__doc__ = body.__doc__
    return command


with_unopened_store = functools.partial(with_store, opened=False)
