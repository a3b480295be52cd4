"""The progress bar of `map`."""

import contextlib
import sys
from collections.abc import AsyncGenerator, Generator, Iterable
from typing import Any

from rich import progress
from rich.console import Console, RenderableType


class _Bar(progress.Progress):
    count = 0

    def get_renderables(self) -> Iterable[RenderableType]:
        # Read when drawn, because updating the bar costs more than a short job.
        for task_id in self.task_ids:
            self.update(task_id, completed=self.count)
        return super().get_renderables()


def _new_bar(label: str, total: int | None) -> _Bar:
    bar = _Bar(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        redirect_stdout=sys.stdout.isatty(),  # output that is piped must stay on its own stream
    )
    bar.add_task(label, total=total)
    return bar


async def with_bar(results: AsyncGenerator[Any], label: str, total: int | None) -> AsyncGenerator[Any]:
    with _new_bar(label, total) as bar:
        async with contextlib.aclosing(results):
            async for result in results:
                bar.count += 1
                yield result


def with_bar_sync(results: Generator[Any], label: str, total: int | None) -> Generator[Any]:
    with _new_bar(label, total) as bar, contextlib.closing(results):
        for result in results:
            bar.count += 1
            yield result
