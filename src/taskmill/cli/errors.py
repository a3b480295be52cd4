"""How a command ends badly: one line, and an exit code."""

import contextlib
import re
import sys
from collections.abc import Iterator

import taskmill
from taskmill.telemetry.text import one_line

FAILED = 1
MISUSED = 2
INTERRUPTED = 130


class Problem(Exception):
    """Something that the user can put right without a traceback."""

    def __init__(self, message: str, exit_code: int = FAILED) -> None:
        super().__init__(message)
        self.exit_code = exit_code


def note(message: str) -> None:
    """Say something on standard error. It may quote a store URL that was typed in the wrong place."""
    message = re.sub(r"(?i)(://[^:/\s]*:)\S*(?=@)|(password=)[^&\s]*", r"\1\2***", message)
    print(one_line(message), file=sys.stderr)


def report(problem: Problem) -> int:
    note(f"error: {problem}")
    return problem.exit_code


@contextlib.contextmanager
def refusals() -> Iterator[None]:
    """The library's refusals name the cause and the fix already. Keep users' own code out of this block."""
    try:
        yield
    except (ValueError, TypeError) as error:
        raise Problem(str(error), MISUSED) from None
    except KeyError, IndexError:
        raise  # a bug, not a refusal
    except (taskmill.TaskmillError, LookupError) as error:
        raise Problem(str(error)) from None


@contextlib.contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError:
        raise Problem(f"this needs the {extra} extra: pip install 'taskmill[{extra}]'") from None
