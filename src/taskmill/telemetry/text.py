"""Users' text: made harmless on a terminal and in a log, and read as it was meant."""

import re

# Control characters, line separators, overrides of the writing direction, and lone surrogates.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def one_line(text: str) -> str:
    """The text with every character that a terminal would obey written as an escape."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)


def indented(text: str, indent: str = "  ") -> str:
    """Keeps the lines, but none starts at the margin, where it could pass for a record or heading."""
    return "\n".join(indent + one_line(line.expandtabs(4)) for line in text.rstrip("\n").split("\n"))


def pasted_id(text: str) -> str:
    """A job's id without what was copied along with it from JSON, a log line or the dashboard's address."""
    return text.strip(" \t\r\n\"'`[](),.:;/").rpartition("/jobs/")[2]
