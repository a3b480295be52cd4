"""`taskmill dashboard`."""

from typing import Annotated

import typer

import taskmill
from taskmill.cli.errors import Problem, needs_extra
from taskmill.cli.options import text_option
from taskmill.cli.signals import until_terminated
from taskmill.cli.store import with_store


@with_store
async def dashboard(
    queue: "taskmill.DurableQueue",
    host: Annotated[str, text_option("ADDRESS", "The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="The port; 0 takes a free one.")] = 8765,
    token: Annotated[
        str | None,
        typer.Option(
            envvar="TASKMILL_DASHBOARD_TOKEN", metavar="TEXT", help="The secret to log in. Default: a new one."
        ),
    ] = None,
) -> None:
    """Serve the web dashboard."""
    try:
        with needs_extra("dashboard"), until_terminated():
            from taskmill.dashboard import serve

            await serve(queue, host=host, port=port, token=token)
    except OSError as error:
        raise Problem(f"cannot serve the dashboard on {host} port {port}: {error.strerror or error}") from None
