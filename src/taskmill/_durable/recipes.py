"""From a task and its options to the rows of new jobs."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import Any

from taskmill._core.backend import Args, Kwargs
from taskmill._core.backlog import cost_class
from taskmill._core.options import RUN_OPTIONS, Options, Overrides, check_name, label_for
from taskmill._core.plans import check_runnable, kind_of
from taskmill._durable.codec import TaskCodec, codec_of, stored_spec
from taskmill._durable.ids import clean_id, new_ids
from taskmill._durable.values import from_json, to_json
from taskmill._stores.procedures.placing import Unrouted
from taskmill._stores.procedures.submitting import NewJob, Template

DEFAULT_QUEUE = "default"
MOST_DEPENDENCIES = 100_000

_LONGEST_LABEL = 500
_FOREVER = 1e15
_BY_NAME_ONLY = '{"by_name":[{},{}]}'


def stored_label(label: str | None) -> str | None:
    """A key or group as an index can hold it. A long or unusual one keeps its beginning and gains a digest."""
    if label is None or (len(label) <= _LONGEST_LABEL and label.isascii() and "\0" not in label):
        return label
    raw = label.encode(errors="backslashreplace")
    if len(raw) <= _LONGEST_LABEL and "\0" not in label and raw.decode() == label:
        return label
    beginning = raw[:200].decode(errors="ignore").replace("\0", "")
    return f"{beginning}...{hashlib.sha256(label.encode(errors='surrogatepass')).hexdigest()}"


def check_storable(options: Options) -> None:
    for name in ("before", "after", "retry_on", "backoff"):
        if options.get(name) is not None and not isinstance(options[name], float):
            raise TypeError(f"{name} is code, which a store cannot carry to a worker; set it on @task instead")


def make_template(task: str, options: Options, /, **rest: Any) -> Template:
    delay, cost, unique_for = options.get("delay"), options.get("cost", 1.0), options.get("unique_for")
    if isinstance(delay, datetime):
        rest["start_at"] = delay.timestamp()
    return Template(
        task,
        options.get("queue") or DEFAULT_QUEUE,
        urgency=-options.get("priority", 0),
        cost=cost,
        cost_class=cost_class(cost),
        delay=delay if isinstance(delay, float) else 0.0,
        unique_for=min(unique_for, _FOREVER) if unique_for else None,
        group_limit=options.get("group_limit", 1),
        rerun=options.get("rerun", False),
        **rest,
    )


class Recipe:
    """Makes the jobs of one task under one set of options."""

    def __init__(self, fn: Any, defaults: Options, overrides: Overrides | None) -> None:
        chosen = {} if overrides is None else overrides.run | overrides.placement
        self.connection = chosen.pop("connection", None)
        parents = chosen.pop("depends_on", None) or ()
        self._by_name = isinstance(fn, str)
        if self._by_name:
            self.codec = TaskCodec(check_name("a task's name", fn))
            options = defaults | chosen
        else:
            self.codec = codec_of(fn)
            options = defaults | stored_spec(fn).options | chosen
            check_runnable(fn, kind_of(fn), stored_spec(fn).options | chosen)
            if options.get("unique_for") and options.get("key") is None:
                raise ValueError(f"unique_for says how long a key holds, and {self.codec.name} has no key")
        self._key, self._group = options.get("key"), options.get("group")
        if len(parents) > MOST_DEPENDENCIES:
            raise ValueError(f"depends_on may name at most {MOST_DEPENDENCIES:,} jobs, got {len(parents):,}")
        stored: dict[str, Any] = {
            layer: run
            for layer, given in (("defaults", defaults), ("chosen", chosen))
            if (run := {name: value for name, value in given.items() if name in RUN_OPTIONS})
        }
        if self._by_name:
            stored["by_name"] = [_placement(defaults), _placement(chosen)]
        self._template = make_template(
            self.codec.name,
            options,
            options=to_json(stored).decode() if stored else None,
            edges=tuple((_parent_id(parent), "needs") for parent in parents),
            stage="unrouted" if self._by_name else "held" if parents else "",
        )

    def jobs(
        self, calls: Sequence[tuple[Args, Kwargs]], limit: int, parent: str | None, headers: Mapping[str, str] | None
    ) -> list[NewJob]:
        template = self._template
        if parent is not None or headers:
            template = template._replace(parent_id=parent, headers=_headers_json(headers) if headers else None)
        encode, key, group = self.codec.encode_call, self._key, self._group
        pairs = zip(new_ids(len(calls)), calls, strict=True)
        if key is None and group is None:
            return [(id, encode(args, kwargs, limit), None, None, template) for id, (args, kwargs) in pairs]
        return [
            (id, encode(args, kwargs, limit), *_labels(key, group, args, kwargs), template)
            for id, (args, kwargs) in pairs
        ]


def scheduled_job(task: str, payload: str) -> NewJob:
    """A tick's job goes in by name, and so gets its task's defaults as any such job does."""
    return new_ids(1)[0], payload, None, None, Template(task, DEFAULT_QUEUE, options=_BY_NAME_ONLY, stage="unrouted")


def routed_job(job: Unrouted, fn: Callable[..., Any]) -> NewJob:
    """A job that was submitted by name, as it would have been had the producer known its task."""
    stored = from_json(job.options or _BY_NAME_ONLY)
    stored.pop("refused", None)
    defaults, chosen = stored.pop("by_name")
    options = defaults | stored_spec(fn).options | chosen
    rules = [
        given if options.get(name) is True else options.get(name)
        for name, given in (("key", job.key), ("group", job.group))
    ]
    try:
        key, group = _labels(rules[0], rules[1], *codec_of(fn).decode_call(job.payload))
    except Exception as error:
        key, group = job.key, job.group
        stored["by_name"] = [defaults, chosen]  # so that a retry routes it again
        stored["refused"] = f"{type(error).__name__}: {error}".encode(errors="replace").decode()
    template = make_template(
        job.task,
        options,
        options=to_json(stored).decode() if stored else None,
        headers=job.headers,
        parent_id=job.parent_id,
        start_at=job.due_at,
        stage="held" if job.has_edges else "",
    )
    return job.id, job.payload, key, group, template


def _headers_json(headers: Mapping[str, str]) -> str:
    if not isinstance(headers, Mapping) or not all(isinstance(part, str) for pair in headers.items() for part in pair):
        raise TypeError("the headers function must return a mapping of strings to strings, or None")
    return to_json(dict(headers)).decode()


def _labels(key: object, group: object, args: Args, kwargs: Kwargs) -> tuple[str | None, str | None]:
    return stored_label(label_for("key", key, args, kwargs)), stored_label(label_for("group", group, args, kwargs))


def _placement(options: Options) -> Options:
    """What the worker that routes the job must not override. `True` stands for a label in the job's row."""
    placement = {name: value for name, value in options.items() if name not in RUN_OPTIONS}
    for name, value in placement.items():
        if value is not None and name in ("key", "group", "delay", "unique_for"):
            placement[name] = None if name == "delay" else min(value, _FOREVER) if name == "unique_for" else True
    return placement


def _parent_id(parent: object) -> str:
    id = parent if isinstance(parent, str) else getattr(parent, "id", None)
    if not isinstance(id, str):
        raise TypeError(f"depends_on takes the handles or ids of stored jobs, got {parent!r}")
    return clean_id(id)
