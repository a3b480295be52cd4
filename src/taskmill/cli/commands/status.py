"""`taskmill status`, `top` and `health`."""

import math
import sys
from typing import Annotated
lazy import asyncio
lazy import socket

import typer

import taskmill
from taskmill.cli.errors import MISUSED, Problem
from taskmill.cli.options import Json, seconds, split_commas, text_option
from taskmill.cli.signals import until_terminated
from taskmill.cli.store import open_existing, with_store, with_unopened_store
from taskmill.cli.words import counted, duration, print_json
lazy from taskmill.cli import screens
lazy from taskmill.cli.overview import Overview
lazy from taskmill.cli.screens import live


@with_store
async def status(queue: "taskmill.DurableQueue", as_json: Json = False) -> None:
    """Show queues, workers, failures and what is stuck."""
    state = await Overview.read(queue)
    if as_json:
        return print_json(state.as_json())
    screens.show(screens.fleet.overview(state))


@with_store
async def top(
    queue: "taskmill.DurableQueue",
    interval: Annotated[str, text_option("DURATION", "The time between updates.")] = "1s",
    as_json: Json = False,
) -> None:
    """Show the status live, until Ctrl-C."""
    pause = seconds("--interval", interval)
    if not (as_json or sys.stdout.isatty()):
        raise Problem("top needs a terminal; use 'taskmill status', or 'taskmill top --json' for a stream", MISUSED)
    with until_terminated():
        await (live.stream if as_json else live.draw)(queue, pause)


@with_unopened_store
async def health(
    queue: "taskmill.DurableQueue",
    local: Annotated[bool, typer.Option("--local", help="Require a live worker on this host.")] = False,
    served: Annotated[
        list[str] | None, text_option("NAME", "Require a live worker for this queue; repeatable.", "--queue", "-q")
    ] = None,
    max_wait: Annotated[str | None, text_option("DURATION", "Require that no ready job has waited longer.")] = None,
    timeout: Annotated[str, text_option("DURATION", "How long the store has to answer.")] = "5s",
    as_json: Json = False,
) -> None:
    """Exit with 0 if all is well, for probes."""
    patience = seconds("--timeout", timeout)
    longest = math.inf if max_wait is None else seconds("--max-wait", max_wait)
    try:
        async with asyncio.timeout(patience):
            await open_existing(queue)
            problems = await _problems(queue, local, split_commas(served), longest)
    except TimeoutError:
        problems = [f"{queue.url} did not answer within {duration(patience)}"]
    except (taskmill.StoreError, Problem) as error:
        problems = [str(error)]
    if as_json:
        print_json({"healthy": not problems, "problems": problems})
    if problems:
        raise Problem("; ".join(problems))
    if not as_json:
        print("ok")


async def _problems(queue: "taskmill.DurableQueue", local: bool, names: list[str], longest: float) -> list[str]:
    host, problems = socket.gethostname(), []
    workers = [worker for worker in await queue.workers() if worker.alive and (worker.host == host or not local)]
    where = f" on {host}" if local else ""
    if local and not workers:
        problems.append(f"no worker is alive{where}")
    problems += [f"no worker{where} serves {name}" for name in names if all(name not in w.slots for w in workers)]
    if longest < math.inf:
        problems += [
            f"{name} has {counted(stats.ready)} ready, one for {duration(stats.oldest_wait)}"
            for name, stats in (await queue.stats()).queues.items()
            if stats.oldest_wait > longest and not stats.paused and (name in names or not names)
        ]
    return problems
