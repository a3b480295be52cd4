"""`taskmill jobs`."""

import sys
from collections.abc import Awaitable, Callable, Collection
from typing import Annotated, Any
lazy import json

import typer

import taskmill
from taskmill.cli.asking import confirm
from taskmill.cli.errors import FAILED, MISUSED, Problem, note, report
from taskmill.cli.groups import group
from taskmill.cli.names import check_names
from taskmill.cli.options import Json, Yes, job_ids, seconds, statuses, text_option
from taskmill.cli.store import open_or_migrate, with_store, with_unopened_store
from taskmill.cli.words import counted, error_line, plain, print_json
from taskmill.telemetry.text import pasted_id
lazy from taskmill.cli import screens

Ids = Annotated[list[str] | None, typer.Argument(metavar="ID", help="The jobs; or use filters, or --all.")]
Everything = Annotated[bool, typer.Option("--all", help="Every job that this can apply to.")]
ByStatus = Annotated[list[str] | None, text_option("STATUS", "Only jobs with this status; repeatable.", "--status")]
ByTask = Annotated[str | None, text_option("NAME", "Only jobs of this task.", "--task")]
ByQueue = Annotated[str | None, text_option("NAME", "Only jobs in this queue.", "--queue", "-q")]
ByKey = Annotated[str | None, text_option("KEY", "Only jobs with this key.", "--key")]
ByError = Annotated[str | None, text_option("TYPE", "Only jobs that failed with this type of error.", "--error")]
ByWorker = Annotated[str | None, text_option("ID", "Only jobs that this worker is running.", "--worker")]

_UNSUCCESSFUL = ("failed", "timed_out")
_UNFINISHED = ("waiting", "running")


@with_store
async def _list(
    queue: "taskmill.DurableQueue",
    status: ByStatus = None,
    task: ByTask = None,
    queue_name: ByQueue = None,
    key: ByKey = None,
    error: ByError = None,
    worker: ByWorker = None,
    limit: Annotated[int, typer.Option("--limit", "-n", metavar="N", help="At most this many.")] = 100,
    before: Annotated[str | None, text_option("ID", "Only older jobs than this one: the next page.")] = None,
    as_json: Json = False,
) -> None:
    """List jobs, newest first."""
    filters = _filters(status, task=task, queue=queue_name, key=key, error_type=error, worker=worker)
    jobs = await queue.jobs(limit=limit, before=before and pasted_id(before), **filters)
    if as_json:
        print_json(jobs)
    else:
        screens.show(screens.jobs.listing(jobs))
    if not jobs:
        await check_names(queue, **filters)
    elif len(jobs) == limit and await queue.jobs(limit=1, before=jobs[-1].id, **filters):
        note(f"note: there are more; for the next page, add --before {jobs[-1].id}")


commands = group("List, show, submit, retry and abort jobs.", _list)


@commands.command("show")
@with_store
async def _show(
    queue: "taskmill.DurableQueue", id: Annotated[str, typer.Argument(metavar="ID")], as_json: Json = False
) -> None:
    """Show a job's arguments, timeline and tracebacks."""
    details = await queue.details(pasted_id(id))
    if as_json:
        return print_json(_flattened(details))
    screens.show(screens.jobs.details(details))


@commands.command("failures")
@with_store
async def _failures(queue: "taskmill.DurableQueue", as_json: Json = False) -> None:
    """Count failed jobs by task and error."""
    groups = await queue.failures()
    if as_json:
        return print_json(groups)
    screens.show(screens.fleet.failures(groups))


@commands.command("submit")
@with_unopened_store
async def _submit(
    queue: "taskmill.DurableQueue",
    task: Annotated[str, typer.Argument(metavar="TASK", help="The task's name, such as shop.tasks.send.")],
    arguments: Annotated[
        str,
        typer.Argument(
            metavar="JSON",
            help="An array of arguments, an object of keywords, or one value; - reads standard input.",
            show_default=False,
        ),
    ] = "[]",
    queue_name: Annotated[str | None, text_option("NAME", "Instead of the task's own queue.", "--queue", "-q")] = None,
    priority: Annotated[int | None, typer.Option(metavar="N", help="Higher starts first.")] = None,
    delay: Annotated[str | None, text_option("DURATION", "Start no sooner.")] = None,
    key: Annotated[
        str | None, text_option("KEY", "Make no job while one with this key is unfinished.", "--key")
    ] = None,
    wait: Annotated[bool, typer.Option("--wait", help="Wait for the job, and print its result.")] = False,
    max_wait: Annotated[str | None, text_option("DURATION", "Like --wait, but give up after this long.")] = None,
    as_json: Json = False,
) -> None:
    """Submit a job and print its id."""
    args, kwargs = _parse_call(sys.stdin.read() if arguments == "-" else arguments)
    patience = None if max_wait is None else seconds("--max-wait", max_wait)
    given = {"queue": queue_name, "priority": priority, "delay": delay, "key": key}
    submitter = queue.options(**_without_none(given))
    if await open_or_migrate(queue):
        note(f"note: created or upgraded the store {queue.url}")
    await check_names(queue, queue=queue_name, task=task)
    job = await submitter.submit(task, *args, **kwargs)
    if not wait and patience is None:
        return print_json(_flattened(await queue.details(job.id))) if as_json else print(job.id)
    note(f"waiting for job {job.id}")
    has_finished = await job.wait(patience)
    details = await queue.details(job.id)
    if as_json:
        print_json(_flattened(details))
    if details.info.status is not taskmill.Status.COMPLETED:
        error = details.info.error
        cause = f": {error_line(error)}" if error else ""
        ending = details.info.status if has_finished else f"is still {details.info.status} after {max_wait}"
        raise Problem(f"job {job.id} {ending}{cause}")
    if not as_json:
        print_json(details.result, indent=None)


