"""The running totals behind `stats()`."""

from collections import Counter

from taskmill._core.info import Status, Timing


class Tally:
    """`Engine.end_attempt` adds to the numbers directly, to save a call per job."""

    __slots__ = ("attempts", "completed", "longest_run", "longest_wait", "others", "retried", "run", "wait")

    def __init__(self) -> None:
        self.completed = 0
        self.others: Counter[Status] = Counter()
        self.retried = 0
        self.attempts = 0
        self.wait = 0.0
        self.longest_wait = 0.0
        self.run = 0.0
        self.longest_run = 0.0

    def wait_time(self) -> Timing:
        first_attempts = self.attempts - self.retried
        return Timing(self.wait / max(first_attempts, 1), self.longest_wait)

    def run_time(self) -> Timing:
        return Timing(self.run / max(self.attempts, 1), self.longest_run)
