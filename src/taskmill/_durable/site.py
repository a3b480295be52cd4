"""What the parts of one running worker share."""

import logging
from collections.abc import Callable
from contextlib import AbstractContextManager
from contextvars import Context
from dataclasses import dataclass, field
from time import monotonic
from typing import Any

from taskmill._durable.codec import TaskCodec, codec_of
from taskmill._durable.quarantine import Quarantine
from taskmill._durable.queue import DurableQueue
from taskmill._durable.session import Session
from taskmill._durable.values import to_json
from taskmill._stores.errors import StoreError
from taskmill._stores.sql import Row
lazy from taskmill._durable.feeder import Feeder
lazy from taskmill._durable.stored_job import StoredJob

log = logging.getLogger("taskmill.worker")

_COMPLAINT_SPACING = 10.0


@dataclass
class Site:
    queue: DurableQueue
    session: Session
    tasks: dict[str, Callable[..., Any]]
    max_payload: int
    around_thread: Callable[[], AbstractContextManager[object]] | None
    resources: object
    context: Context
    """What each job's context is a copy of."""
    owner: str = ""
    """The worker's id in the store. It changes if the lease is lost."""
    feeders: dict[str, Feeder] = field(default_factory=dict)
    quarantine: Quarantine = field(default_factory=Quarantine)
    unsaved_progress: dict[StoredJob, None] = field(default_factory=dict)
    _last_complaint: float = -_COMPLAINT_SPACING

    def codec_for(self, task: str) -> TaskCodec | None:
        return codec_of(self.tasks[task]) if task in self.tasks else None

    def complain(self, error: Exception) -> None:
        """Log trouble that a service will try to get past, without flooding the log during an outage."""
        if monotonic() - self._last_complaint >= _COMPLAINT_SPACING:
            self._last_complaint = monotonic()
            log.warning("%s; trying again", error, exc_info=None if isinstance(error, StoreError) else error)


def progress_row(job: StoredJob) -> Row:
    assert job._progress is not None
    done, total, message = job._progress
    text = None if message is None else message.encode(errors="backslashreplace").decode()
    numbers = [number if number is None or isinstance(number, int) else float(number) for number in (done, total)]
    return job._claim.id, job._claim.token, to_json([*numbers, text]).decode()
