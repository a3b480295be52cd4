"""The only way that text gets on the screen, so that none of it is taken for markup or a control sequence."""

import sys
from collections.abc import Iterable, Sequence

from rich.console import Console, ConsoleOptions, JustifyMethod, RenderableType, RenderResult
from rich.measure import Measurement
from rich.table import Table
from rich.text import Text

from taskmill.telemetry.text import indented, one_line

_UNLIMITED_WIDTH = 10_000
_LONGEST_CELL = 100
_STATUS_STYLES = {"running": "cyan", "completed": "green", "failed": "red", "timed_out": "red", "cancelled": "dim"}


def console() -> Console:
    """Output to a pipe or file is never fitted to a width."""
    return Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else _UNLIMITED_WIDTH)


def show(renderable: RenderableType) -> None:
    screen = console()
    with screen.capture() as captured:
        screen.print(renderable, crop=False)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()), flush=True)


class Name:
    """A dotted name, which loses its start when it must be cut, since the end tells more."""

    def __init__(self, name: str) -> None:
        self._text = text(name)

    def __rich_measure__(self, console: Console, options: ConsoleOptions) -> Measurement:
        return Measurement(1, self._text.cell_len)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        width = options.max_width
        yield self._text if self._text.cell_len <= width else Text("…" + self._text.plain[1 - max(width, 2) :])


def clipped(value: str) -> Text:
    shown = value if len(value) <= _LONGEST_CELL else f"{value[:_LONGEST_CELL]}…"
    return Text(one_line(shown), no_wrap=True, overflow="ellipsis")


def text(value: object, style: str = "") -> Text:
    return value if isinstance(value, Text) else Text(one_line("" if value is None else str(value)), style)


def block(lines: str) -> Text:
    """Long lines are left for the terminal to wrap, so that they can be copied whole."""
    return Text(indented(lines), no_wrap=True, overflow="ignore")


def status_text(status: str) -> Text:
    return text(status, _STATUS_STYLES.get(status, ""))


def number(count: int, style: str = "") -> Text:
    return text(f"{count:,}", style if count else "dim")


def table(headings: Sequence[str], rows: Iterable[Sequence[object]], empty: str = "") -> RenderableType:
    """A heading that starts with `>` is for numbers, and one with `~` for the text that wraps if it must."""
    grid = Table(box=None, pad_edge=False, header_style="bold")
    for heading in headings:
        justify: JustifyMethod = "right" if heading[0] == ">" else "left"
        grid.add_column(heading.lstrip(">~"), justify=justify, no_wrap=heading[0] != "~", overflow="fold")
    for row in rows:
        grid.add_row(*(cell if isinstance(cell, Name) else text(cell) for cell in row))
    return grid if grid.row_count else text(empty, "dim")


def fields(rows: Iterable[tuple[str, object]]) -> Table:
    """Labels and values, without the rows that have no value."""
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="bold", no_wrap=True)
    grid.add_column(overflow="fold")
    for label, value in rows:
        if value is not None:
            grid.add_row(text(label), text(value))
    return grid
