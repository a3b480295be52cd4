"""One value to JSON and back, by its annotation, refusing what would not come back as it went in."""

import dataclasses
import functools
import math
import reprlib
import sys
import typing
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from pathlib import PurePath
from typing import Any
from uuid import UUID

import msgspec

_SCALARS: frozenset[type] = frozenset({int, str, bool, type(None)})
_LEAVES = _SCALARS | {float, bytes, Decimal, UUID}
SURELY_READABLE = 4000
"""An integer of more digits than this may be written and yet be too long to parse."""


def _is_model(kind: object) -> bool:
    # Another thread may be halfway through importing it. Until this class exists, no model does.
    base = getattr(sys.modules.get("pydantic.main"), "BaseModel", None)
    return base is not None and isinstance(kind, type) and issubclass(kind, base)


def _mentions_model(annotation: object) -> bool:
    return _is_model(annotation) or any(map(_mentions_model, typing.get_args(annotation)))


def _encode_other(value: Any) -> Any:
    if _is_model(type(value)):
        return msgspec.Raw(value.model_dump_json(by_alias=True, round_trip=True))
    if isinstance(value, PurePath):
        return str(value)
    raise TypeError(f"{type(value).__name__} has no JSON form")


def _decode_other(kind: Any, value: Any) -> Any:
    if _is_model(kind):
        return kind.model_validate_json(to_json(value))
    if isinstance(kind, type) and issubclass(kind, PurePath):
        return kind(value)
    return value  # msgspec then checks that it is an instance


to_json = msgspec.json.Encoder(enc_hook=_encode_other).encode
from_json = msgspec.json.Decoder().decode


class ValueCodec:
    decode: Callable[[Any], Any]

    def __init__(self, annotation: Any, problem: str | None = None) -> None:
        """`problem` says why the value's real annotation could not be used."""
        self.is_typed = annotation is not Any and annotation is not object
        self._problem = problem
        self._has_model = _mentions_model(annotation)
        try:
            if self._has_model:
                self.decode = sys.modules["pydantic"].TypeAdapter(annotation).validate_json
            else:
                self.decode = msgspec.json.Decoder(annotation if self.is_typed else Any, dec_hook=_decode_other).decode
        except Exception as error:
            # No decoder can be made for this annotation, so only plain JSON values will pass the check.
            self.is_typed = False
            self._problem = one_line(error)
            self.decode = from_json
        self.safe_types: frozenset[type] = _SCALARS
        """Values of these types need no check, and no decoder but the plain one."""
        if self.is_typed:
            is_union = typing.get_origin(annotation) in (typing.Union, type(int | str))
            members = typing.get_args(annotation) if is_union else (annotation,)
            self.safe_types = frozenset(kind for kind in _SCALARS if any(kind is member for member in members))

    def encode(self, value: Any, what: str, limit: int) -> bytes:
        """`what` names the value in the error."""
        try:
            encoded = to_json(value)
        except RecursionError:
            raise TypeError(f"{what} cannot be stored: it contains itself, or is nested too deeply") from None
        except Exception as error:
            raise TypeError(f"{what} cannot be stored: {error}") from None
        if len(encoded) > limit:
            raise too_large(what, len(encoded), limit)
        if type(value) not in self.safe_types or (len(encoded) > SURELY_READABLE and type(value) is int):
            try:
                difference = self._difference(value, self.decode(encoded))
            except Exception as error:
                reason = _non_finite(value) or f"it does not fit its annotation ({one_line(error)})"
                raise TypeError(f"{what} cannot be stored: {reason}") from None
            if difference is not None:
                raise TypeError(f"{what} cannot be stored: {difference}{self._hint(difference)}")
        return encoded

    def _difference(self, sent: Any, received: Any) -> str | None:
        # Equality alone misses an enum that became a string. Both comparisons run in C, except for models.
        if not self._has_model and type(sent) is type(received) and sent == received and repr(sent) == repr(received):
            return None
        return _first_difference(sent, received)

    def _hint(self, difference: str) -> str:
        if self.is_typed or difference.startswith("JSON has no"):
            return ""
        if self._problem is not None:
            return f"; its annotation cannot be used ({self._problem})"
        return "; annotate it with its type, or pass plain JSON values"


def one_line(error: Exception) -> str:
    return " ".join(str(error).split())[:300]


def too_large(what: str, size: int, limit: int) -> ValueError:
    return ValueError(
        f"{what} cannot be stored: {size:,} bytes of JSON is over the limit of {limit:,}; "
        "store the data elsewhere and pass a reference, or raise max_payload"
    )


def _first_difference(sent: Any, received: Any) -> str | None:
    if type(sent) is type(received):
        parts = _splitter(sent.__class__)
        if parts is not None and len(ours := parts(sent)) == len(theirs := parts(received)):
            for our, their in zip(ours, theirs):  # noqa: B905 (checked above, and this is hot)
                is_same = our is their or (type(our) is type(their) and type(our) in _LEAVES and our == their)
                if not is_same and (difference := _first_difference(our, their)):
                    return difference
            return None
        if sent == received or (hasattr(sent, "utcoffset") and sent.isoformat() == received.isoformat()):
            return None
    elif type(sent) is int and type(received) is float and sent == received:
        return None
    if isinstance(sent, float) and (reason := _non_finite(sent)):
        return reason
    if type(sent) is type(received) or type(received) is type(None):
        return f"{reprlib.repr(sent)} would come back as {reprlib.repr(received)}"
    return f"the {type(sent).__name__} {reprlib.repr(sent)} would come back as a {type(received).__name__}"


def _non_finite(value: Any) -> str | None:
    if isinstance(value, float):
        return None if math.isfinite(value) else f"JSON has no {value}"
    parts = _splitter(value.__class__)
    return None if parts is None else next(filter(None, map(_non_finite, parts(value))), None)


@functools.lru_cache(1000)
def _splitter(kind: type) -> Callable[[Any], Sequence[Any]] | None:
    """What gives the parts of a value of this type, if it has parts."""
    if issubclass(kind, (list, tuple)):
        return tuple
    if issubclass(kind, Mapping):
        return lambda value: [*value.keys(), *value.values()]
    if issubclass(kind, (set, frozenset)):
        return functools.partial(sorted, key=to_json)
    if dataclasses.is_dataclass(kind):
        names = [field.name for field in dataclasses.fields(kind)]
        return lambda value: [getattr(value, name) for name in names]
    if issubclass(kind, msgspec.Struct):
        return msgspec.structs.astuple
    if _is_model(kind):
        return lambda value: [*vars(value).values(), value.__pydantic_extra__, value.__pydantic_private__]
    return None
