"""The `taskmill` command. Whatever `--help` does not need is imported where it is used, to keep it quick."""

import sys


def main() -> None:
    from taskmill.cli.app import run
    from taskmill.cli.streams import drop_unwritten_output, prepare_streams

    prepare_streams()
    try:
        sys.exit(run(sys.argv[1:]))
    finally:
        drop_unwritten_output()
