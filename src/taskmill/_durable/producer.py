"""The submit calls, for a store."""

import asyncio
import functools
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

from taskmill._core.backend import Args, Backend, Kwargs, MakeHandle
from taskmill._core.bridge import Bridge, adopt, background, bridge_to
from taskmill._core.context import CURRENT
from taskmill._core.errors import QueueClosed
from taskmill._core.future import TaskFuture
from taskmill._core.job import Job
from taskmill._core.options import Options, Overrides
from taskmill._durable.committer import Duplicates, announce
from taskmill._durable.handle import Origin, StoredFuture
from taskmill._durable.recipes import Recipe, check_storable
from taskmill._durable.session import Session
from taskmill._stores import connections
from taskmill._stores.procedures import submitting
from taskmill._stores.procedures.submitting import NewJob
from taskmill._stores.url import Location

Headers = Callable[[], Mapping[str, str] | None]

_PER_TURN = 1000
_MOST_RECIPES = 1000
_COMMIT_GUESSES = (0.005, 0.03)

_inherited: list[object] = []


class _Closing(asyncio.Event):
    """Only one loop can wait for a plain event, so each waits for the end of its own session."""

    def __init__(self, session: Callable[[], Session]) -> None:
        super().__init__()
        self._session = session

    async def wait(self) -> Literal[True]:
        if not self.is_set():
            await self._session().ending.wait()
        return True


