"""OpenTelemetry: a span for each attempt, in the trace of the code that submitted the job."""

from collections.abc import Awaitable, Callable
from typing import Any

from taskmill import JobContext, Snooze

try:
    from opentelemetry import context, propagate, trace
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("tracing needs opentelemetry-api: pip install 'taskmill[tracing]'") from error

__all__ = ["trace_headers", "trace_job"]

_tracer = trace.get_tracer("taskmill")


def trace_headers() -> dict[str, str] | None:
    """For `headers=` of a `DurableQueue` or `Worker`: stores the current trace and baggage with each job."""
    headers: dict[str, str] = {}
    propagate.inject(headers)
    return headers or None


async def trace_job(job: JobContext, call_next: Callable[[], Awaitable[Any]]) -> Any:
    """For `middleware=` of a `TaskQueue` or `Worker`: runs each attempt in a span."""
    headers = job.headers  # an in-memory job has none, and runs in its submitter's context already
    token = context.attach(propagate.extract(headers) if headers else context.get_current())
    try:
        with _tracer.start_as_current_span(
            job.task,
            kind=trace.SpanKind.CONSUMER,
            attributes={
                "messaging.system": "taskmill",
                "messaging.operation.type": "process",
                "messaging.destination.name": job.queue_name,
                "messaging.message.id": job.id,
                "taskmill.task": job.task,
                "taskmill.attempt": job.attempt,
            },
            record_exception=False,
            set_status_on_exception=False,
        ) as span:
            try:
                return await call_next()
            except Snooze as snooze:
                span.set_attribute("taskmill.snoozed_for", snooze.delay)
                raise
            except BaseException as error:  # a timeout or abort arrives as a cancellation
                span.record_exception(error)
                span.set_attribute("error.type", type(error).__name__)
                span.set_status(trace.StatusCode.ERROR, "stopped" if job.stop_requested else str(error))
                raise
    finally:
        context.detach(token)
