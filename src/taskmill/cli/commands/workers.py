"""`taskmill workers`."""

from typing import Annotated

import typer

import taskmill
from taskmill.cli.groups import group
from taskmill.cli.names import check_names
from taskmill.cli.options import Json
from taskmill.cli.store import with_store
from taskmill.cli.words import counted, print_json
lazy from taskmill.cli import screens


@with_store
async def _list(queue: "taskmill.DurableQueue", as_json: Json = False) -> None:
    """List the workers, with their slots and last heartbeat."""
    workers = await queue.workers()
    if as_json:
        return print_json(workers)
    screens.show(screens.fleet.workers(workers))


commands = group("List and resize running workers.", _list)


@commands.command("resize")
@with_store
async def _resize(
    queue: "taskmill.DurableQueue",
    worker: Annotated[str, typer.Argument(metavar="WORKER")],
    name: Annotated[str, typer.Argument(metavar="QUEUE")],
    slots: Annotated[int, typer.Argument(metavar="SLOTS")],
) -> None:
    """Have a worker serve a queue with this many slots."""
    await check_names(queue, queue=name)
    await queue.resize(worker, name, slots)
    print(f"Asked {worker.strip()} to serve {name.strip()} with {counted(slots, 'slot')}, until it restarts.")
