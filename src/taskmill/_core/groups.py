"""At most so many jobs of a group at once, in the order submitted."""

from __future__ import annotations

from collections import OrderedDict
from typing import TYPE_CHECKING

from taskmill._core.job import Job

if TYPE_CHECKING:
    from taskmill._core.engine import Engine


class Group:
    __slots__ = ("depth", "holders", "line", "unstarted")

    def __init__(self) -> None:
        self.holders: dict[Job, None] = {}
        """Jobs with a place. They keep it through backoff, so that a retry is not overtaken."""
        self.line: OrderedDict[Job, None] = OrderedDict()
        self.unstarted: Job | None = None
        """The holder that was let in last, until it starts."""
        self.depth = 0
        """Above 0 once a job waits for a member, and so for everyone ahead of that member."""


class Groups:
    """Only jobs with a place enter the backlog, so a busy group holds up no other."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._groups: dict[str, Group] = {}

    def join(self, job: Job, name: str) -> None:
        group = self._groups.get(name)
        if group is None:
            group = self._groups[name] = Group()
        job._group = group
        group.line[job] = None
        if job._depth:
            self._engine.loans.want_group(group, job._depth)
        if len(group.line) == 1:
            self._admit(group)

    def started(self, job: Job, group: Group) -> None:
        if group.unstarted is job:
            group.unstarted = None
            if group.line and job._group_limit > 1:
                self._admit(group)

    def leave(self, job: Job, group: Group, *, admit_next: bool = True) -> None:
        job._group = None
        if job in group.holders:
            del group.holders[job]
        else:
            del group.line[job]
        if group.unstarted is job:
            group.unstarted = next((other for other in reversed(group.holders) if not other._attempts), None)
        if group.line:
            if admit_next:
                self._admit(group)
        elif not group.holders:
            del self._groups[job._group_name or ""]

    def admit_all(self) -> None:
        for group in self._groups.values():
            self._admit(group)

    def _admit(self, group: Group) -> None:
        engine = self._engine
        while group.line:
            job = next(iter(group.line))
            if len(group.holders) >= job._group_limit:
                return
            ahead = group.unstarted
            if ahead is not None and (engine.backlog.order != "fifo" or job._priority > ahead._priority):
                return  # the backlog could start this job first
            del group.line[job]
            group.holders[job] = None
            group.unstarted = job
            if group.depth:
                engine.loans.want(job, group.depth)
            engine.make_ready(job)
