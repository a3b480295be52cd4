"""Numbers, times and users' values as short text."""

import json
import re
from datetime import UTC, datetime

# Control characters are invisible, and those that set the direction of text can make it read as something else.
_HIDDEN = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_LONGEST_LINE = 80
_LONGEST_TEXT = 20_000


def number(value: float) -> str:
    return f"{value:,.0f}" if value % 1 == 0 else f"{value:,.2f}"


def compact(value: float) -> str:
    for size, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if value >= size * 0.9995:
            return f"{value / size:.3g}{suffix}"
    return f"{round(value, 2 if value < 1 else 1):.3g}"


def per_second(value: float) -> str:
    return f"{compact(value)}/s"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def duration(seconds: float) -> str:
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms" if seconds >= 0.001 else "<1 ms"
    if seconds < 59.5:
        return f"{seconds:.2g} s"
    whole = round(seconds)
    for size, unit, part, part_unit in ((86400, "d", 3600, "h"), (3600, "h", 60, "min"), (60, "min", 1, "s")):
        if whole >= size:
            count, rest = whole // size, whole % size // part
            text = f"{count:,} {unit}" + (f" {rest} {part_unit}" if rest and count < 10 else "")
            break
    return text


def relative(moment: datetime) -> str:
    seconds = round((datetime.now(UTC) - moment).total_seconds())
    if seconds == 0:
        return "just now"
    length = " ".join(duration(abs(seconds)).split()[:2])
    return f"{length} ago" if seconds > 0 else f"in {length}"


def timestamp(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S} UTC"


def visible(text: str, most: int = _LONGEST_TEXT) -> str:
    """A user's text. A long one loses its middle, since a traceback says most at its end."""
    if len(text) > most:
        text = f"{text[: most // 2]} … ({len(text) - most:,} characters left out) … {text[-most // 2 :]}"
    return _HIDDEN.sub(lambda found: ascii(found[0])[1:-1], text)


def brief(text: str, most: int = 140) -> str:
    line = " ".join(text[: most * 4].split())
    return visible(line if len(line) <= most else f"{line[:most]}…")


def as_json(value: object) -> str:
    line = json.dumps(value, ensure_ascii=False)
    return visible(
        json.dumps(value, indent=2, ensure_ascii=False) if _LONGEST_LINE < len(line) < _LONGEST_TEXT else line
    )


def status_name(status: str) -> str:
    return status.replace("_", " ").capitalize()


FILTERS = {
    format.__name__: format
    for format in (number, per_second, counted, duration, relative, timestamp, visible, brief, as_json, status_name)
}