class Producer(Backend):
    """It has a session on each loop that uses it, so one queue serves a whole program."""

    watches_on_demand = True

    def __init__(
        self, location: Location, defaults: Options, max_payload: int, patience: float, headers: Headers | None
    ) -> None:
        self.location = location
        self.max_payload = max_payload
        self._defaults = defaults
        self._patience = patience
        self._headers = headers
        self._recipes: dict[object, Recipe] = {}
        self._sessions: dict[asyncio.AbstractEventLoop, Session] = {}
        self._closing = _Closing(self.session)
        self._pid = os.getpid()
        self._adopted = False

    def session(self) -> Session:
        loop = asyncio.get_running_loop()
        session = self._sessions.get(loop)
        if self._closing.is_set():
            raise QueueClosed("this DurableQueue is closed")
        if session is None:
            self._forget_parent()
            on_end = functools.partial(self._sessions.pop, loop, None)
            session = self._sessions[loop] = Session(self.location, self._patience, on_end)
        return session

    def recipe(self, overrides: Overrides | None, fn: Any) -> Recipe:
        known = self._recipes if overrides is None else overrides.cache
        try:
            return known[fn]
        except KeyError, TypeError:
            pass
        recipe = Recipe(fn, self._defaults, overrides)
        if len(known) < _MOST_RECIPES:
            known[fn] = recipe
        return recipe

    def _jobs(self, recipe: Recipe, calls: Sequence[tuple[Args, Kwargs]]) -> list[NewJob]:
        parent = getattr(CURRENT.get(), "_stored_id", None)
        return recipe.jobs(calls, self.max_payload, parent, None if self._headers is None else self._headers())

    def check(self, overrides: Overrides | None, fn: Any) -> None:
        self.recipe(overrides, fn)

    def check_overrides(self, overrides: Overrides) -> None:
        if overrides.run:
            check_storable(overrides.run)

    def offer(self, overrides: Overrides | None, fn: Any, args: Args, kwargs: Kwargs) -> None:
        return None

    async def submit(
        self, overrides: Overrides | None, fn: Any, args: Args, kwargs: Kwargs, *, always_wait: bool = False
    ) -> TaskFuture[Any]:
        recipe = self.recipe(overrides, fn)
        return (await self._store(recipe, self._jobs(recipe, ((args, kwargs),))))[0]

    def submit_nowait(self, overrides: Overrides | None, fn: Any, args: Args, kwargs: Kwargs) -> TaskFuture[Any]:
        raise TypeError("a stored job must reach the disk first: await submit(), or use queue.blocking()")

    async def submit_many(self, overrides: Overrides | None, fn: Any, items: list[Any]) -> list[TaskFuture[Any]]:
        recipe = self.recipe(overrides, fn)
        jobs: list[NewJob] = []
        for start in range(0, len(items), _PER_TURN):
            if start:
                await asyncio.sleep(0)
            jobs += self._jobs(recipe, [((item,), None) for item in items[start : start + _PER_TURN]])
        return await self._store(recipe, jobs) if jobs else []

    async def _store(self, recipe: Recipe, jobs: list[NewJob]) -> list[TaskFuture[Any]]:
        session = self.session()
        if not session.store.is_open:
            await session.open()
        mark = None
        if recipe.connection is None:
            duplicates = await session.committer.store(jobs)
        else:
            request = connections.Request(session.store, submitting.insert(jobs))
            duplicates, mark = await connections.run(recipe.connection, request)
            _announce_after_commit(session, jobs)
        return Origin(session, recipe.codec, jobs[0][4].queue, mark).handles(jobs, duplicates)

    def stream(self, overrides: Overrides | None) -> Callable[..., TaskFuture[Any] | None]:
        return self._offer_unconfirmed

    def _offer_unconfirmed(
        self, overrides: Overrides | None, fn: Any, args: Args, kwargs: Kwargs
    ) -> TaskFuture[Any] | None:
        """`map` need not wait for each commit, so its items share commits."""
        session, recipe = self.session(), self.recipe(overrides, fn)
        if not session.store.is_open or recipe.connection is not None:
            return None
        jobs = self._jobs(recipe, ((args, kwargs),))
        handle: StoredFuture = Origin(session, recipe.codec, jobs[0][4].queue).handles(jobs, {})[0]
        handle._is_stored = False
        session.committer.store(jobs).add_done_callback(functools.partial(_confirm, handle))
        return handle

    def read_ahead(self, overrides: Overrides | None, fn: Any) -> int:
        return 2000

    def closing(self) -> asyncio.Event:
        return self._closing

    def claim_running_loop(self) -> None:
        """Nothing to do: a session is made when a loop first needs one."""

    def bridge(self) -> Bridge:
        job = CURRENT.get()
        if isinstance(job, Job) and job._engine.loop is not asyncio._get_running_loop() and self._pid == os.getpid():
            return bridge_to(job._engine.loop)  # where its slot can be lent
        self._forget_parent()
        if not self._adopted:
            self._adopted = True
            adopt(self)
        return background()

    def submit_from_thread(
        self, overrides: Overrides | None, fn: Any, calls: list[tuple[Args, Kwargs]]
    ) -> list[MakeHandle] | None:
        recipe = self.recipe(overrides, fn)
        jobs = self._jobs(recipe, calls)  # here, since a key function or a model may touch thread-bound state
        if not jobs:
            return []
        bridge = self.bridge()
        if recipe.connection is None:
            return [functools.partial(_same, handle) for handle in bridge.run(lambda: self._store(recipe, jobs))]
        session = self._sessions.get(bridge.loop)
        if session is None or not session.store.is_open or self._closing.is_set():
            session = bridge.run(self._open_session)
        request = connections.Request(session.store, submitting.insert(jobs))
        duplicates, mark = connections.run_sync(recipe.connection, request)
        bridge.post(_announce_after_commit, session, jobs)
        origin = Origin(session, recipe.codec, jobs[0][4].queue, mark)
        return [functools.partial(_one_handle, origin, job, duplicates) for job in jobs]

    async def _open_session(self) -> Session:
        session = self.session()
        await session.open()
        return session

    async def join(self) -> None:
        if (session := self._sessions.get(asyncio.get_running_loop())) is not None:
            await session.committer.finish()

    async def close_session(self) -> None:
        """Let go of this loop's connections, leaving the queue usable."""
        if (session := self._sessions.get(asyncio.get_running_loop())) is not None:
            await session.close()

    def reopen(self) -> None:
        if self._closing.is_set() and not self._sessions:
            self._closing, self._adopted = _Closing(self.session), False

    async def close(self, timeout: float | None) -> None:
        self._forget_parent()
        self._closing.set()
        for loop, session in list(self._sessions.items()):
            if loop is asyncio.get_running_loop():
                await self.close_session()
            else:
                await session.close_from_another_loop()

    def _forget_parent(self) -> None:
        if self._pid != os.getpid():
            _inherited.append(self._sessions)  # closing them here would end the parent's connections
            self._sessions, self._pid, self._adopted = {}, os.getpid(), False


def _announce_after_commit(session: Session, jobs: list[NewJob]) -> None:
    """The user's commit cannot be seen from here, but it mostly comes at once. Polling covers the rest."""
    session.committer.count_write()
    for delay in _COMMIT_GUESSES:
        session.loop.call_later(delay, announce, session.store, jobs)


def _confirm(handle: StoredFuture, answer: asyncio.Future[Duplicates]) -> None:
    if isinstance(error := answer.exception(), Exception):
        handle._fail(error)
        return
    handle._id = answer.result().get(handle._id, handle._id)
    handle._is_stored = True
    handle._watch()


def _same(handle: TaskFuture[Any]) -> TaskFuture[Any]:
    return handle


def _one_handle(origin: Origin, job: NewJob, duplicates: Duplicates) -> TaskFuture[Any]:
    handle: TaskFuture[Any] = origin.handles([job], duplicates)[0]
    return handle
