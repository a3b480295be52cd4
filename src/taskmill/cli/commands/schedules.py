"""`taskmill schedules`."""

from typing import Annotated

import typer

import taskmill
from taskmill.cli.groups import group
from taskmill.cli.options import Json
from taskmill.cli.store import with_store
from taskmill.cli.words import print_json
lazy from taskmill.cli import screens

Name = Annotated[str, typer.Argument(metavar="SCHEDULE")]


@with_store
async def _list(queue: "taskmill.DurableQueue", as_json: Json = False) -> None:
    """List the schedules, with their next and last tick."""
    schedules = await queue.schedules()
    if as_json:
        return print_json(schedules)
    screens.show(screens.fleet.schedules(schedules))


commands = group("List, pause, resume and remove schedules.", _list)


@commands.command("pause")
@with_store
async def _pause(queue: "taskmill.DurableQueue", name: Name) -> None:
    """Make no more jobs."""
    await queue.pause_schedule(name)
    print(f"Paused {name.strip()}.")


@commands.command("resume")
@with_store
async def _resume(queue: "taskmill.DurableQueue", name: Name) -> None:
    """Make jobs again, from the next tick."""
    await queue.resume_schedule(name)
    print(f"Resumed {name.strip()}.")


@commands.command("remove")
@with_store
async def _remove(queue: "taskmill.DurableQueue", name: Name) -> None:
    """Delete it. One that @task declares returns when its worker next starts."""
    await queue.remove_schedule(name)
    print(f"Removed {name.strip()}.")
