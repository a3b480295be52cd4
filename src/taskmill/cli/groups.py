"""Commands that have subcommands."""

from collections.abc import Callable

import typer

from taskmill.cli.options import Json, Store


def group(help: str, listing: Callable[..., None]) -> typer.Typer:
    """`listing` is the `list` subcommand, which also runs when none is given."""
    commands = typer.Typer(help=help, rich_markup_mode=None)
    commands.command("list")(listing)

    @commands.callback(invoke_without_command=True)
    def list_by_default(context: typer.Context, store: Store = None, as_json: Json = False) -> None:
        if context.invoked_subcommand is None:
            listing(store=store, as_json=as_json)

    return commands
