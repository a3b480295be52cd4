"""Lists of jobs, and one job in full."""

import json
from collections.abc import Iterator
from datetime import datetime

from rich.console import Group, RenderableType

from taskmill import JobDetails, Progress, Status, StoredJobInfo
from taskmill.cli.screens.terminal import Name, block, clipped, fields, status_text, table, text
from taskmill.cli.words import clock, duration, error_line, relative

_LONGEST_VALUE = 2000
_MOST_RELATIVES = 20
_WAITING_FOR = {
    "slot": "a free slot",
    "time": "its time",
    "dependency": "the jobs that it depends on",
    "group": "its turn in its group",
    "task": "a worker that knows its task",
    "isolation": "a turn alone, since workers died while they held it",
}


def listing(jobs: list[StoredJobInfo]) -> RenderableType:
    return table(
        ["ID", "~TASK", "STATUS", ">AGE", "~DETAIL"],
        map(_row, jobs),
        "No job matches.",
    )


def _row(job: StoredJobInfo) -> list[object]:
    age = relative(job.submitted_at).removesuffix(" ago")
    return [job.id, Name(job.task), status_text(job.status), age, clipped(_detail(job))]


def _detail(job: StoredJobInfo) -> str:
    if job.status is Status.WAITING:
        return f"due {relative(job.due_at)}" if job.waiting_for == "time" and job.due_at else f"for {job.waiting_for}"
    if job.error is not None:
        return error_line(job.error)
    return "" if job.run_time is None else duration(job.run_time)


def details(job: JobDetails) -> RenderableType:
    info = job.info
    status = status_text(info.status)
    if info.waiting_for is not None:
        status.append(f" for {_WAITING_FOR[info.waiting_for]}")
    summary = [
        ("Job", info.id),
        ("Task", info.task),
        ("Status", status),
        ("Error", error_line(info.error) if info.error else None),
        ("Queue", info.queue),
        ("Worker", info.worker),
        ("Attempts", info.attempts),
        ("Progress", _progress(info.progress) if info.progress else None),
        ("Priority", info.priority or None),
        ("Key", info.key),
        ("Group", info.group),
        ("Parent", job.submitted_by),
        ("Arguments", _value(job.args) if job.args or not job.kwargs else None),
        ("Keywords", _value(job.kwargs) if job.kwargs else None),
        ("Result", _value(job.result) if info.status is Status.COMPLETED else None),
    ]
    timeline = sorted(_timeline(job), key=lambda step: step[0])
    sections: list[RenderableType] = [
        fields(summary),
        "",
        table(["TIMELINE", "~"], ([clock(moment), step] for moment, step in timeline)),
    ]
    for heading, relatives in (("Depends on", job.depends_on), ("Dependants", job.dependants)):
        if relatives:
            shown = f" (the first {_MOST_RELATIVES}; --json has more)" if len(relatives) > _MOST_RELATIVES else ""
            sections += ["", text(heading + shown, "bold"), listing(relatives[:_MOST_RELATIVES])]
    for traceback, attempts in _tracebacks(job).items():
        which = f" of attempt{'s' if len(attempts) > 1 else ''} {', '.join(map(str, attempts))}" if attempts else ""
        sections += ["", text(f"Traceback{which}", "bold"), block(traceback)]
    return Group(*sections)


def _timeline(job: JobDetails) -> Iterator[tuple[datetime, str]]:
    info = job.info
    yield info.submitted_at, f"submitted, {relative(info.submitted_at)}"
    for failed in job.failed_attempts:
        if failed.started_at is not None:
            yield failed.started_at, f"attempt {failed.attempt} started on {failed.worker or 'a worker'}"
        yield failed.failed_at, f"attempt {failed.attempt} raised {failed.error.type}"
    if info.started_at is not None and all(failed.started_at != info.started_at for failed in job.failed_attempts):
        yield info.started_at, f"attempt {info.attempts} started"
    if info.finished_at is not None:
        yield info.finished_at, info.status + ("" if info.run_time is None else f" after {duration(info.run_time)}")
    elif info.waiting_for == "time" and info.due_at is not None:
        yield info.due_at, f"due, {relative(info.due_at)}"


def _tracebacks(job: JobDetails) -> dict[str, list[int]]:
    """Each distinct traceback once, with the attempts that it ended."""
    found: dict[str, list[int]] = {}
    for failed in job.failed_attempts:
        found.setdefault(failed.error.traceback or error_line(failed.error), []).append(failed.attempt)
    if job.info.error is not None and job.info.error.traceback:
        found.setdefault(job.info.error.traceback, [])
    return found


def _progress(progress: Progress) -> str:
    total = "" if progress.total is None else f" of {progress.total:,}"
    return f"{progress.done:,}{total}" + (f": {progress.message}" if progress.message else "")


def _value(value: object) -> str:
    shown = json.dumps(value, ensure_ascii=False)
    return shown if len(shown) <= _LONGEST_VALUE else f"{shown[:_LONGEST_VALUE]}... (--json has all of it)"
