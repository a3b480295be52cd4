"""Pruning, a batch at a time."""

from collections.abc import Collection
from functools import partial

from taskmill._durable.session import Session
from taskmill._stores.procedures import pruning, reading

PRUNED_BY_DEFAULT = ("completed", "cancelled")


async def prune(session: Session, age: float, statuses: Collection[str] = PRUNED_BY_DEFAULT) -> int:
    """Delete the jobs that finished more than `age` seconds ago and that nothing needs. Returns how many."""
    while await session.write(pruning.free_expired_keys):
        pass
    deleted = 0
    for bucket in await session.read(partial(reading.counts, reading.Filter(statuses))):
        after = None if bucket.status == "completed" and bucket.detail == "unique" else ""
        while after is not None:
            ids, after = await session.read(partial(pruning.find_old, bucket, age, after))
            if ids:
                deleted += await session.write(partial(pruning.delete, ids, bucket.status, age, statuses))
    return deleted
