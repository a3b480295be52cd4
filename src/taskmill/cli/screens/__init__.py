"""What the reading commands draw, with rich."""

from taskmill.cli.screens import fleet, jobs
from taskmill.cli.screens.terminal import show

__all__ = ["fleet", "jobs", "show"]
