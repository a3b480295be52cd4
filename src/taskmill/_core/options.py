"""Job options: their names, their checks, and how layers of them combine."""

import inspect
import math
from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import UTC, datetime
from typing import Any, Literal, TypedDict
lazy from difflib import get_close_matches

from taskmill._core.durations import Duration, to_seconds

Options = dict[str, Any]
Label = str | Callable[..., object]

LONGEST_NAME = 200
_LARGEST_NUMBER = 2**31 - 1


class JobOptions(TypedDict, total=False):
    """What a queue, `@task(...)` and `options(...)` all accept. The nearest to the call wins."""

    timeout: Duration | None
    retries: int
    backoff: Duration | Callable[[int, Any], Duration | None] | None
    retry_on: type[BaseException] | Collection[type[BaseException]] | Callable[[Any], object] | None
    priority: int
    cost: float
    delay: Duration | None
    at: datetime | float | None
    key: Label | None
    rerun: bool
    group: Label | None
    group_limit: int
    run_in: Literal["thread", "process"]
    before: Callable[[], object] | None
    after: Callable[[Any], object] | None
    warn_after: Duration | None
    queue: str | None
    unique_for: Duration | None


class SubmitOptions(JobOptions, total=False):
    """Job options, and those that only make sense for one submission to a store."""

    connection: object
    depends_on: object


def check_count(name: str, value: object, least: int = 1, most: float = _LARGEST_NUMBER) -> int:
    if not isinstance(value, int) or isinstance(value, bool):
        raise TypeError(f"{name} must be a whole number, got {value!r}")
    if value < least:
        raise ValueError(f"{name} must be at least {least}, got {value}")
    if value > most:
        raise ValueError(f"{name} must be at most {most}, got {value}")
    return value


def check_choice[Choice: str](name: str, value: object, choices: Collection[Choice]) -> Choice:
    clean = value.strip().lower().replace("-", "_").replace(" ", "_") if isinstance(value, str) else value
    for choice in choices:
        if choice == clean:
            return choice
    listed = ", ".join(repr(str(choice)) for choice in choices)
    raise ValueError(f"{name} must be one of {listed}, got {value!r}")


