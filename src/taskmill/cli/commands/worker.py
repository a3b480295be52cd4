"""`taskmill worker`."""

import os
from typing import Annotated

import typer

from taskmill.cli.errors import MISUSED, Problem
from taskmill.cli.options import Store, split_commas, text_option
lazy from taskmill.cli.running.process import run_worker
lazy from taskmill.cli.running.settings import Settings
lazy from taskmill.cli.running.supervisor import supervise

DEFAULT_SLOTS = 16
_LAST_PORT = 65535


def worker(
    modules: Annotated[
        list[str], typer.Argument(metavar="MODULE", help="Modules or .py files that hold @task functions.")
    ],
    store: Store = None,
    queue: Annotated[
        list[str] | None,
        text_option("NAME[=SLOTS]", "Serve this queue; repeatable. Default: all that the tasks name.", "--queue", "-q"),
    ] = None,
    lease: Annotated[str, text_option("DURATION", "How soon a dead worker's jobs are taken back.")] = "30s",
    grace: Annotated[str, text_option("DURATION", "How long running jobs get at shutdown.")] = "25s",
    retention: Annotated[str, text_option("DURATION", "How long completed jobs are kept, or 'forever'.")] = "7d",
    lifespan: Annotated[str | None, text_option("MODULE:NAME", "An async context manager around the run.")] = None,
    processes: Annotated[int, typer.Option(min=1, max=1024, metavar="N", help="Run and supervise N workers.")] = 1,
    django: Annotated[bool, typer.Option("--django", help="Set up Django and tend its connections.")] = False,
    metrics_port: Annotated[
        int | None,
        typer.Option(min=1, max=_LAST_PORT, metavar="PORT", help="Serve metrics; further processes count up from it."),
    ] = None,
    metrics_host: Annotated[str, text_option("HOST", "The address for --metrics-port.")] = "127.0.0.1",
    trace: Annotated[bool, typer.Option("--trace", help="Run each attempt in an OpenTelemetry span.")] = False,
    log_format: Annotated[str, text_option("text|json", "How records are written.")] = "text",
    log_level: Annotated[str, text_option("LEVEL", "debug, info, warning or error.")] = "info",
) -> None:
    """Run stored jobs until SIGTERM or Ctrl-C."""
    if metrics_port is not None and metrics_port + processes - 1 > _LAST_PORT:
        raise Problem(f"{processes} processes need as many ports from {metrics_port} up; choose a lower one", MISUSED)
    if store is not None:
        os.environ["TASKMILL_STORE"] = store  # so that a `DurableQueue()` in the tasks' code means the same store
    settings = Settings(
        modules=split_commas(modules),
        queues=_slots_by_queue(split_commas(queue)) or None,
        lease=lease,
        grace=grace,
        retention=None if retention.strip().lower() in ("forever", "none", "never") else retention,
        lifespan=lifespan,
        django=django,
        metrics_host=metrics_host,
        metrics_port=metrics_port,
        trace=trace,
        log_format=log_format,
        log_level=log_level,
    )
    if processes == 1:
        raise typer.Exit(run_worker(settings))
    raise typer.Exit(supervise(settings, processes))


def _slots_by_queue(given: list[str]) -> dict[str, int]:
    slots = {}
    for entry in given:
        name, equals, count = (part.strip() for part in entry.partition("="))
        # `mail:8` and `mail,8` would start a worker that looks well and serves nothing.
        is_malformed = not count.isdecimal() if equals else name.rpartition(":")[2].isdecimal()
        if is_malformed:
            raise Problem(f"--queue takes NAME or NAME=SLOTS, such as mail=8, got {entry!r}", MISUSED)
        if name in slots:
            raise Problem(f"--queue names {name!r} twice", MISUSED)
        slots[name] = int(count) if equals else DEFAULT_SLOTS
    return slots
