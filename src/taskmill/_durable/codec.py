"""A task's arguments and result to JSON and back. A payload is `[args, kwargs]`."""

import inspect
import types
import typing
from annotationlib import Format
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any
from weakref import WeakKeyDictionary

import msgspec

from taskmill._core.backend import Args, Kwargs
from taskmill._core.task import TaskSpec, innermost, own_spec, task_name
from taskmill._durable.values import SURELY_READABLE, ValueCodec, from_json, one_line, to_json, too_large

DEFAULT_MAX_PAYLOAD = 1 << 20

_UNTYPED = ValueCodec(Any)
_split_payload = msgspec.json.Decoder(tuple[list[msgspec.Raw], dict[str, msgspec.Raw]]).decode
_NO_KEYWORDS: dict[str, Any] = {}
_MOST_SHAPES = 100

Shape = list[tuple[str, ValueCodec]]
"""For each argument of a call, positional ones first: its name and its codec."""


class TaskCodec:
    def __init__(self, name: str, fn: Callable[..., Any] | None = None) -> None:
        """Without `fn`, the task is known by name alone and takes only plain JSON."""
        self.name = name
        # With the default format, an unknown name in an annotation would raise.
        self._signature = None if fn is None else inspect.signature(fn, annotation_format=Format.FORWARDREF)
        self._parameters: dict[str, ValueCodec] = {}
        self._result = _UNTYPED
        self._shapes: dict[object, Shape] = {}
        if fn is not None and self._signature is not None:
            scope = getattr(inspect.unwrap(innermost(fn)), "__globals__", {})
            for parameter in self._signature.parameters.values():
                self._parameters[parameter.name] = _value_codec(parameter.annotation, scope)
            self._result = _value_codec(self._signature.return_annotation, scope)
        self._mostly_plain = all(codec.safe_types for codec in self._parameters.values())

    def encode_call(self, args: Args, kwargs: Kwargs, limit: int) -> str:
        shape = self._shape(len(args), kwargs)
        values = (*args, *kwargs.values()) if kwargs else args
        for value, (_, codec) in zip(values, shape):  # noqa: B905 (same length by construction, and this is hot)
            if type(value) not in codec.safe_types:
                break
        else:
            try:
                size = len(encoded := to_json((args, kwargs or _NO_KEYWORDS)))
                if size <= limit and (size <= SURELY_READABLE or int not in map(type, values)):
                    return encoded.decode()
            except ValueError:
                pass  # the careful way below names the argument
        parts = [
            msgspec.Raw(codec.encode(value, f"argument {name} of {self.name}", limit))
            for value, (name, codec) in zip(values, shape, strict=True)
        ]
        encoded = to_json((parts[: len(args)], dict(zip(kwargs or (), parts[len(args) :], strict=True))))
        if len(encoded) > limit:
            largest = max(zip(parts, shape, strict=True), key=lambda pair: len(pair[0]))[1][0] if parts else "list"
            raise too_large(f"argument {largest} of {self.name}, with the others,", len(encoded), limit)
        return encoded.decode()

    def decode_call(self, payload: str) -> tuple[Args, Kwargs]:
        if self._mostly_plain:
            args, kwargs = from_json(payload)
            shape = self._shape(len(args), kwargs)
            for value, (_, codec) in zip([*args, *kwargs.values()] if kwargs else args, shape):  # noqa: B905
                if codec.is_typed and type(value) not in codec.safe_types:
                    break
            else:
                return tuple(args), kwargs or None
        raw_args, raw_kwargs = _split_payload(payload)
        values = []
        shape = self._shape(len(raw_args), raw_kwargs)
        for raw, (name, codec) in zip([*raw_args, *raw_kwargs.values()], shape, strict=True):
            try:
                values.append(codec.decode(bytes(raw)))
            except Exception as error:
                raise TypeError(f"argument {name} of {self.name} does not fit its annotation: {error}") from None
        return tuple(values[: len(raw_args)]), dict(zip(raw_kwargs, values[len(raw_args) :], strict=True)) or None

    def encode_result(self, value: Any, limit: int) -> str | None:
        return None if value is None else self._result.encode(value, f"the result of {self.name}", limit).decode()

    def decode_result(self, encoded: str | None) -> Any:
        try:
            return None if encoded is None else self._result.decode(encoded)
        except Exception as error:
            raise TypeError(f"the stored result does not fit the annotation of {self.name}: {error}") from None

    def _shape(self, positional: int, kwargs: Kwargs) -> Shape:
        key = (positional, *kwargs) if kwargs else positional
        shape = self._shapes.get(key)
        if shape is None:
            shape = self._work_out_shape(positional, list(kwargs or ()))
            if len(self._shapes) < _MOST_SHAPES:
                self._shapes[key] = shape
        return shape

    def _work_out_shape(self, positional: int, keywords: list[str]) -> Shape:
        labels = [*map(str, range(1, positional + 1)), *map(repr, keywords)]
        shape = [(label, _UNTYPED) for label in labels]
        if self._signature is not None:
            try:
                bound = self._signature.bind(*range(positional), **{k: i for i, k in enumerate(keywords, positional)})
            except TypeError as error:
                raise TypeError(f"these arguments do not fit {self.name}: {error}") from None
            for name, taken in bound.arguments.items():
                for index in (
                    taken.values() if isinstance(taken, dict) else taken if isinstance(taken, tuple) else [taken]
                ):
                    shape[index] = labels[index] if isinstance(taken, dict) else repr(name), self._parameters[name]
        return shape


_codecs: WeakKeyDictionary[TaskSpec, TaskCodec] = WeakKeyDictionary()


def stored_spec(fn: object) -> TaskSpec:
    """The spec of a function that a store can name."""
    spec = own_spec(fn)
    if spec is None or inspect.ismethod(fn):
        what = task_name(fn) if callable(fn) else repr(fn)
        raise TypeError(
            f"{what} is not a task: a stored job needs a function decorated with @task, or its name, "
            "and not a partial, bound method or coroutine object"
        )
    return spec


def codec_of(fn: Any) -> TaskCodec:
    spec = stored_spec(fn)
    codec = _codecs.get(spec)
    if codec is None:
        codec = _codecs[spec] = TaskCodec(spec.name, fn)
    return codec


def _value_codec(annotation: Any, scope: dict[str, Any]) -> ValueCodec:
    """One at a time, so that a name imported only for type checkers spoils no other annotation."""
    if annotation is inspect.Parameter.empty:
        return _UNTYPED
    try:
        holder = types.SimpleNamespace(__annotations__={"value": annotation})
        resolved = typing.get_type_hints(holder, scope, include_extras=True)["value"]
        if typing.get_origin(resolved) in (Awaitable, Coroutine):
            resolved = typing.get_args(resolved)[-1]
    except Exception as error:
        return ValueCodec(Any, one_line(error))
    return ValueCodec(resolved)
