"""Puts the commands together."""

from typing import Annotated, Any
lazy from importlib import metadata

import typer

from taskmill.cli.commands import dashboard, jobs, queues, schedules, status, upkeep, worker, workers
from taskmill.cli.errors import INTERRUPTED, MISUSED, Problem, report
from taskmill.cli.options import Json, Store

# Typer does not export this class, which has moved between its releases.
_UsageError: Any = typer.BadParameter.__base__

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,  # rich's help would double the time that --help takes
    pretty_exceptions_enable=False,  # those tracebacks show local variables, such as a URL with its password
    context_settings={"help_option_names": ["-h", "--help"], "token_normalize_func": str.lower},
)


@app.callback(invoke_without_command=True)
def _root(
    context: typer.Context,
    store: Store = None,
    as_json: Json = False,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Run, watch and control stored jobs."""
    if version:
        print(f"taskmill {metadata.version('taskmill')}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help())


app.command("worker")(worker.worker)
app.command("status")(status.status)
app.command("top")(status.top)
app.command("dashboard")(dashboard.dashboard)
app.command("health")(status.health)
app.command("migrate")(upkeep.migrate)
app.command("prune")(upkeep.prune)
app.add_typer(jobs.commands, name="jobs")
app.add_typer(queues.commands, name="queues")
app.add_typer(workers.commands, name="workers")
app.add_typer(schedules.commands, name="schedules")


def run(arguments: list[str]) -> int:
    """Run a command line, and return its exit code."""
    if arguments[:1] == ["help"]:
        arguments = [*arguments[1:], "--help"]
    try:
        return app(arguments, prog_name="taskmill", standalone_mode=False) or 0
    except Problem as problem:
        return report(problem)
    except _UsageError as error:
        command = "taskmill" if error.ctx is None else error.ctx.command_path
        return report(Problem(f"{error.format_message()} (see '{command} --help')", MISUSED))
    except OSError as error:  # such as a full disk under the output
        return report(Problem(str(error)))
    except typer.Abort, KeyboardInterrupt:
        return INTERRUPTED
