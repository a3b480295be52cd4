"""The `@task` decorator, and the names by which tasks are known."""

import functools
import os
import sys
from collections.abc import Callable
from types import FunctionType
from typing import Any, Unpack, cast, overload

from taskmill._core.durations import Duration
from taskmill._core.options import JobOptions, Options, check_callable, check_defaults, check_flag, check_name
from taskmill._core.timetable import Timetable

_MARK = "__taskmill__"


class TaskSpec:
    """What `@task` attaches to a function."""

    __slots__ = ("__weakref__", "name", "options", "overlap", "timetable")

    def __init__(self, name: str, options: Options, timetable: Timetable | None, overlap: bool) -> None:
        self.name = name
        self.options = options
        self.timetable = timetable
        self.overlap = overlap


@overload
def task[F: Callable[..., Any]](fn: F, /) -> F: ...
@overload
def task[F: Callable[..., Any]](
    *,
    name: str | None = None,
    cron: str | None = None,
    timezone: str | None = None,
    every: Duration | None = None,
    overlap: bool = False,
    **options: Unpack[JobOptions],
) -> Callable[[F], F]: ...
def task[F: Callable[..., Any]](
    fn: F | None = None,
    /,
    *,
    name: str | None = None,
    cron: str | None = None,
    timezone: str | None = None,
    every: Duration | None = None,
    overlap: bool = False,
    **options: Unpack[JobOptions],
) -> F | Callable[[F], F]:
    """Give a function a stable name and default job options. It stays directly callable.

    With `cron` or `every`, workers that have the task submit one job per tick. A tick is skipped while
    the previous one is unfinished, unless `overlap` is true.
    """
    defaults = check_defaults(options)
    chosen_name = None if name is None else check_name("name", name)
    scheduled = cron is not None or every is not None or timezone is not None
    timetable = Timetable.checked(cron, timezone, every) if scheduled else None
    check_flag("overlap", overlap)

    def mark(function: F) -> F:
        check_callable("what @task decorates", function)
        spec = TaskSpec(chosen_name or task_name(function), defaults, timetable, overlap)
        if not isinstance(function, FunctionType) or _MARK in vars(function):
            # It takes no attributes, or is a task already, which must keep its own options.
            function = cast(F, functools.partial(function))
        setattr(function, _MARK, spec)
        return function

    return mark if fn is None else mark(fn)


def own_spec(fn: object) -> TaskSpec | None:
    """The spec on `fn` itself."""
    spec = getattr(fn, _MARK, None)
    return spec if type(spec) is TaskSpec else None


def spec_of(fn: object) -> TaskSpec | None:
    """The spec on `fn`, or on the function that it is a partial of."""
    while (spec := own_spec(fn)) is None and isinstance(fn, functools.partial):
        fn = fn.func
    return spec


def innermost(fn: object) -> Any:
    while isinstance(fn, functools.partial):
        fn = fn.func
    return fn


def task_name(fn: object) -> str:
    """The name by which logs, statistics and stores know a function."""
    if (spec := spec_of(fn)) is not None:
        return spec.name
    target = innermost(fn)
    if not isinstance(getattr(target, "__qualname__", None), str):
        target = type(target)
    module = getattr(target, "__module__", None)
    if module in ("__main__", "__mp_main__"):
        module = _script_module(module)
    return f"{module}.{target.__qualname__}" if module else str(target.__qualname__)


def _script_module(alias: str) -> str:
    """The name under which a worker would import the running script."""
    main = sys.modules.get(alias)
    if (spec := getattr(main, "__spec__", None)) is not None:
        return str(spec.name)
    path = getattr(main, "__file__", None)
    return alias if path is None else _module_at(path)


@functools.cache
def _module_at(path: str) -> str:
    folder, name = os.path.split(os.path.splitext(os.path.abspath(path))[0])
    while os.path.exists(os.path.join(folder, "__init__.py")) and os.path.basename(folder):
        folder, package = os.path.split(folder)
        name = f"{package}.{name}"
    return name
