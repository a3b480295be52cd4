"""Finding which jobs must run before an awaited job can finish."""

from typing import NamedTuple

from taskmill._stores.sql import Procedure, Sql

_MOST_PER_JOB = 50
_MOST_IN_ALL = 5000


class Needs(NamedTuple):
    statuses: dict[str, str]
    """The unfinished jobs that were reached, the nearest first."""
    origins: dict[str, str]
    """For each, the awaited job that it was reached from."""
    dependencies: dict[str, list[str]]
    """For a held job, those that must all finish first."""
    holders: dict[str, list[str]]
    """For a job whose group is full, those of which one must finish first."""


_DEPENDENCY, _CHILD = -1, 0
_LOOK_UP = Sql("SELECT id, status FROM taskmill_jobs WHERE id {any ids} AND finished_at IS NULL")
_BLOCKERS = Sql(f"""
    SELECT ids.value, e.parent, {_DEPENDENCY} FROM {{each ids}} CROSS JOIN taskmill_edges e
    WHERE e.child {{is ids.value}} AND e.ordinal {{among}}(
        SELECT ordinal FROM taskmill_edges WHERE child = ids.value AND pending = 1 LIMIT {_MOST_PER_JOB}){{end}}
    UNION ALL
    SELECT j.id, holder.id, j.group_limit
    FROM taskmill_jobs j CROSS JOIN taskmill_jobs holder
    WHERE j.id {{any ids}} AND j.place + 0 = 1 AND holder.id {{among}}(
        SELECT id FROM taskmill_jobs WHERE place <> 0 AND group_name = j.group_name AND place = 2
        LIMIT {_MOST_PER_JOB}){{end}}
    UNION ALL
    SELECT ids.value, child.id, {_CHILD} FROM {{each ids}} CROSS JOIN taskmill_jobs child
    WHERE child.id {{among}}(SELECT id FROM taskmill_jobs WHERE parent_id = ids.value AND parent_id IS NOT NULL
                             AND finished_at IS NULL LIMIT {_MOST_PER_JOB}){{end}}""")
_RUNNING_PARENTS = Sql(f"""
    SELECT j.id FROM taskmill_workers w CROSS JOIN taskmill_jobs j
    WHERE j.owner {{is w.id}} AND j.owner IS NOT NULL AND (w.id <> :owner OR j.queue || '' <> :queue)
      AND (SELECT 1 FROM taskmill_jobs WHERE parent_id = j.id AND parent_id IS NOT NULL AND finished_at IS NULL
           LIMIT 1) = 1
    LIMIT {_MOST_IN_ALL // 5}""")


def trace(awaited: list[str]) -> Procedure[Needs]:
    """The awaited jobs, what holds them, and the children of those that run elsewhere, to any depth."""
    needs = Needs({}, {}, {}, {})
    frontier = {id: id for id in awaited}
    while frontier:
        statuses = dict(map(tuple, (yield _LOOK_UP(ids=list(frontier)))))
        needs.statuses.update({id: statuses[id] for id in frontier if id in statuses})
        needs.origins.update(frontier)
        blocked = [id for id, status in statuses.items() if status in ("held", "running")]
        if not blocked or len(needs.origins) >= _MOST_IN_ALL:
            break
        frontier = {}
        holders: dict[tuple[str, int], list[str]] = {}
        for id, blocker, kind_or_limit in (yield _BLOCKERS(ids=blocked)):
            if blocker not in needs.origins:
                frontier.setdefault(blocker, needs.origins[id])
            if kind_or_limit == _DEPENDENCY:
                needs.dependencies.setdefault(id, []).append(blocker)
            elif kind_or_limit != _CHILD:
                holders.setdefault((id, kind_or_limit), []).append(blocker)
        needs.holders.update({id: ids for (id, limit), ids in holders.items() if limit <= len(ids) < _MOST_PER_JOB})
    return needs


def trace_elsewhere(owner: str, queue: str) -> Procedure[Needs]:
    """What the parents that run in other queues or on other workers may be waiting for."""
    return (yield from trace([id for (id,) in (yield _RUNNING_PARENTS(owner=owner, queue=queue))]))
