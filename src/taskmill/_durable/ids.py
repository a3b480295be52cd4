"""Job ids. The client makes them, because SQLite would reuse the id of a row that was rolled back."""

import os
import threading
import time


class _Source:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.last = 0
        self.suffix = os.urandom(6).hex()[:11]


_source = _Source()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _Source.__init__(_source))


def new_ids(count: int) -> list[str]:
    """Ids that sort by time, and in one process strictly by the order of making."""
    with _source.lock:
        first = max(time.time_ns() // 1000, _source.last + 1)
        _source.last = first + count - 1
    suffix = _source.suffix
    return [f"{number:013x}{suffix}" for number in range(first, first + count)]


def clean_id(id: object) -> str:
    """An id as someone pasted it."""
    if not isinstance(id, str):
        raise TypeError(f"a job id is a string, got {id!r}")
    return ascii(id.strip().lower()[:100])[1:-1]
