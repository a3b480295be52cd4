"""The producer and worker processes of one campaign."""

import contextlib
import itertools
import os
import resource
import subprocess
import sys
import time
from pathlib import Path

PRODUCERS = 2
WORKERS = 3


class Overdue(Exception):
    """The campaign has run out of time, or cannot go on."""


class Fleet:
    """Leaving its `with` block kills whatever still runs."""

    def __init__(self, ledger, deadline, worker_arguments, producer_arguments, effects_url):
        self.workers = {}
        self.producers = {}
        self.replaces_workers = True
        self._ledger = ledger
        self._deadline = deadline
        self._arguments = {"worker": worker_arguments, "producer": producer_arguments}
        self._effects_url = effects_url
        self._numbers = {role: itertools.count(1) for role in self._arguments}
        self._readers = {}
        self._readiness = {}
        self._file_size_limit = resource.getrlimit(resource.RLIMIT_FSIZE)[1]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._everyone().values():
            process.kill()
        for name in self._everyone():
            self.bury(name)
        self._ledger.close()

    def start(self, role):
        name = f"{role}{next(self._numbers[role])}"
        self._readiness[name] = self._ledger.search(lambda event: (event.what, event.process) == ("ready", name))
        process = (self.workers if role == "worker" else self.producers)[name] = subprocess.Popen(
            [sys.executable, "-m", f"tests.chaos.{role}", *self._arguments[role]],
            cwd=Path(__file__).parents[2],
            env={**os.environ, "CHAOS_PROCESS": name, "CHAOS_EFFECTS": self._effects_url},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            process_group=0,  # Ctrl-C is for the campaign, which then cleans up
        )
        self._readers[name] = self._ledger.follow(name, process.stdout, process.stderr)
        self._apply_limit(process)
        return name

    def tell(self, producer, *words):
        with contextlib.suppress(BrokenPipeError):  # `wait` reports a producer that has died
            os.write(self.producers[producer].stdin.fileno(), f"{' '.join(words)}\n".encode())

    def bury(self, name):
        """Wait for a process that is ending, and for its last event."""
        process = self.workers.pop(name, None) or self.producers.pop(name)
        self._ledger.note("exited", name, process.wait())
        process.stdin.close()
        self._readers.pop(name).join()

    def is_ready(self):
        return all(self._readiness[name]() for name in self._everyone())

    def limit_file_size(self, size=None):
        """No process, present or future, may write past `size` in any file. `None` lifts that."""
        self._file_size_limit = resource.getrlimit(resource.RLIMIT_FSIZE)[1] if size is None else size
        for process in self._everyone().values():
            self._apply_limit(process)

    def wait(self, purpose, condition, at_most=float("inf")):
        """Replace dead workers until `condition()` is true, and return its value, or `None` after `at_most`."""
        give_up = time.monotonic() + at_most
        while not (value := condition()):
            if time.monotonic() > self._deadline:
                raise Overdue(f"time ran out while waiting for {purpose}")
            if time.monotonic() > give_up:
                return None
            for name, process in self._everyone().items():
                if process.poll() is not None:
                    self.bury(name)
                    if process.returncode > 0:
                        raise Overdue(f"{name} crashed; see {name}.log")
            while self.replaces_workers and len(self.workers) < WORKERS:
                self.start("worker")
            time.sleep(0.01)
        return value

    def pause(self, seconds):
        self.wait("a pause to end", lambda: False, seconds)

    def _everyone(self):
        return self.workers | self.producers

    def _apply_limit(self, process):
        hard = resource.getrlimit(resource.RLIMIT_FSIZE)[1]
        with contextlib.suppress(ProcessLookupError):
            resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (self._file_size_limit, hard))
