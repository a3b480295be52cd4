"""What follows a failed attempt. In-memory and stored jobs both ask here."""

import logging
import random
from collections.abc import Callable
from datetime import timedelta
from typing import Any, NamedTuple

from taskmill._core.durations import to_seconds
from taskmill._core.errors import HookFailed, Snooze
from taskmill._core.options import Options

log = logging.getLogger("taskmill")

FIRST_BACKOFF = 0.5
LONGEST_BACKOFF = 300.0


class RetryPolicy(NamedTuple):
    retries: int
    backoff: float | Callable[[int, BaseException], Any] | None
    retry_on: tuple[type[BaseException], ...] | Callable[[BaseException], object] | None

    @classmethod
    def from_options(cls, options: Options) -> RetryPolicy:
        return cls(options.get("retries", 0), options.get("backoff"), options.get("retry_on"))


class Again(NamedTuple):
    """Run the job again after `delay` seconds."""

    delay: float
    uses_retry: bool


def decide(policy: RetryPolicy, error: BaseException, retries_used: int, jitter: float) -> Again | None:
    """Return when to run again, or `None` to finish with `error`. `jitter` lies between 0 and 1."""
    if isinstance(error, Snooze):
        return Again(error.delay, uses_retry=False)
    if retries_used >= policy.retries or not _is_retryable(policy, error):
        return None
    backoff: Any = policy.backoff
    if callable(backoff):
        backoff = backoff(retries_used + 1, error)
    if backoff is None:
        ceiling = min(FIRST_BACKOFF * 2.0 ** min(retries_used, 32), LONGEST_BACKOFF)
        return Again(ceiling * (1 + jitter) / 2, uses_retry=True)
    seconds = backoff.total_seconds() if isinstance(backoff, timedelta) else backoff
    if isinstance(seconds, (int, float)) and seconds < 0:  # the time that a server named has passed already
        seconds = 0
    return Again(to_seconds("the result of backoff", seconds), uses_retry=True)


def next_step(policy: RetryPolicy, error: BaseException, retries_used: int, task: str) -> Again | None:
    """`decide` with real jitter. If the user's own rule raises, the job finishes with its own error."""
    try:
        return decide(policy, error, retries_used, random.random())
    except Exception:
        log.exception("the retry_on or backoff function of %s raised, so the job is not retried", task)
        return None


def _is_retryable(policy: RetryPolicy, error: BaseException) -> bool:
    rule = policy.retry_on
    if rule is None:
        return True
    if isinstance(rule, tuple):
        return isinstance(error, rule) or (isinstance(error, HookFailed) and isinstance(error.__cause__, rule))
    return bool(rule(error))
