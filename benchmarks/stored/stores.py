"""Stores for trials. Every commit waits for the disk, on PostgreSQL as on SQLite."""

import atexit
import contextlib
import functools
import tempfile

import psycopg

from benchmarks.harness import Trial
from benchmarks.stored.trials import top_up
from tests.support.postgres import Cluster

STORES = ("PostgreSQL", "SQLite")

_until_exit = contextlib.ExitStack()
atexit.register(_until_exit.close)


@functools.cache
def _cluster():
    return _until_exit.enter_context(Cluster(fsync=True))


@contextlib.contextmanager
def _postgres():
    with _cluster().database() as url:
        yield {"url": url}


@contextlib.contextmanager
def _sqlite():
    with tempfile.TemporaryDirectory(prefix="taskmill-bench-") as folder:
        yield {"url": f"sqlite:///{folder}/jobs.db"}


EMPTY = {"PostgreSQL": _postgres, "SQLite": _sqlite}
"""The `setup` of a trial that wants an empty store."""


@functools.cache
def freshly_filled(store, waiting):
    """The `setup` for a new store with this many waiting jobs, which another process has submitted."""

    @contextlib.contextmanager
    def setup():
        with EMPTY[store]() as empty:
            Trial(top_up, waiting=waiting, **empty).run()
            yield empty

    return setup


@functools.cache
def backlogged(store, waiting):
    """The `setup` for a store with this many waiting jobs. It is filled once, and topped up before each trial."""
    lasting = functools.cache(lambda: _until_exit.enter_context(EMPTY[store]()))

    @contextlib.contextmanager
    def setup():
        added = Trial(top_up, waiting=waiting, **lasting()).run()
        if store == "PostgreSQL" and added > waiting // 2:
            # Left to itself, the server would do this in the middle of some other contender's trial.
            with psycopg.connect(lasting()["url"], autocommit=True) as connection:
                connection.execute("VACUUM ANALYZE")
                connection.execute("CHECKPOINT")
        yield lasting()

    return setup