@commands.command("retry")
@with_store
async def _retry(
    queue: "taskmill.DurableQueue",
    ids: Ids = None,
    status: ByStatus = None,
    task: ByTask = None,
    queue_name: ByQueue = None,
    key: ByKey = None,
    error: ByError = None,
    everything: Everything = False,
    yes: Yes = False,
) -> None:
    """Run failed, timed-out or cancelled jobs again."""
    filters = _filters(status, task=task, queue=queue_name, key=key, error_type=error)
    _check_choice(ids, bool(filters) or everything)
    if ids:
        return await _change_each(job_ids(ids), queue.retry, "Retried")
    filters.setdefault("status", _UNSUCCESSFUL)
    count = await _count_for("retried", queue, filters, (*_UNSUCCESSFUL, "cancelled"))
    confirm("Retry", count, yes=yes)
    retried = await queue.retry_many(**filters) if count else 0
    print(f"Retried {counted(retried)}.")
    if retried < count:
        note("note: the others were retried along with a dependency, or cannot be; retry one by its id to see why")


@commands.command("abort")
@with_store
async def _abort(
    queue: "taskmill.DurableQueue",
    ids: Ids = None,
    status: ByStatus = None,
    task: ByTask = None,
    queue_name: ByQueue = None,
    key: ByKey = None,
    worker: ByWorker = None,
    everything: Everything = False,
    yes: Yes = False,
) -> None:
    """Stop waiting or running jobs."""

    async def abort(id: str) -> None:
        if not await queue.abort(id):
            raise taskmill.JobConflict(f"job {id} has finished already")

    filters = _filters(status, task=task, queue=queue_name, key=key, worker=worker)
    _check_choice(ids, bool(filters) or everything)
    if ids:
        return await _change_each(job_ids(ids), abort, "Aborted")
    filters.setdefault("status", _UNFINISHED)
    count = await _count_for("aborted", queue, filters, _UNFINISHED)
    confirm("Abort", count, yes=yes)
    print(f"Aborted {counted(await queue.abort_many(**filters) if count else 0)}.")


def _without_none(given: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in given.items() if value is not None}


def _filters(status: list[str] | None, **others: str | None) -> dict[str, Any]:
    return _without_none({"status": statuses(status) or None, **others})


def _flattened(details: taskmill.JobDetails) -> dict[str, Any]:
    fields = plain(details)
    return {**fields.pop("info"), **fields}


def _parse_call(text: str) -> tuple[list[Any], dict[str, Any]]:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError) as error:
        hint = """a string needs double quotes, as in '"text"' or '{"name": "text"}'"""
        raise Problem(f"the arguments {text[:60]!r} are not JSON ({error}); {hint}", MISUSED) from None
    return ([], value) if isinstance(value, dict) else (value if isinstance(value, list) else [value], {})


def _check_choice(ids: list[str] | None, is_bulk: bool) -> None:
    if ids and is_bulk:
        raise Problem("give either ids or filters, not both", MISUSED)
    if not ids and not is_bulk:
        raise Problem("say which jobs: give ids, a filter such as --task, or --all", MISUSED)


async def _count_for(
    done: str, queue: "taskmill.DurableQueue", filters: dict[str, Any], allowed: Collection[str]
) -> int:
    for status in filters["status"]:
        if status not in allowed:
            raise Problem(f"only {' or '.join(allowed)} jobs can be {done}, got --status {status}", MISUSED)
    if not (count := await queue.count(**filters)):
        await check_names(queue, **filters)
    return count


async def _change_each(ids: list[str], change: Callable[[str], Awaitable[object]], done: str) -> None:
    """One job's refusal does not hold up the others."""
    refused = 0
    for id in ids:
        try:
            await change(id)
        except (taskmill.JobNotFound, taskmill.JobConflict) as error:
            report(Problem(str(error)))
            refused += 1
    print(f"{done} {counted(len(ids) - refused)}.")
    if refused:
        raise typer.Exit(FAILED)
