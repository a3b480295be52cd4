"""Releasing or ending the jobs that wait for other jobs. The caller holds `COORDINATE`."""

from typing import NamedTuple

from taskmill._stores.procedures.common import FINAL, signal
from taskmill._stores.procedures.finishing import error_json, finish
from taskmill._stores.sql import Procedure, Row, Sql

EDGES_PER_TURN = 4000


class _Edge(NamedTuple):
    parent: str
    child: str
    ordinal: int
    kind: str
    pending: int
    status: str | None
    """The parent's, or `None` if it is gone."""

    @property
    def is_decided(self) -> bool:
        return self.status is None or self.status in FINAL


_EDGES = """
    SELECT e.parent, e.child, e.ordinal, e.kind, e.pending, (SELECT status FROM taskmill_jobs WHERE id = e.parent)
    FROM taskmill_edges e"""
_IN_TURNS = "ORDER BY e.parent, e.child, e.ordinal LIMIT :most"
_EDGES_OF_CHILDREN = Sql(f"{_EDGES} WHERE e.child {{any ids}} AND e.pending = 1")
_EDGES_OF_PARENTS = Sql(f"{_EDGES} WHERE e.parent {{any ids}} {_IN_TURNS}")
_REST_OF_EDGES = Sql(f"{_EDGES} WHERE e.parent = :parent AND (e.child, e.ordinal) > (:child, :ordinal) {_IN_TURNS}")
_LOCK_PARENTS = Sql("SELECT id, status FROM taskmill_jobs WHERE id {any ids} {postgres FOR SHARE SKIP LOCKED}")
_CLOSE_EDGES = Sql("""
    UPDATE taskmill_edges SET pending = 0 FROM {rows child:text ordinal:integer}
    WHERE taskmill_edges.child {is r.child} AND taskmill_edges.ordinal {is r.ordinal}""")
_LOCK_HELD_CHILDREN = Sql("""
    SELECT id, (SELECT token FROM taskmill_jobs WHERE id = j.id {postgres FOR NO KEY UPDATE SKIP LOCKED})
    FROM taskmill_jobs j WHERE id {any ids} AND {state} = 'held' AND detail || '' = 'dependency' """)
_OUTCOMES = Sql("SELECT id, task, status, detail, outcome FROM taskmill_jobs WHERE id {any ids}")
_GIVE_KEY_BACK = Sql("""
    UPDATE taskmill_jobs SET holds_key = 1 WHERE COALESCE(finished_at, 0) = 0
    AND id {among}(
        SELECT parent FROM taskmill_edges WHERE child {any ids} AND kind = 'follows' AND pending + 0 = 1){end}
    AND NOT EXISTS (SELECT 1 FROM taskmill_jobs other WHERE holds_key = 1
                    AND other.job_key = taskmill_jobs.job_key AND other.task = taskmill_jobs.task)""")


def check_edges(children: set[str], parents: set[str], rests: set[str]) -> Procedure[tuple[set[str], bool]]:
    """Returns the jobs, now locked, that may have nothing left to wait for, and whether any job ended.

    Each of `rests` names the last edge that an earlier turn read of a parent with very many.
    """
    edges = yield from _read_edges(children, parents, rests)
    passed = set()
    deciding: dict[str, _Edge] = {}
    for edge in edges:
        if edge.kind == "follows" or (edge.kind == "needs" and edge.status == "completed"):
            passed.add((edge.child, edge.ordinal))
        else:
            deciding.setdefault(edge.child, edge)
    if passed:
        yield _CLOSE_EDGES(rows=list(passed))
    touched = children | {edge.child for edge in edges}
    held = (yield _LOCK_HELD_CHILDREN(ids=list(touched))) if touched else ()
    # A user's open transaction may have locked a child. Waiting for it would hold up every other job.
    yield from signal("job", (id for id, token in held if token is None))
    tokens = {id: token for id, token in held if token is not None}
    ending = [(edge, tokens[child]) for child, edge in deciding.items() if child in tokens]
    if ending:
        yield from _end_children(ending)
    return tokens.keys() - deciding.keys(), bool(ending)


def _read_edges(children: set[str], parents: set[str], rests: set[str]) -> Procedure[list[_Edge]]:
    """The pending edges whose parent has finished. What is left for a later turn is signalled again."""
    rows = list((yield _EDGES_OF_CHILDREN(ids=list(children)))) if children else []
    cut_short = []
    if parents:
        rows += (turn := (yield _EDGES_OF_PARENTS(ids=list(parents), most=EDGES_PER_TURN)))
        if len(turn) == EDGES_PER_TURN:
            cut_short.append(len(rows) - 1)
            yield from signal("parent", (parent for parent in parents if parent > turn[-1][0]))
    if rests:
        first, *others = rests
        parent, child, ordinal = first.split()
        rows += (turn := (yield _REST_OF_EDGES(parent=parent, child=child, ordinal=int(ordinal), most=EDGES_PER_TURN)))
        if len(turn) == EDGES_PER_TURN:
            cut_short.append(len(rows) - 1)
        yield from signal("rest", others)
    edges = list(map(_Edge._make, rows))
    # A parent that is finishing right now may not have seen the edge. Its lock tells: if it can be had, the
    # parent finishes later and will see the edge. If not, the parent is looked at again.
    if unfinished := {edge.parent for edge in edges if not edge.is_decided}:
        statuses = dict(map(tuple, (yield _LOCK_PARENTS(ids=list(unfinished)))))
        yield from signal("parent", unfinished - statuses.keys())
        edges = [edge._replace(status=statuses.get(edge.parent, edge.status)) for edge in edges]
    last_read = [edges[index] for index in cut_short]
    yield from signal("rest", (f"{edge.parent} {edge.child} {edge.ordinal}" for edge in last_read if edge.is_decided))
    return [edge for edge in edges if edge.pending and edge.is_decided]


def _end_children(ending: list[tuple[_Edge, int]]) -> Procedure[None]:
    parents = {row[0]: row[1:] for row in (yield _OUTCOMES(ids=list({edge.parent for edge, _ in ending})))}
    rows: list[Row] = []
    for edge, token in ending:
        task, status, detail, outcome = parents.get(edge.parent, ("an unknown task", "missing", "", None))
        if edge.kind == "mirrors" and status in FINAL:
            rows.append((edge.child, token, status, "" if status == "completed" else detail, outcome))
        else:
            cause = f"{status} ({detail})" if detail else status
            message = f"it depends on job {edge.parent} of {task}, which ended as {cause}"
            rows.append((edge.child, token, "failed", "DependencyFailed", error_json("DependencyFailed", message)))
    yield from finish(rows)
    yield from give_keys_back([row[0] for row in rows])


def give_keys_back(ended: list[str]) -> Procedure[None]:
    """A rerun that ended before it started returns its key to the unfinished job that it took it from."""
    if ended:
        yield _GIVE_KEY_BACK(ids=ended)
