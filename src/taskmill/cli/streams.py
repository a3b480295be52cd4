"""The standard streams, in the states that pipes, cron and service managers leave them in."""

import io
import os
import sys


def prepare_streams() -> None:
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # closed by whoever started this
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        # By the line, so that a failure to write is met while it can be reported, and a job's prints are not held back.
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)


def drop_unwritten_output() -> None:
    """Or Python would try again as it exits, and complain."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
