"""Commands that have subcommands."""

from collections.abc import Callable
from typing import Any

import typer
from typer.core import TyperGroup

from taskmill.cli.options import Json, Store


class _ListsByDefault(TyperGroup):
    """`jobs --status failed` means `jobs list --status failed`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        place = 0
        while place < len(args) and args[place].partition("=")[0] in ("--store", "--json"):
            place += 2 if args[place] == "--store" else 1
        if place >= len(args) or (args[place].startswith("-") and args[place] not in ctx.help_option_names):
            args = ["list", *args]
        return super().parse_args(ctx, args)


def group(help: str, listing: Callable[..., None]) -> typer.Typer:
    """`listing` is the `list` subcommand, which also runs when none is given."""
    commands = typer.Typer(cls=_ListsByDefault, help=help, rich_markup_mode=None)
    commands.command("list")(listing)

    @commands.callback()
    def take_shared_options(store: Store = None, as_json: Json = False) -> None:
        """Their callbacks carry them down."""

    return commands
