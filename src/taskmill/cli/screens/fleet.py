"""Queues, workers, failures and schedules."""

from rich.console import Group, RenderableType
from rich.table import Table

from taskmill import FailureGroup, ScheduleInfo, StoreStats, WorkerInfo
from taskmill.cli.overview import Overview
from taskmill.cli.screens.terminal import Name, clipped, number, table, text
from taskmill.cli.words import duration, error_line, relative

_NO_QUEUES = "No queues yet: no job has been submitted and no worker is running."


def overview(state: Overview) -> RenderableType:
    sections: list[RenderableType] = [text(state.store, "dim")]
    if warnings := state.warnings():
        grid = Table.grid(padding=(0, 1))
        grid.add_column(style="bold yellow", no_wrap=True)
        grid.add_column(overflow="fold")
        for warning in warnings:
            grid.add_row("!", text(warning, "yellow"))
        sections += ["", grid]
    sections += ["", _activity(state.stats), "", workers(state.workers)]
    if state.failures:
        sections += ["", failures(state.failures)]
    return Group(*sections)


def _activity(stats: StoreStats) -> RenderableType:
    return table(
        ["~QUEUE", ">WAITING", ">RUNNING", ">FAILED", ">COMPLETED", ">JOBS/S", ">OLDEST WAIT"],
        (
            [
                text(f"{name} (paused)", "yellow") if queue.paused else name,
                number(queue.waiting),
                number(queue.running, "cyan"),
                number(queue.failed + queue.timed_out, "red"),
                number(queue.completed),
                f"{queue.throughput:,.{0 if queue.throughput >= 100 else 1}f}",
                duration(queue.oldest_wait) if queue.ready else "-",
            ]
            for name, queue in stats.queues.items()
        ),
        _NO_QUEUES,
    )


def queues(stats: StoreStats) -> RenderableType:
    settings = table(
        ["~QUEUE", "STATE", ">WAITING", ">RUNNING", "ORDER", ">LIMIT", ">RATE"],
        (
            [
                name,
                text("paused", "yellow") if queue.paused else "active",
                number(queue.waiting),
                number(queue.running, "cyan"),
                queue.order,
                queue.limit or "-",
                f"{queue.rate[0]}/{queue.rate[1]:g}s" if queue.rate else "-",
            ]
            for name, queue in stats.queues.items()
        ),
        _NO_QUEUES,
    )
    return Group(settings, "", table(["~MOVED TASK", "~TO"], stats.routes.items())) if stats.routes else settings


def workers(infos: list[WorkerInfo]) -> RenderableType:
    return table(
        ["~WORKER", "~JOBS/SLOTS", ">UP", ">HEARTBEAT"],
        (
            [
                worker.id,
                " ".join(f"{name}={worker.running.get(name, 0)}/{slots}" for name, slots in worker.slots.items()),
                duration((worker.last_heartbeat - worker.started_at).total_seconds()),
                f"{duration(worker.heartbeat_age)} ago" if worker.alive else text("lost", "red"),
            ]
            for worker in infos
        ),
        "No worker is running. Start one with: taskmill worker MODULE",
    )


def failures(groups: list[FailureGroup]) -> RenderableType:
    return table(
        [">FAILED", "~TASK", "~ERROR", "LATEST JOB"],
        (
            [
                number(group.count, "red"),
                Name(group.task),
                clipped(error_line(group.latest.error) if group.latest.error else group.error_type),
                group.latest.id,
            ]
            for group in groups
        ),
        "No job has failed.",
    )


def schedules(infos: list[ScheduleInfo]) -> RenderableType:
    return table(
        ["~SCHEDULE", "~WHEN", ">NEXT", ">LAST"],
        (
            [
                schedule.name if schedule.name == schedule.task else f"{schedule.name} ({schedule.task})",
                f"every {schedule.every:g}s" if schedule.every else f"{schedule.cron} {schedule.timezone}",
                text("paused", "yellow") if schedule.paused else relative(schedule.next_at),
                relative(schedule.last_at) if schedule.last_at else "never",
            ]
            for schedule in infos
        ),
        "No schedules. A worker adds those of its @task(cron=...) and @task(every=...) functions.",
    )
