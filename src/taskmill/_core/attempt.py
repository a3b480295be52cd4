"""Runs one attempt: middleware, hooks, then the function on the loop, a thread or a process."""

import functools
from asyncio import CancelledError
from collections.abc import Awaitable, Callable
from inspect import isawaitable
from typing import Any

from taskmill._core.context import CURRENT
from taskmill._core.errors import HookFailed, JobCrashed, Snooze
from taskmill._core.job import Job
lazy from taskmill._core.engine import Engine

_enter = CURRENT.set


async def run_attempt(engine: Engine, job: Job, pending: Awaitable[Any] | None = None) -> None:
    """The body of an attempt's `asyncio.Task`. `pending` is what a plain callable returned on its thread."""
    _enter(job)
    try:
        if not job._plan.bare:
            value = await (_call_wrapped(job) if pending is None else pending)
        elif job._kwargs is None:
            value = await job._fn(*job._args)
        else:
            value = await job._fn(*job._args, **job._kwargs)
    except BaseException as error:
        if isinstance(error, GeneratorExit) and not engine.loop.is_running():
            raise  # the loop was dropped with this job in it
        engine.end_attempt(job, None, error)
        # The error's traceback holds this frame. Without the job in it, an error that nobody
        # retrieves is logged as soon as the handle is dropped.
        del job
        if isinstance(error, KeyboardInterrupt):
            raise
    else:
        engine.end_attempt(job, value, None)


def call_blocking(job: Job) -> Any:
    """The body of an attempt on a thread."""
    _enter(job)
    try:
        if job._plan.in_process:
            return job._plan.engine.processes.call(job)
        return job._fn(*job._args) if job._kwargs is None else job._fn(*job._args, **job._kwargs)
    except (StopIteration, GeneratorExit, KeyboardInterrupt) as error:
        raise as_failure(error, job._name) from error
    finally:
        del job  # as in `run_attempt`


def as_failure(error: BaseException, task: str) -> BaseException:
    """Wrap what would stop the loop, or cannot be put in a future, if it were raised in the awaiter."""
    if isinstance(error, (Exception, CancelledError)) and not isinstance(error, StopIteration):
        return error
    failure = JobCrashed(f"{task} raised {error!r}")
    failure.__cause__ = error
    return failure


def _call_wrapped(job: Job) -> Awaitable[Any]:
    call: Callable[[], Awaitable[Any]] = functools.partial(_call_with_hooks, job)
    middleware = job._plan.engine.middleware
    if middleware:
        inside = job._inside()
        for layer in reversed(middleware):
            call = functools.partial(layer, inside, call)
    return call()


async def _call_with_hooks(job: Job) -> Any:
    plan = job._plan
    try:
        if plan.before is not None and (pending := _start_hook("before", plan.before)) is not None:
            await pending
        if plan.kind == "async":
            value = await (job._fn(*job._args) if job._kwargs is None else job._fn(*job._args, **job._kwargs))
        elif plan.kind == "coroutine":
            value = await job._fn
        else:
            value, error = await plan.engine.threads.call(job)
            if error is not None:
                raise error
            if isawaitable(value):
                value = await value
        if plan.after is not None and (pending := _start_hook("after", plan.after, value)) is not None:
            await pending
        return value
    finally:
        del job  # as in `run_attempt`


def _start_hook(phase: str, hook: Callable[..., object], *args: object) -> Awaitable[None] | None:
    try:
        returned = hook(*args)
    except Snooze:
        raise
    except Exception as error:
        raise _hook_failure(phase, error) from error
    return _finish_hook(phase, returned) if returned is not None and isawaitable(returned) else None


async def _finish_hook(phase: str, pending: Awaitable[object]) -> None:
    try:
        await pending
    except Snooze:
        raise
    except Exception as error:
        raise _hook_failure(phase, error) from error


def _hook_failure(phase: str, error: Exception) -> HookFailed:
    failure = HookFailed(f"the {phase} hook raised {error!r}")
    failure.phase = phase
    return failure
