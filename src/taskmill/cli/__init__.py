"""The `taskmill` command. Whatever `--help` does not need is imported where it is used, to keep it quick."""

import sys


def main() -> None:
    from taskmill.cli.app import run

    sys.exit(run(sys.argv[1:]))
