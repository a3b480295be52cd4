"""Finding which jobs must run before an awaited job can finish."""

from typing import NamedTuple

from taskmill._stores.sql import Procedure, Sql

_MOST_PER_JOB = 50
_MOST_IN_ALL = 5000


class Needed(NamedTuple):
    id: str
    status: str
    awaited: str
    """The awaited job that it was reached from."""
    certain: bool
    """Whether the awaited job cannot possibly finish before this one."""


_LOOK_UP = Sql("SELECT id, status, detail FROM taskmill_jobs WHERE id {any ids} AND finished_at IS NULL")
_BLOCKERS = Sql(f"""
    SELECT ids.value, e.parent, 1 FROM {{each ids}} CROSS JOIN taskmill_edges e
    WHERE e.child {{is ids.value}} AND e.ordinal {{among}}(
        SELECT ordinal FROM taskmill_edges WHERE child = ids.value AND pending = 1 LIMIT {_MOST_PER_JOB}){{end}}
    UNION ALL
    SELECT j.id, holder.id, CASE j.group_limit WHEN 1 THEN 1 ELSE 0 END
    FROM taskmill_jobs j CROSS JOIN taskmill_jobs holder
    WHERE j.id {{any ids}} AND j.place + 0 = 1 AND holder.id {{among}}(
        SELECT id FROM taskmill_jobs WHERE place > 0 AND group_name = j.group_name AND place = 2
        LIMIT {_MOST_PER_JOB}){{end}}
    UNION ALL
    SELECT ids.value, child.id, 0 FROM {{each ids}} CROSS JOIN taskmill_jobs child
    WHERE child.id {{among}}(SELECT id FROM taskmill_jobs WHERE parent_id = ids.value AND parent_id IS NOT NULL
                             AND finished_at IS NULL LIMIT {_MOST_PER_JOB}){{end}}""")


def trace(awaited: list[str]) -> Procedure[list[Needed]]:
    """The awaited jobs, what holds them, and the children of those that run elsewhere, to any depth."""
    found: dict[str, Needed] = {}
    frontier = {id: (id, True) for id in awaited}
    while frontier and len(found) < _MOST_IN_ALL:
        statuses = {id: status for id, status, _ in (yield _LOOK_UP(ids=list(frontier)))}
        found |= {id: Needed(id, statuses[id], *origin) for id, origin in frontier.items() if id in statuses}
        blocked = [id for id, status in statuses.items() if status in ("held", "running")]
        blockers = (yield _BLOCKERS(ids=blocked)) if blocked else ()
        frontier = {
            blocker: (found[id].awaited, found[id].certain and bool(certain))
            for id, blocker, certain in sorted(map(tuple, blockers), key=lambda row: row[2])
            if blocker not in found
        }
    return list(found.values())
