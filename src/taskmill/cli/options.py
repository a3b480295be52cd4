"""The options that many commands share."""

import contextlib
import re
from typing import Annotated, Any

import typer

import taskmill
from taskmill.cli.errors import MISUSED, Problem
from taskmill.telemetry.text import pasted_id

_OTHER_SPELLINGS = {"canceled": "cancelled", "timedout": "timed_out", "timeout": "timed_out"}


def _carry_down(context: typer.Context, parameter: typer.CallbackParam, value: Any) -> Any:
    """Lets an option stand before or after the subcommand."""
    key = f"taskmill.{parameter.name}"
    if value is not None and value is not False:
        context.meta[key] = value
    return context.meta.get(key, value)


Store = Annotated[
    str | None,
    typer.Option("--store", metavar="URL", callback=_carry_down, help="The store. Default: $TASKMILL_STORE."),
]
Json = Annotated[bool, typer.Option("--json", callback=_carry_down, help="Print JSON.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]


def text_option(metavar: str, help: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help)


def split_commas(values: list[str] | None) -> list[str]:
    """`--status a,b` means `--status a --status b`."""
    return [part.strip() for value in values or () for part in value.split(",")]


def statuses(values: list[str] | None) -> list[str]:
    names = [re.sub("[- ]", "_", name.lower()) for name in split_commas(values)]
    return [_OTHER_SPELLINGS.get(name, name) for name in names]


def job_ids(pasted: list[str]) -> list[str]:
    """One argument may hold several, as `"$(...)"` gives them. If there is none, the first is left to be refused."""
    ids = [id for text in pasted for part in re.split(r"[\s,]+", text) if (id := pasted_id(part))]
    return list(dict.fromkeys(ids)) or pasted[:1]


def seconds(option: str, given: str) -> float:
    """A duration above zero, in any spelling that the library takes."""
    with contextlib.suppress(ValueError):
        if length := taskmill.Snooze(given).delay:
            return length
    raise Problem(f"{option} must be a duration above zero, such as 30, 90s or '1h 30m', got {given!r}", MISUSED)
