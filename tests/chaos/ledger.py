"""What each process saw, kept apart from taskmill's tables.

A process writes each event to its standard output at once, so a SIGKILL loses none. That is a pipe, which a limit
on file sizes does not reach, and the campaign copies it to a file per process.
"""

import os
import threading
import time

import msgspec

CAMPAIGN = "campaign"


class Event(msgspec.Struct, array_like=True, gc=False):
    """
    what        written by           detail
    accepted    whoever submitted    the id of the job that it depends on
    refused     a producer           the error of a submit, which leaves the job in doubt
    resolved    whoever awaited      the result, or the error
    started     a worker
    returned    a worker
    raised      a worker             the error
    ready       any process
    lease lost  a worker
    stopping    a worker, at SIGTERM
    fault       the campaign         its name
    cut off     the campaign, for the process `name` or for all; a worker, when it got no CPU. Since when.
    exited      the campaign, for the process `name`. The exit status.
    """

    what: str
    at: float
    """On the monotonic clock, which all processes of a machine share."""
    process: str
    name: str = ""
    """A job's name is `kind:lane:serial`. The lane is its group or key."""
    id: str = ""
    attempt: int = 0
    detail: str | float = ""

    @property
    def kind(self):
        return self.name.partition(":")[0]


def lane_of(name):
    return name.split(":")[1]


def result_of(name, attempt):
    return f"{name}#{attempt}"


def describe(error):
    return f"{type(error).__name__}: {error}"[:300]


def record(what, name="", id="", attempt=0, detail=""):
    event = Event(what, time.monotonic(), os.environ["CHAOS_PROCESS"], name, id, attempt, detail)
    os.write(1, msgspec.json.encode(event) + b"\n")  # short enough to be atomic


class Ledger:
    """The campaign's end: every process's events, in `events` and in `folder`."""

    def __init__(self, folder):
        self.events = []
        self.accepted = set()
        self._folder = folder
        self._readers = []

    def follow(self, process, events, log):
        """Returns the thread that reads `events`, which ends after the process's last one."""
        for target, source, suffix in ((self._copy, log, "log"), (self._collect, events, "jsonl")):
            reader = threading.Thread(target=target, args=(source, self._folder / f"{process}.{suffix}"), daemon=True)
            reader.start()
            self._readers.append(reader)
        return reader

    def note(self, what, name="", detail=""):
        event = Event(what, time.monotonic(), CAMPAIGN, name, detail=detail)
        self.events.append(event)
        with (self._folder / f"{CAMPAIGN}.jsonl").open("ab") as file:
            file.write(msgspec.json.encode(event) + b"\n")

    def search(self, matches):
        """A function that returns the first event from now on that `matches`, or `None` while there is none."""
        position, since = len(self.events), time.monotonic()

        def first():
            nonlocal position
            while position < len(self.events):
                event = self.events[position]
                if event.at >= since and matches(event):
                    return event
                position += 1
            return None

        return first

    def close(self):
        for reader in self._readers:
            reader.join()

    def _collect(self, source, path):
        decode = msgspec.json.Decoder(Event).decode
        with source, path.open("wb") as file:
            for line in source:
                file.write(line)
                self.events.append(event := decode(line))
                if event.what == "accepted":
                    self.accepted.add(event.id)

    def _copy(self, source, path):
        with source, path.open("wb", buffering=0) as file:
            file.writelines(source)