def check_name(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{name} must be a string, got {value!r}")
    clean = value.strip()
    if not clean or len(clean) > LONGEST_NAME or not clean.isprintable():
        shown = value[: LONGEST_NAME + 1]
        raise ValueError(f"{name} must be 1 to {LONGEST_NAME} printable characters, got {shown!r}")
    return clean


def check_callable(name: str, value: object) -> Any:
    if not callable(value):
        raise TypeError(f"{name} must be callable, got {value!r}")
    return value


def check_plain_function(name: str, value: object) -> Any:
    if inspect.iscoroutinefunction(check_callable(name, value)):
        raise TypeError(f"{name} is called, not awaited, so it must be a plain function; got {value!r}")
    return value


def check_rate(rate: object) -> tuple[int, float]:
    if not isinstance(rate, (tuple, list)) or len(rate) != 2:
        raise TypeError(f"rate must be (starts, seconds), such as (100, 1.0), got {rate!r}")
    return check_count("rate's starts", rate[0]), to_seconds("rate's period", rate[1], positive=True)


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """The end of an error message: a suggestion, or nothing."""
    names = list(known)
    plural = word.removesuffix("y") + "ies"  # by its letters alone, "retry" is closer to "retry_on"
    matches = [plural] if plural in names else get_close_matches(word, names, n=1)
    return f"; did you mean {matches[0]!r}?" if matches else ""


def label_for(name: str, label: object, args: tuple[Any, ...], kwargs: Mapping[str, Any] | None) -> str | None:
    """The key or group of one job. A function may return `None` for a job that has none."""
    if callable(label):
        label = label(*args, **kwargs) if kwargs else label(*args)
    if label is None or type(label) is str:
        return label
    # The default text of an object is its address, which would make equal jobs look different.
    if type(label).__repr__ is object.__repr__ or isinstance(label, (set, frozenset)):
        raise TypeError(f"{name} must be a string, got {label!r}")
    return str(label)


def _check_limit(name: str, value: object) -> float:
    return to_seconds(name, value, positive=True, endless=True)


def _check_backoff(name: str, value: object) -> object:
    return check_plain_function(name, value) if callable(value) else to_seconds(name, value)


def _check_retry_on(name: str, value: object) -> object:
    if callable(value) and not isinstance(value, type):
        return check_plain_function(name, value)
    kinds = tuple(value) if isinstance(value, (tuple, list, set, frozenset)) else (value,)
    if not all(isinstance(kind, type) and issubclass(kind, BaseException) for kind in kinds):
        raise TypeError(f"{name} must be exception types or a function of the error, got {value!r}")
    return kinds


def _check_priority(name: str, value: object) -> int:
    return check_count(name, value, -_LARGEST_NUMBER)


def _check_cost(name: str, value: object) -> float:
    if not isinstance(value, (int, float)) or isinstance(value, bool):
        raise TypeError(f"{name} must be a number, got {value!r}")
    if not 0 <= value < math.inf:
        raise ValueError(f"{name} must be a finite number of at least 0, got {value!r}")
    return float(value)


def _check_at(name: str, value: object) -> datetime:
    if isinstance(value, (int, float)) and not isinstance(value, bool):
        try:
            return datetime.fromtimestamp(value, UTC)
        except ValueError, OverflowError, OSError:
            raise ValueError(f"{name} must be a datetime or Unix time in seconds, got {value!r}") from None
    if not isinstance(value, datetime):
        raise TypeError(f"{name} must be a datetime or Unix time in seconds, got {value!r}")
    if value.utcoffset() is None:
        raise ValueError(
            f"{name}={value.isoformat()} has no time zone, so it could be local time or UTC; "
            "use .astimezone() for local time or tzinfo=datetime.UTC"
        )
    return value


def _check_label(name: str, value: object) -> object:
    if type(value) is str:
        return value
    return check_plain_function(name, value) if callable(value) else label_for(name, value, (), None)


def check_flag(name: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise TypeError(f"{name} must be True or False, got {value!r}")
    return value


_CHECKS: dict[str, Callable[[str, Any], object]] = {
    "timeout": _check_limit,
    "retries": lambda name, value: check_count(name, value, 0),
    "backoff": _check_backoff,
    "retry_on": _check_retry_on,
    "priority": _check_priority,
    "cost": _check_cost,
    "delay": to_seconds,
    "at": _check_at,
    "key": _check_label,
    "rerun": check_flag,
    "group": _check_label,
    "group_limit": check_count,
    "run_in": lambda name, value: check_choice(name, value, ("thread", "process")),
    "before": check_callable,
    "after": check_callable,
    "warn_after": _check_limit,
    "queue": check_name,
    "unique_for": lambda name, value: to_seconds(name, value, endless=True),
    "connection": lambda name, value: value,
    "depends_on": lambda name, value: list(value) if _is_collection(value) else [value],
}
_NEVER_NONE = frozenset({"retries", "priority", "cost", "rerun", "group_limit", "run_in"})
_PER_SUBMISSION = ("connection", "depends_on")

RUN_OPTIONS = frozenset({"timeout", "retries", "backoff", "retry_on", "run_in", "before", "after", "warn_after"})
"""These say how a job runs. All others say where it stands in line: its placement."""


def _is_collection(value: object) -> bool:
    # A future is iterable too, for `yield from`.
    return isinstance(value, Iterable) and not isinstance(value, str) and not hasattr(value, "__await__")


def check_options(given: Mapping[str, Any]) -> Options:
    """Return the options in their normal form. `None` undoes a farther layer's value."""
    checked: Options = {}
    for name, value in given.items():
        check = _CHECKS.get(name)
        if check is None:
            raise TypeError(f"unknown option {name!r}{did_you_mean(name, _CHECKS)}")
        checked[name] = None if value is None and name not in _NEVER_NONE else check(name, value)
    if "at" in checked:
        # One entry for both, so that a nearer `delay` replaces a farther `at` and the reverse.
        at = checked.pop("at")
        if at is not None and checked.get("delay") is not None:
            raise ValueError("give delay or at, not both")
        checked["delay"] = at or checked.get("delay")
    return checked


def check_defaults(given: Mapping[str, Any]) -> Options:
    """Check the options of a queue or a task."""
    for name in _PER_SUBMISSION:
        if name in given:
            raise TypeError(f"{name} belongs to one submission; use queue.options({name}=...).submit(...)")
    return check_options(given)


class Overrides:
    """What one or more `options(...)` calls chose, split so that placement alone needs no new plan."""

    __slots__ = ("cache", "placement", "run")

    def __init__(self, given: Mapping[str, Any], earlier: Overrides | None) -> None:
        options = check_options(given)
        if earlier is not None:
            options = {**earlier.run, **earlier.placement, **options}
        self.run: Options = {}
        if not RUN_OPTIONS.isdisjoint(options):
            self.run = {name: options.pop(name) for name in RUN_OPTIONS.intersection(options)}
        self.placement: Options = options
        self.cache: dict[object, Any] = {}
        """For each backend, what it worked out from these options."""
