"""Each queue behind the same few calls, so that one trial times them all between the same two points."""

import contextlib
import importlib


class Contender:
    """One task, which takes a `kind` and calls `body` with it.

    Subclasses have `submit(item)`, `submit_many(items)`, `finished()` (how many jobs the store has recorded as
    ended), `waiting()`, and two context managers: `connected()` and `working()`.
    """

    def __init__(self, url, body, kind, **settings):
        self.url = url
        self.body = body
        self.kind = kind
        self.settings = settings


@contextlib.asynccontextmanager
async def contender(system, url, body=None, kind=int, **settings):
    # Imported by name, so that no process holds the memory of a library that it does not measure.
    chosen = importlib.import_module(f"{__name__}.{system}").Queue(url, body, kind, **settings)
    async with chosen.connected():
        yield chosen
