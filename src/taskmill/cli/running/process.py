"""One worker, as the whole of a process."""

import asyncio
import logging
import os
import sys
from multiprocessing.connection import Connection

import anyio

from taskmill import DurableQueue, Middleware, StoreError, Worker
from taskmill.cli.errors import FAILED, INTERRUPTED, Problem, needs_extra, refusals, report
from taskmill.cli.running.django import Django
from taskmill.cli.running.loading import load_lifespan, load_module
from taskmill.cli.running.settings import Settings
from taskmill.cli.running.stopping import Stopper, exit_within

log = logging.getLogger("taskmill.worker")

_TIDY_SECONDS = 5


def run_worker(settings: Settings, supervisor: Connection | None = None) -> int:
    """Work until told to stop, and return the exit code."""
    exit_code = 0
    try:
        settings.start_logging()
        worker = _build(settings)
        if settings.metrics_port is not None:
            _serve_metrics(worker, settings.metrics_host, settings.metrics_port)
        anyio.run(_work, worker, supervisor, backend_options={"use_uvloop": sys.platform != "win32"})
    except Problem as problem:
        exit_code = report(problem)
    except StoreError as error:
        exit_code = report(Problem(str(error)))
    except KeyboardInterrupt:
        exit_code = INTERRUPTED
    except Exception as error:  # from the user's modules or lifespan, so the traceback is what they need
        log.exception("the worker cannot run")
        if type(error).__module__.startswith("django.") and not settings.django:
            log.error("to set Django up before the tasks are imported, add --django")
        exit_code = FAILED
    exit_within(_TIDY_SECONDS, exit_code, "a thread that the tasks started is still running")
    return exit_code


def _build(settings: Settings) -> Worker:
    with refusals():
        DurableQueue()  # a wrong URL is one line, even if the tasks' modules would trip over it first
    sys.path.insert(0, os.getcwd())
    middleware: list[Middleware] = []
    headers = None
    if settings.trace:
        with needs_extra("tracing"):
            from taskmill.telemetry.tracing import trace_headers, trace_job
        middleware.append(trace_job)
        headers = trace_headers
    if django := Django() if settings.django else None:
        middleware.append(django.middleware)
    modules = [load_module(name) for name in settings.modules]
    lifespan = None if settings.lifespan is None else load_lifespan(settings.lifespan)
    with refusals():
        worker = Worker(
            tasks=modules,
            queues=settings.queues,
            lease=settings.lease,
            grace=settings.grace,
            retention=settings.retention,
            lifespan=lifespan,
            middleware=middleware,
            headers=headers,
            around_thread=django.around_thread if django else None,
        )
    if django:
        django.tasks = worker.tasks
    return worker


def _serve_metrics(worker: Worker, host: str, port: int) -> None:
    with needs_extra("metrics"):
        from prometheus_client import start_http_server

        from taskmill.telemetry.metrics import track_metrics
    track_metrics(worker)
    try:
        start_http_server(port, host)
    except OSError as error:
        raise Problem(f"cannot serve metrics on {host} port {port}: {error.strerror}") from None
    log.info("metrics are served on %s port %d", host, port)


async def _work(worker: Worker, supervisor: Connection | None) -> None:
    with Stopper(worker, supervisor) as stopper:
        try:
            async with worker:
                await stopper.wait()
        except asyncio.CancelledError:
            if not stopper.cancelled_the_start:
                raise
    log.info("the worker has stopped")
    if len(asyncio.all_tasks()) > 1:  # closing the loop waits for them
        exit_within(_TIDY_SECONDS, 0, "a job or task ignores its cancellation")
