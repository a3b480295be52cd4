"""`taskmill queues`."""

from typing import Annotated, Any

import typer

import taskmill
from taskmill.cli.asking import confirm
from taskmill.cli.errors import MISUSED, Problem, note
from taskmill.cli.groups import group
from taskmill.cli.names import check_names, refuse_misspelt_queue
from taskmill.cli.options import Json, Yes, text_option
from taskmill.cli.store import with_store
from taskmill.cli.words import counted, print_json
lazy from taskmill.cli import screens

Name = Annotated[str, typer.Argument(metavar="QUEUE")]
New = Annotated[bool, typer.Option("--new", help="The queue is not in use yet, and its name is no slip.")]

_NO_LIMIT = ("none", "off", "unlimited")


@with_store
async def _list(queue: "taskmill.DurableQueue", as_json: Json = False) -> None:
    """List the queues and their settings."""
    stats = await queue.stats()
    if as_json:
        return print_json(list(stats.queues.values()))
    screens.show(screens.fleet.queues(stats))


commands = group("List, pause, resume, configure and clear queues.", _list)


@commands.command("pause")
@with_store
async def _pause(queue: "taskmill.DurableQueue", name: Name, new: New = False) -> None:
    """Start no more of its jobs. Running ones go on."""
    await refuse_misspelt_queue(queue, name, is_new=new)
    await queue.pause(name)
    print(f"Paused {name.strip()}.")


@commands.command("resume")
@with_store
async def _resume(queue: "taskmill.DurableQueue", name: Name) -> None:
    """Start its jobs again."""
    await refuse_misspelt_queue(queue, name)
    await queue.resume(name)
    print(f"Resumed {name.strip()}.")


@commands.command("configure")
@with_store
async def _configure(
    queue: "taskmill.DurableQueue",
    name: Name,
    order: Annotated[
        str | None, text_option("ORDER", "fifo, lifo, shortest, longest, response_ratio or random.", "--order")
    ] = None,
    limit: Annotated[str | None, text_option("N", "Jobs running at once on all workers, or 'none'.")] = None,
    rate: Annotated[str | None, text_option("N/PERIOD", "Starts on all workers, such as 100/min, or 'none'.")] = None,
    new: New = False,
) -> None:
    """Set a queue's order and its limits across all workers."""
    changes: dict[str, Any] = {}
    if order is not None:
        changes["order"] = order
    if limit is not None:
        changes["limit"] = _parse_limit(limit)
    if rate is not None:
        changes["rate"] = _parse_rate(rate)
    if not changes:
        raise Problem("say what to change: --order, --limit or --rate", MISUSED)
    await refuse_misspelt_queue(queue, name, is_new=new)
    await queue.configure(name, **changes)
    screens.show(screens.fleet.queues(await queue.stats(name)))


@commands.command("clear")
@with_store
async def _clear(queue: "taskmill.DurableQueue", name: Name, yes: Yes = False) -> None:
    """Cancel its waiting jobs."""
    await refuse_misspelt_queue(queue, name)
    count = await queue.count(status="waiting", queue=name)
    confirm("Cancel", count, yes=yes)
    print(f"Cancelled {counted(await queue.clear(name) if count else 0)}.")


@commands.command("move")
@with_store
async def _move(
    queue: "taskmill.DurableQueue",
    task: Annotated[str, typer.Argument(metavar="TASK")],
    name: Annotated[str | None, typer.Argument(metavar="QUEUE")] = None,
    reset: Annotated[bool, typer.Option("--reset", help="Send future jobs to the task's own queue again.")] = False,
) -> None:
    """Send a task's waiting and future jobs to another queue."""
    if reset == (name is not None):
        raise Problem("give either the queue to move the task to, or --reset", MISUSED)
    await check_names(queue, task=task)
    moved = await queue.move(task, name)
    if name is None:
        return print(f"Future jobs of {task.strip()} go to its own queue.")
    print(f"Moved {counted(moved)}; future jobs of {task.strip()} go to {name.strip()} too.")
    if all(name.strip() not in worker.slots for worker in await queue.workers()):
        note(f"note: no worker serves {name!r} yet; those started without --queue will take it up")


def _parse_limit(text: str) -> int | None:
    if text.strip().lower() in _NO_LIMIT:
        return None
    if not text.strip().isdecimal():
        raise Problem(f"--limit takes a whole number or 'none', got {text!r}", MISUSED)
    return int(text)


def _parse_rate(text: str) -> tuple[int, str] | None:
    if text.strip().lower() in _NO_LIMIT:
        return None
    starts, _, period = (part.strip() for part in text.lower().replace(" per ", "/").partition("/"))
    if not (starts.isdecimal() and period):
        raise Problem(f"--rate takes starts per period, such as 10/s or 500/15m, or 'none', got {text!r}", MISUSED)
    return int(starts), f"1{period}" if period.isalpha() else period
