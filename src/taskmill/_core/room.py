"""How much more a queue may accept, and the submitters that wait for that."""

import asyncio
from collections import deque
from time import monotonic
from weakref import WeakSet

from taskmill._core.closing import Lifetime
from taskmill._core.context import CURRENT
from taskmill._core.engine import Engine
from taskmill._core.errors import QueueFull
from taskmill._core.job import RUNNING, Job


class Room:
    def __init__(self, engine: Engine, lifetime: Lifetime, max_waiting: int) -> None:
        self._engine = engine
        self._lifetime = lifetime
        self._blocked: deque[asyncio.Future[None]] = deque()
        self._blocked_jobs: dict[asyncio.Future[None], Job] = {}
        """The submitters that are jobs of other queues."""
        self._let_in: WeakSet[Job] = WeakSet()
        self._worth_waking = min(max_waiting // 4, 256)
        self.max_waiting = max_waiting
        engine.after_pump.append(self.wake_blocked)

    def free(self, *, needs_only_a_slot: bool = True) -> int:
        """Room in the backlog. A job that is about to take a free slot does not count as waiting."""
        engine = self._engine
        free_slots = max(0, engine.slots - len(engine.running))
        if engine.rate is not None and engine.keeper is not None:
            free_slots = min(free_slots, engine.rate.available(monotonic()))
        if not needs_only_a_slot and self.max_waiting:
            free_slots = min(free_slots, engine.ready)
        return max(0, self.max_waiting + free_slots - engine.ready - len(engine.held))

    def holds_caller_back(self, *, needs_only_a_slot: bool) -> bool:
        """Never a job of this queue, which that could deadlock."""
        if self.free(needs_only_a_slot=needs_only_a_slot):
            return False
        caller = CURRENT.get()
        return caller is None or (self._lifetime.calling_job() is None and caller not in self._let_in)

    def let_jobs_in(self) -> None:
        """Stop holding back the jobs of other queues that wait here."""
        for turn, job in self._blocked_jobs.items():
            self._let_in.add(job)
            if not turn.done():
                turn.set_result(None)

    def full_error(self) -> QueueFull:
        return QueueFull(f"queue {self._engine.name!r} is full: max_waiting is {self.max_waiting}")

    async def wait(self, *, first_in_line: bool) -> None:
        turn = self._engine.loop.create_future()
        self._blocked.insert(0 if first_in_line else len(self._blocked), turn)
        self._watch_rate()
        caller = CURRENT.get()
        if isinstance(caller, Job) and caller._phase == RUNNING and caller._loop is self._engine.loop:
            self._blocked_jobs[turn] = caller
            caller._engine.loans.standoffs.begin_wait(caller, turn, self)
        try:
            await turn
        except asyncio.CancelledError:
            self._engine.wake()  # the room may be someone else's now
            raise
        finally:
            if (job := self._blocked_jobs.pop(turn, None)) is not None:
                job._engine.loans.standoffs.end_wait(job, turn)

    def wake_blocked(self) -> None:
        blocked = self._blocked
        if blocked:
            if self._lifetime.closing.is_set():
                room = len(blocked)
            elif (room := self.free()) < self._worth_waking and self._engine.is_starting_jobs:
                return  # more room is on its way, and a wake-up costs as much as several jobs
            while blocked and (room or blocked[0].done()):
                if not (turn := blocked.popleft()).done():
                    turn.set_result(None)
                    room -= 1
            self._watch_rate()

    def _watch_rate(self) -> None:
        """With no job in the backlog, nothing else notices when the rate allows another start."""
        if self._blocked and self._engine.rate is not None:
            self._engine.rate.wake_at_next_start(self._engine.loop, monotonic())
