"""Values as people and programs read them."""

import dataclasses
from datetime import UTC, datetime
from typing import Any
lazy import json

lazy from taskmill import ErrorInfo

_UNITS = (("d", 86400), ("h", 3600), ("m", 60), ("s", 1))


def counted(count: int, noun: str = "job") -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def duration(seconds: float) -> str:
    """At most two units, such as `3m 20s`."""
    if seconds < 1:
        return f"{int(max(seconds, 0) * 1000)}ms"
    if seconds < 10:
        return f"{seconds:.1f}s"
    parts: list[str] = []
    rest = int(seconds)
    for unit, size in _UNITS:
        amount, rest = divmod(rest, size)
        if amount or parts:
            parts.append(f"{amount}{unit}" if amount else "")
    return " ".join(parts[:2]).strip()


def relative(moment: datetime) -> str:
    seconds = (datetime.now(UTC) - moment).total_seconds()
    rough = duration(abs(seconds)).split()[0] if abs(seconds) >= 10 else f"{abs(seconds):.0f}s"
    return f"{rough} ago" if seconds >= 0 else f"in {rough}"


def clock(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S} UTC"


def error_line(error: ErrorInfo) -> str:
    return f"{error.type}: {error.message}" if error.message else error.type


def plain(value: Any) -> Any:
    """The library's snapshots as JSON values."""
    if dataclasses.is_dataclass(value):
        return {field.name: plain(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if hasattr(value, "_asdict"):
        return plain(value._asdict())
    if isinstance(value, dict):
        return {name: plain(member) for name, member in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(member) for member in value]
    return value.isoformat() if isinstance(value, datetime) else value


def print_json(value: Any, indent: int | None = 2) -> None:
    """In ASCII, so that nothing in it can act on a terminal."""
    print(json.dumps(plain(value), indent=indent), flush=True)
