"""Runs suspects apart, so that of the jobs that several workers died holding, only the guilty one fails."""

import math
from time import monotonic
from typing import NamedTuple

from taskmill._stores.procedures.claiming import Claimed
from taskmill._stores.procedures.finishing import FAIL_AFTER_CRASHES, SUSPECT_AFTER_CRASHES
lazy from taskmill._durable.feeder import Feeder

_HEAD_START_SECONDS = 1.0
_LAST_CHANCE_SECONDS = 30.0


class _Suspect(NamedTuple):
    feeder: Feeder
    id: str
    bars_suspects_until: float
    bars_all_until: float

    @property
    def is_held(self) -> bool:
        return self.id in self.feeder.jobs or self.id in self.feeder.recorder.unwritten

    @property
    def is_waiting(self) -> bool:
        return self.feeder.jobs.get(self.id) in self.feeder.engine.loans.lenders


class Quarantine:
    """One for all of a worker's queues, since a crash takes the whole process."""

    def __init__(self) -> None:
        self.suspects: list[_Suspect] = []
        self.unchecked: set[str] = set()
        """Queues that have yet to be searched for a suspect. A worker that has just started is best for one."""
        self._is_claiming = False

    def bars_other_jobs(self) -> bool:
        """Whether a suspect is on its last chance, which a new job that kills workers must not spoil."""
        if self.unchecked or self._is_claiming:
            return True
        now = monotonic()
        self.suspects = [each for each in self.suspects if each.is_held and now < each.bars_suspects_until]
        return any(now < each.bars_all_until and not each.is_waiting for each in self.suspects)

    async def admit(self, feeder: Feeder, awaited: list[str] | None = None) -> bool:
        """Claim one suspect if it is its turn. One that is `awaited` need not wait for a suspect that waits too."""
        now = monotonic()
        if self._is_claiming or any(
            each.is_held and now < each.bars_suspects_until and not (awaited and each.is_waiting)
            for each in self.suspects
        ):
            return False
        self._is_claiming = True
        try:
            rows = await feeder.claim(1, ids=awaited, suspect=True)
        finally:
            self._is_claiming = False
        now = monotonic()
        for claim in map(Claimed._make, rows):
            # At first a short head start will do, so that long, innocent jobs are not run one by one.
            apart = math.inf if claim.crashes > SUSPECT_AFTER_CRASHES else _HEAD_START_SECONDS
            alone = _LAST_CHANCE_SECONDS if claim.crashes >= FAIL_AFTER_CRASHES - 1 else 0.0
            self.suspects.append(_Suspect(feeder, claim.id, now + apart, now + alone))
        return bool(rows)
