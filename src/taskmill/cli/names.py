"""Notices a name that nothing uses yet, which is allowed but is more often a slip."""

from collections.abc import Collection
lazy from difflib import get_close_matches

from taskmill.cli.errors import Problem, note
lazy from taskmill import DurableQueue


async def check_names(
    store: DurableQueue,
    *,
    queue: str | None = None,
    task: str | None = None,
    error_type: str | None = None,
    worker: str | None = None,
    **_other_filters: object,
) -> None:
    stats, workers = await store.stats(), await store.workers()
    tasks = {name for each in workers for name in each.tasks}.union(*(each.tasks for each in stats.queues.values()))
    error_types = {group.error_type for group in await store.failures()} if error_type else set()
    for nothing, name, known in (
        ("no job or worker has the queue", queue, set(stats.queues)),
        ("no job or worker has the task", task, tasks),
        ("no job has failed with", error_type, error_types),
        ("no worker has the id", worker, {each.id for each in workers}),
    ):
        if name and name.strip() not in known:
            note(f"note: {nothing} {name!r} so far{_suggestion(name, known)}")


async def refuse_misspelt_queue(store: DurableQueue, name: str, *, is_new: bool = False) -> None:
    """Pausing `mial` would look like success, and stop nothing."""
    known = (await store.stats()).queues
    if is_new or name.strip() in known:
        return
    if suggestion := _suggestion(name, known):
        raise Problem(f"there is no queue named {name!r}{suggestion} (pause and configure take --new for a new one)")
    await check_names(store, queue=name)


def _suggestion(name: str, known: Collection[str]) -> str:
    spellings = {form.lower(): each for each in sorted(known) for form in (each.rpartition(".")[2], each)}
    close = get_close_matches(name.strip().lower(), spellings, n=1, cutoff=0.7)
    return f"; did you mean {spellings[close[0]]!r}?" if close else ""
