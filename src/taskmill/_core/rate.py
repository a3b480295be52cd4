"""At most so many starts in any window of time."""

import asyncio
import itertools
from collections import deque
from collections.abc import Callable

from taskmill._core.timers import Alarm


class RateLimit:
    def __init__(self, starts: int, period: float, wake: Callable[[], None]) -> None:
        self._starts = starts
        self._period = period
        self._expiries: deque[float] = deque()
        self._unstamped = 0
        self.alarm = Alarm(wake)

    def available(self, now: float) -> int:
        expiries = self._expiries
        while expiries and expiries[0] <= now:
            expiries.popleft()
        return self._starts - len(expiries) - self._unstamped

    def allows(self, loop: asyncio.AbstractEventLoop, now: float) -> bool:
        """Whether a job may start. If not, `wake` is called when one may."""
        if self.available(now) > 0:
            return True
        self.wake_at_next_start(loop, now)
        return False

    def wake_at_next_start(self, loop: asyncio.AbstractEventLoop, now: float) -> None:
        """Call `wake` when the oldest start stops counting."""
        self.alarm.set(loop, self._expiries[0] if self._expiries else now + self._period)

    @property
    def has_unstamped(self) -> bool:
        return self._unstamped > 0

    def count_start(self) -> None:
        self._unstamped += 1

    def stamp(self, now: float) -> None:
        """Date the latest starts. This comes a loop turn later, when their code has really begun."""
        self._expiries.extend(itertools.repeat(now + self._period, self._unstamped))
        self._unstamped = 0
