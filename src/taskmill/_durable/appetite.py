"""How many jobs to claim: hundreds ahead for tiny jobs, none ahead for long ones."""

import math
from time import monotonic

SHORT_SECONDS = 0.05

_HORIZON = 0.08
_MOST_AHEAD = 1500
_MOST_BYTES_AHEAD = 16 << 20
_FIRST_BITE = 2


class Appetite:
    def __init__(self) -> None:
        self.short_jobs = 0
        """Jobs that finished quickly since the last `update`."""
        self.ahead = 0
        self.bite = _FIRST_BITE
        """The most for one claim. It starts small, so that idle workers share a burst between them."""
        self._recent = 0.0
        self._updated = monotonic()
        self._most_ahead = _MOST_AHEAD

    def update(self) -> None:
        """Look as far ahead as the jobs that finished in about the last `_HORIZON` seconds."""
        now = monotonic()
        self._recent = self._recent * math.exp((self._updated - now) / _HORIZON) + self.short_jobs
        self._updated, self.short_jobs = now, 0
        self.ahead = min(int(self._recent), self._most_ahead)

    def claimed(self, asked: int, got: int, payload_size: int) -> None:
        if got:
            self._most_ahead = min(_MOST_AHEAD, _MOST_BYTES_AHEAD * got // max(payload_size, 1))
        self.bite = max(_FIRST_BITE, 2 * got) if got < asked else min(max(self.bite, 2 * got), _MOST_AHEAD)

    def overate(self) -> None:
        self._recent = self.ahead = self.short_jobs = 0
