"""Finds waits that can never end."""

import graphlib
from collections.abc import Mapping, Sequence

Graph = Mapping[str, Sequence[str]]


def find_deadlock(needs_all: Graph, needs_one: Graph) -> list[str]:
    """A ring of jobs, each waiting for the next and the first repeated at the end, or an empty list.

    A job finishes only after all of its `needs_all`, and at least one of its `needs_one`.
    """
    stuck = {*needs_all, *needs_one}
    while ring := _ring(
        {id: [*needs_all.get(id, ()), *_if_all_stuck(needs_one.get(id, ()), stuck)] for id in sorted(stuck)}
    ):
        free = {
            id
            for id in stuck
            if stuck.isdisjoint(needs_all.get(id, ())) and not _if_all_stuck(needs_one.get(id, ()), stuck)
        }
        if not free:
            break
        stuck -= free
    return ring


def _if_all_stuck(ids: Sequence[str], stuck: set[str]) -> Sequence[str]:
    return ids if stuck.issuperset(ids) else ()


def _ring(graph: Graph) -> list[str]:
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return list(reversed(error.args[1]))
    return []
