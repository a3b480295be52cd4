"""The status, over and over."""

import asyncio

from rich.console import Group
from rich.live import Live

from taskmill import DurableQueue, StoreUnavailable
from taskmill.cli.errors import note
from taskmill.cli.overview import Overview
from taskmill.cli.screens import fleet, terminal
from taskmill.cli.words import print_json


async def stream(queue: DurableQueue, pause: float) -> None:
    while True:
        try:
            print_json((await Overview.read(queue)).as_json(), indent=None)
        except StoreUnavailable as error:
            note(f"note: {error}")
        await asyncio.sleep(pause)


async def draw(queue: DurableQueue, pause: float) -> None:
    screen = fleet.overview(await Overview.read(queue))
    with Live(screen, console=terminal.console(), screen=True, auto_refresh=False) as live:
        live.refresh()
        while True:
            await asyncio.sleep(pause)
            try:
                screen = fleet.overview(await Overview.read(queue))
                live.update(screen, refresh=True)
            except StoreUnavailable as error:
                live.update(Group(terminal.text(f"Out of date: {error}", "bold red"), screen), refresh=True)
