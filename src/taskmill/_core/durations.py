"""Lengths of time, however they are spelled."""

import math
import re
import sys
from datetime import timedelta

Duration = float | timedelta | str

_SPELLINGS = {
    0.001: "ms msec msecs millisecond milliseconds",
    1: "s sec secs second seconds",
    60: "m min mins minute minutes",
    3600: "h hr hrs hour hours",
    86400: "d day days",
    604800: "w week weeks",
}
_UNITS = {word: seconds for seconds, words in _SPELLINGS.items() for word in words.split()}
_PART = r"(\d+(?:\.\d*)?|\.\d+)\s*([a-z]+)\s*"
_LONGEST_TEXT = 100


def to_seconds(name: str, value: object, *, positive: bool = False, endless: bool = False) -> float:
    """Check a duration and return it in seconds. `name` is what the error calls it."""
    if isinstance(value, (int, float)) and not isinstance(value, bool):
        seconds = math.inf if value > sys.float_info.max else float(max(value, -1))
    elif isinstance(value, timedelta):
        seconds = value.total_seconds()
    elif isinstance(value, str):
        seconds = _parse(name, value)
    else:
        raise TypeError(f"{name} must be seconds or a timedelta, got {value!r}")
    if not (seconds > 0 if positive else seconds >= 0):  # written so that NaN fails too
        raise ValueError(f"{name} must be {'more than' if positive else 'at least'} 0 seconds, got {value!r}")
    if seconds == math.inf and not endless:
        raise ValueError(f"{name} must be finite, got {value!r}")
    return seconds


def _parse(name: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        clean = text.strip().lower()
    if len(clean) <= _LONGEST_TEXT and re.fullmatch(f"(?:{_PART})+", clean):
        parts = re.findall(_PART, clean)
        if all(unit in _UNITS for _, unit in parts):
            return sum(float(amount) * _UNITS[unit] for amount, unit in parts)
    raise ValueError(f"{name} must be a duration such as 30, '90s' or '1h 30m', got {text[:_LONGEST_TEXT]!r}")
