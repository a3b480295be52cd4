"""Confirmation of bulk changes."""

import signal
import sys

from taskmill.cli.errors import Problem
from taskmill.cli.words import counted


def confirm(verb: str, count: int, *, yes: bool) -> None:
    """Show the count and ask. Raises unless the answer is yes."""
    if yes or not count:
        return
    print(f"{verb} {counted(count)}? [y/N] ", end="", file=sys.stderr, flush=True)
    loop_handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # or Ctrl-C would wait for the answer
    try:
        answer = sys.stdin.readline()
    finally:
        signal.signal(signal.SIGINT, loop_handler)
    if not (answer and sys.stdin.isatty()):
        print(file=sys.stderr)
    if answer.strip().lower() not in ("y", "yes"):
        raise Problem("nothing was changed" + ("" if answer else "; pass --yes to go ahead without being asked"))
