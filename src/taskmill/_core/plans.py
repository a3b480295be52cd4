"""Options resolved once per task, so that submitting a job looks nothing up."""

import inspect
import math
from collections.abc import Hashable
from types import CoroutineType, FunctionType
from typing import Any, Literal
from weakref import WeakKeyDictionary

from taskmill._core.options import RUN_OPTIONS, Options
from taskmill._core.retries import RetryPolicy
from taskmill._core.task import TaskSpec, innermost, spec_of, task_name
lazy from taskmill._core.engine import Engine

Kind = Literal["async", "blocking", "coroutine"]

_MOST_VARIANTS = 64


def kind_of(fn: Any) -> Kind:
    """Whether `fn` is called on the loop, called on a thread, or is a coroutine object already."""
    if type(fn) is FunctionType and fn.__code__.co_flags & inspect.CO_COROUTINE:
        return "async"  # the usual case, without the cost of `inspect`
    target = innermost(fn)
    if not callable(target):
        if isinstance(target, CoroutineType):
            return "coroutine"
        hint = "; only a DurableQueue takes a task's name" if isinstance(fn, str) else ""
        raise TypeError(f"a job needs a function or a coroutine, got {fn!r}{hint}")
    if type(target) is not FunctionType and not inspect.isroutine(target):
        if inspect.iscoroutinefunction(target):
            return "async"
        target = type(target).__call__
    if inspect.iscoroutinefunction(target):
        return "async"
    if inspect.isasyncgenfunction(target):
        raise TypeError(f"{task_name(fn)} is an async generator, so calling it would run nothing")
    return "blocking"


class Plan:
    """How the jobs of one task run on one queue."""

    __slots__ = (
        "after",
        "bare",
        "before",
        "engine",
        "in_process",
        "kind",
        "name",
        "overrides",
        "placement",
        "plain",
        "retry",
        "thread_only",
        "timeout",
        "warn_after",
    )

    def __init__(self, engine: Engine, kind: Kind, name: str | None, options: Options) -> None:
        self.engine = engine
        self.kind = kind
        self.name = name
        self.overrides: Options = {}
        self.timeout: float = options.get("timeout") or math.inf
        self.warn_after: float = options.get("warn_after") or math.inf
        self.before = options.get("before")
        self.after = options.get("after")
        self.in_process = kind == "blocking" and options.get("run_in") == "process"
        # None hands every outcome to the job as it is.
        self.retry = None if kind == "coroutine" else RetryPolicy.from_options(options)
        unwrapped = self.before is None and self.after is None and not engine.middleware
        self.bare = unwrapped and kind == "async"
        self.thread_only = unwrapped and kind == "blocking"
        self.plain = self.warn_after == math.inf and kind != "coroutine"
        self.placement = {
            option: value
            for option, value in options.items()
            if option not in RUN_OPTIONS and option not in ("queue", "unique_for")
        }


class Planner:
    """The plans of one queue under one set of overrides. Of the tasks it keeps only the last alive."""

    def __init__(self, engine: Engine, defaults: Options, overrides: Options) -> None:
        self._engine = engine
        self._defaults = defaults
        self._overrides = overrides
        self._by_kind: dict[Kind, Plan] = {}
        self._by_spec: WeakKeyDictionary[TaskSpec, dict[Kind, Plan]] | None = None
        self._variants: dict[Hashable, Planner] = {}
        self.last_fn: object = self
        self.last_plan: Plan

    def with_overrides(self, overrides: Options) -> Planner:
        """Remembered where they are plain values, since `options(timeout=5).submit(...)` makes a view per job."""
        if any(map(callable, overrides.values())):
            return Planner(self._engine, self._defaults, overrides)
        chosen = tuple(overrides.items())
        planner = self._variants.get(chosen)
        if planner is None:
            if len(self._variants) >= _MOST_VARIANTS:
                self._variants.clear()
            planner = self._variants[chosen] = Planner(self._engine, self._defaults, overrides)
        return planner

    def plan(self, fn: Any) -> Plan:
        kind = kind_of(fn)
        spec = spec_of(fn)
        plans = self._by_kind
        if spec is not None:
            if self._by_spec is None:
                self._by_spec = WeakKeyDictionary()
            plans = self._by_spec.setdefault(spec, {})
        plan = plans.get(kind)
        if plan is None:
            plan = plans[kind] = self._build(fn, kind, spec)
        return plan

    def plan_and_remember(self, fn: Any) -> Plan:
        """For the loop's thread alone, which is the only one that reads `last_fn` and `last_plan`."""
        plan = self.plan(fn)
        if type(fn) is FunctionType and fn.__name__ != "<lambda>":
            self.last_fn, self.last_plan = fn, plan
        return plan

    def _build(self, fn: Any, kind: Kind, spec: TaskSpec | None) -> Plan:
        chosen = {**spec.options, **self._overrides} if spec else self._overrides
        options = {**self._defaults, **chosen}
        check_runnable(fn, kind, chosen)
        if kind == "coroutine" and options.get("retries"):
            raise TypeError(
                "a coroutine object can run only once, so it cannot have retries; "
                "pass the function and its arguments: submit(fn, *args)"
            )
        plan = Plan(self._engine, kind, spec.name if spec else None, options)
        plan.overrides = self._overrides
        return plan


def check_runnable(fn: Any, kind: Kind, options: Options) -> None:
    if kind != "blocking" and options.get("run_in") == "process":
        raise TypeError(f"run_in='process' is for plain functions, and {task_name(fn)} is async")
