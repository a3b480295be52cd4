"""Standard logging, with the job's id and task on each record."""

import json
import logging
from datetime import UTC, datetime
from typing import Any

from taskmill import current_job, in_job
from taskmill.telemetry.text import indented, one_line

__all__ = ["JsonFormatter", "TextFormatter", "add_job_fields", "configure_logging"]

_STANDARD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime"}


def configure_logging(format: str = "text", level: int | str = "INFO") -> None:
    """Send all logging to standard error as `"text"` or `"json"`, in place of the root logger's handlers."""
    formatter = {"text": TextFormatter, "json": JsonFormatter}.get(format.strip().lower())
    if formatter is None:
        raise ValueError(f"the log format must be 'text' or 'json', got {format!r}")
    number = logging.getLevelNamesMapping().get(level.strip().upper()) if isinstance(level, str) else level
    if number is None:
        raise ValueError(f"the log level must be debug, info, warning, error or critical, got {level!r}")
    handler = logging.StreamHandler()
    handler.addFilter(add_job_fields)
    handler.setFormatter(formatter())
    logging.basicConfig(handlers=[handler], level=number, force=True)


def add_job_fields(record: logging.LogRecord) -> bool:
    """A filter for a handler. It sets `job_id`, `task`, `queue` and `attempt`, to `None` outside a job."""
    fields = vars(record)
    values: tuple[object, ...] = (None, None, None, None)
    if in_job():
        job = current_job()
        if fields.get("job_id", job.id) == job.id:  # otherwise the record is about another job
            values = (job.id, job.task, job.queue_name, job.attempt)
    for name, value in zip(("job_id", "task", "queue", "attempt"), values, strict=True):
        fields.setdefault(name, value)
    return True


class TextFormatter(logging.Formatter):
    """One line a record, with any traceback indented below it."""

    def format(self, record: logging.LogRecord) -> str:
        job = " ".join(str(value) for name in ("task", "job_id") if (value := getattr(record, name, None)))
        source = f"{record.name} [{job}]" if job else record.name
        line = one_line(f"{self.formatTime(record)} {record.levelname} {source}: {record.getMessage()}")
        return "\n".join([line, *map(indented, _traces(self, record).values())])


class JsonFormatter(logging.Formatter):
    """One JSON object a line, with whatever was passed as `extra`."""

    def format(self, record: logging.LogRecord) -> str:
        entry: dict[str, Any] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "message": record.getMessage(),
            "pid": record.process,
            **_traces(self, record),
        }
        for name, value in vars(record).items():
            if name not in _STANDARD_FIELDS and value is not None:
                entry.setdefault(name, _representable(value))
        return json.dumps(entry, default=str)


def _traces(formatter: logging.Formatter, record: logging.LogRecord) -> dict[str, str]:
    exception = formatter.formatException(record.exc_info) if record.exc_info else record.exc_text
    return {name: text for name, text in (("exception", exception), ("stack", record.stack_info)) if text}


def _representable(value: object) -> object:
    try:
        json.dumps(value, default=str, allow_nan=False)
    except TypeError, ValueError:
        return repr(value)
    return value
