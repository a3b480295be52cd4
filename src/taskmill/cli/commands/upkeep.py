"""`taskmill migrate` and `prune`."""

from typing import Annotated

import typer

import taskmill
from taskmill.cli.errors import MISUSED, Problem, note
from taskmill.cli.options import statuses, text_option
from taskmill.cli.store import open_or_migrate, with_store, with_unopened_store
from taskmill.cli.words import counted
from taskmill.telemetry.text import one_line


@with_unopened_store
async def migrate(
    queue: "taskmill.DurableQueue",
    sql: Annotated[bool, typer.Option("--sql", help="Print the SQL instead, without connecting.")] = False,
    from_version: Annotated[
        int | None, typer.Option(metavar="N", help="With --sql: the store's present version. Default: 0, empty.")
    ] = None,
) -> None:
    """Create or upgrade the store's schema."""
    if sql:
        if not (statements := queue.schema_sql(from_version or 0)):
            note(f"note: this taskmill knows no schema later than version {from_version}")
        return print(statements, end="")
    if from_version is not None:
        raise Problem("--from-version goes with --sql; otherwise the version is read from the store", MISUSED)
    state = "is now" if await open_or_migrate(queue) else "was already"
    print(one_line(f"The schema of {queue.url} {state} up to date."))


@with_store
async def prune(
    queue: "taskmill.DurableQueue",
    older_than: Annotated[str, text_option("DURATION", "Only jobs that finished at least this long ago.")] = "7d",
    status: Annotated[
        list[str] | None,
        text_option("STATUS", "Only jobs with this status; repeatable. Default: completed and cancelled.", "--status"),
    ] = None,
) -> None:
    """Delete old finished jobs now."""
    pruning = queue.prune(older_than, statuses(status)) if status else queue.prune(older_than)
    print(f"Deleted {counted(await pruning)}.")
