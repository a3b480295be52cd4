"""At most so many jobs of a group at once, in the order submitted."""

from collections import OrderedDict

from taskmill._core.job import Job

_NOBODY: OrderedDict[Job, None] = OrderedDict()
"""The line of every group in which no job has had to wait."""


class Group:
    __slots__ = ("depth", "holders", "line", "unstarted")

    def __init__(self, first: Job) -> None:
        self.holders = {first: None}
        """Jobs with a place. They keep it through backoff, so that a retry is not overtaken."""
        self.line = _NOBODY
        self.unstarted: Job | None = first
        """The holder that was let in last, until it starts."""
        self.depth = first._depth
        """Above 0 once a job waits for a member, and so for everyone ahead of that member."""


class Groups(dict[str, Group]):
    """Only jobs with a place enter a backlog, so a busy group holds up no other. A Router's pools share one."""

    def join(self, job: Job, name: str) -> None:
        group = self.get(name)
        if group is None:
            job._group = self[name] = Group(job)
            job._plan.engine.make_ready(job)
            return
        job._group = group
        if group.line is _NOBODY:
            group.line = OrderedDict()
        group.line[job] = None
        if job._depth:
            job._engine.loans.want_group(group, job._depth)
        if len(group.line) == 1:
            _admit(group)

    def started(self, job: Job, group: Group) -> None:
        if group.unstarted is job:
            group.unstarted = None
            if group.line:
                _admit(group)

    def leave(self, job: Job, group: Group) -> None:
        job._group = None
        if job in group.holders:
            del group.holders[job]
        else:
            del group.line[job]
        if group.unstarted is job:
            group.unstarted = next((other for other in reversed(group.holders) if not other._attempts), None)
        if group.line:
            _admit(group)
        elif not group.holders and self.get(name := job._group_name or "") is group:
            del self[name]


def _admit(group: Group) -> None:
    line, holders = group.line, group.holders
    while line:
        job = next(iter(line))
        if len(holders) >= job._group_limit:
            return
        engine = job._plan.engine
        ahead = group.unstarted
        if ahead is not None and (
            engine.backlog.order != "fifo" or job._priority > ahead._priority or ahead._plan.engine is not engine
        ):
            return  # this job could start first
        del line[job]
        holders[job] = None
        group.unstarted = job
        if group.depth:
            engine.loans.want(job, group.depth)
        engine.make_ready(job)
