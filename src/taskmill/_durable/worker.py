"""`Worker`: runs stored jobs."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from contextvars import copy_context
from types import LazyImportType, MappingProxyType, ModuleType
from typing import Any, Self, TypeGuard

import anyio

from taskmill._core.context import CURRENT
from taskmill._core.durations import Duration, to_seconds
from taskmill._core.errors import JobDeadlock, QueueClosed
from taskmill._core.events import Event, Middleware, Subscribers
from taskmill._core.options import check_callable, check_count, check_name
from taskmill._core.plans import check_runnable, kind_of
from taskmill._core.queue import TaskQueue
from taskmill._core.task import own_spec
from taskmill._durable.codec import DEFAULT_MAX_PAYLOAD, codec_of, stored_spec
from taskmill._durable.producer import Headers
from taskmill._durable.queue import DurableQueue, StoreUrl
from taskmill._durable.recipes import DEFAULT_QUEUE
from taskmill._durable.shift import Shift
from taskmill._durable.site import Site
from taskmill._durable.stored_job import StoredJob
from taskmill._stores.procedures import placing, reading
from taskmill._stores.procedures.leases import News

log = logging.getLogger("taskmill.worker")

Lifespan = AbstractAsyncContextManager[Any] | Callable[[], AbstractAsyncContextManager[Any]]

DEFAULT_SLOTS = 16
SHORTEST_LEASE = 0.1
_DRAIN_POLL_SECONDS = 0.005

_EVENT_OF_VERDICT = {"retry": "retrying", "snooze": "retrying", "unstarted": "interrupted"}


class Worker:
    """Claims the stored jobs of `tasks` (functions, or modules that hold them) and runs them on `TaskQueue`s.

    `queues` gives each queue's slots, or a `TaskQueue` to run it on. By default it is every queue that the tasks
    name or are moved to. `lifespan` is entered before the first claim and left after the last job. `retention`
    is how long completed jobs are kept, and `None` is for ever. `around_thread` makes a context manager that is
    entered on the thread of each plain `def` job. A worker installs no signal handler.
    """

    def __init__(
        self,
        url: StoreUrl = None,
        *,
        tasks: Iterable[Callable[..., Any] | ModuleType],
        queues: Mapping[str, int | TaskQueue] | Iterable[str] | None = None,
        lease: Duration = 30,
        grace: Duration = 25,
        lifespan: Lifespan | None = None,
        retention: Duration | None = "7d",
        middleware: Iterable[Middleware] = (),
        around_thread: Callable[[], AbstractContextManager[object]] | None = None,
        max_payload: int = DEFAULT_MAX_PAYLOAD,
        headers: Headers | None = None,
    ) -> None:
        self.queue = DurableQueue(url, max_payload=max_payload, headers=headers)
        """The queue that this worker's jobs get as `current_job().queue`."""
        self.tasks = MappingProxyType(_collect(tasks))
        self._lease = to_seconds("lease", lease)
        if self._lease < SHORTEST_LEASE:
            raise ValueError(f"lease must be at least {SHORTEST_LEASE} seconds, got {lease!r}")
        self._grace = to_seconds("grace", grace, endless=True)
        self._retention = float("inf") if retention is None else to_seconds("retention", retention, endless=True)
        if lifespan is not None and not hasattr(lifespan, "__aenter__"):
            check_callable("lifespan", lifespan)
        self._lifespan = lifespan
        self._middleware = [check_callable("middleware", layer) for layer in middleware]
        self._around_thread = None if around_thread is None else check_callable("around_thread", around_thread)
        self._follows_routes = queues is None
        if queues is None:
            queues = {stored_spec(fn).options.get("queue") or DEFAULT_QUEUE for fn in self.tasks.values()}
        self._wanted = self._check_queues([queues] if isinstance(queues, str) else queues)
        self._pools: dict[str, TaskQueue] = {}
        self._subscribers = Subscribers()
        self._unsubscribes: dict[TaskQueue, Callable[[], None]] = {}
        self._shift: Shift | None = None
        self._cleanup = contextlib.AsyncExitStack()
        self._stop_asked = asyncio.Event()
        self._in_use = False

    @property
    def id(self) -> str | None:
        """The worker's id in the store, while it runs."""
        return None if self._shift is None else self._shift.site.owner

    @property
    def pools(self) -> Mapping[str, TaskQueue]:
        """The `TaskQueue` of each queue, while the worker runs."""
        return MappingProxyType(self._pools)

    async def __aenter__(self) -> Self:
        if self._in_use:
            raise RuntimeError("this Worker is running already")
        self._in_use = True
        cleanup = self._cleanup
        cleanup.callback(self._reset)
        try:
            cleanup.push_async_callback(_shielded, self.queue._backend.close_session)
            await self.queue.open()
            resources = None
            if (lifespan := self._lifespan) is not None:
                manager = lifespan if isinstance(lifespan, AbstractAsyncContextManager) else lifespan()
                if not isinstance(manager, AbstractAsyncContextManager):
                    raise TypeError(
                        f"lifespan must give an async context manager, got {manager!r}; "
                        "decorate an async generator with @contextlib.asynccontextmanager"
                    )
                resources = await cleanup.enter_async_context(manager)
            cleanup.push_async_callback(_shielded, self._close_own_pools)
            self._follow_routes(await self.queue._backend.session().read(reading.routes))
            for name in self._wanted:
                self._open_pool(name)
            context = copy_context()
            context.run(CURRENT.set, None)
            backend = self.queue._backend
            site = Site(
                self.queue,
                backend.session(),
                dict(self.tasks),
                backend.max_payload,
                self._around_thread,
                resources,
                context,
            )
            shift = Shift(site, self._lease, self._follow)
            await shift.begin(self._pools, self._retention)
        except BaseException:
            await cleanup.aclose()
            raise
        self._shift = shift
        served = ", ".join(f"{name}={pool.concurrency}" for name, pool in self._pools.items())
        known = "1 task" if len(self.tasks) == 1 else f"{len(self.tasks)} tasks"
        log.info("worker %s serves %s on %s, with %s", self.id, served, self.queue.url, known)
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        assert self._shift is not None
        is_cancelled = kind is not None and not issubclass(kind, Exception)
        try:
            await self._shift.end(0 if is_cancelled else self._grace)
        finally:
            await self._cleanup.aclose()

    async def run(self) -> None:
        """Work until `stop` is called."""
        async with self:
            await self._stop_asked.wait()

    def stop(self, *, now: bool = False) -> None:
        """Make `run` return. Running jobs get the grace period, unless `now`; the rest go back to the store."""
        self._stop_asked.set()
        if now and self._shift is not None:
            self._shift.hurry = True

    async def drain(self, *, skip_delays: bool = False) -> None:
        """Work until none of this worker's jobs can still run. A worker that is not running starts and stops."""
        if self._is_own(CURRENT.get()):
            raise JobDeadlock("a job cannot drain() its own worker, which would wait for that job")
        await asyncio.sleep(0)  # so that a `run()` that was just made a task goes first
        while self._in_use and (self._shift is None or self._shift.is_ending):
            await asyncio.sleep(_DRAIN_POLL_SECONDS)
        async with contextlib.nullcontext() if self._in_use else self:
            assert self._shift is not None
            shift, tasks = self._shift, list(self.tasks)
            session = shift.site.session
            with contextlib.suppress(QueueClosed):  # whoever started the worker has ended it meanwhile
                while not self._stop_asked.is_set() and not shift.is_ending:
                    if skip_delays:
                        await session.write(lambda: placing.skip_delays(tasks), "chores")
                    if shift.is_idle and not await session.read(lambda: reading.left_to_do(tasks, shift.open_queues)):
                        return
                    await asyncio.sleep(_DRAIN_POLL_SECONDS)

    def resize(self, queue: str, slots: int) -> None:
        """Serve `queue` with this many slots from now on, whether or not the worker served it before."""
        name, count = check_name("queue", queue), check_count("slots", slots)
        wanted = self._wanted.get(name)
        if isinstance(wanted, TaskQueue):
            wanted.resize(count)
            return
        self._wanted[name] = count
        if name in self._pools:
            self._pools[name].resize(count)
        elif self._shift is not None:
            self._shift.serve(name, self._open_pool(name))

    def subscribe(self, callback: Callable[[Event], object]) -> Callable[[], None]:
        """Call `callback(event)` at each step of the attempts that run here. Returns a function that stops it."""
        unsubscribe = self._subscribers.add(callback)
        for pool in self._pools.values():
            self._relay_from(pool)
        return unsubscribe

    def _check_queues(self, queues: Mapping[str, int | TaskQueue] | Iterable[str]) -> dict[str, int | TaskQueue]:
        given = queues if isinstance(queues, Mapping) else dict.fromkeys(sorted(queues), DEFAULT_SLOTS)
        if not given:
            raise ValueError("queues is empty, so this worker would run nothing")
        if self._middleware and any(isinstance(pool, TaskQueue) for pool in given.values()):
            raise ValueError("with a TaskQueue of your own in queues, give the middleware to that TaskQueue")
        return {
            check_name("a queue's name", name): slots
            if isinstance(slots, TaskQueue)
            else check_count(f"the slots of queue {name!r}", slots)
            for name, slots in given.items()
        }

    def _open_pool(self, name: str) -> TaskQueue:
        wanted = self._wanted[name]
        pool = wanted if isinstance(wanted, TaskQueue) else TaskQueue(wanted, name=name, middleware=self._middleware)
        pool._backend.lifetime.admit_caller()
        self._pools[name] = pool
        if self._subscribers:
            self._relay_from(pool)
        return pool

    async def _close_own_pools(self) -> None:
        own = [pool for name, pool in self._pools.items() if pool is not self._wanted[name]]
        await asyncio.gather(*(pool.close(0) for pool in own))

    def _relay_from(self, pool: TaskQueue) -> None:
        if pool not in self._unsubscribes:
            self._unsubscribes[pool] = pool.subscribe(self._relay)

    def _relay(self, event: Event) -> None:
        """A pool sees each attempt as a job that ends, so the verdict says what really follows."""
        kind, job, error = event
        if self._is_own(job):
            if job._verdict is None or kind in ("started", "slow"):
                self._subscribers.emit(kind, job, error)
            else:
                self._subscribers.emit(
                    _EVENT_OF_VERDICT.get(job._verdict.status, job._verdict.status), job, error or job._peek_error()
                )

    def _is_own(self, job: object) -> TypeGuard[StoredJob]:
        return isinstance(job, StoredJob) and job._feeder.site.queue is self.queue

    def _follow(self, news: News) -> None:
        for name, slots in news.resizes.items():
            self.resize(name, slots)
        self._follow_routes(news.routes)

    def _follow_routes(self, routes: Mapping[str, str]) -> None:
        for task, name in routes.items():
            if self._follows_routes and task in self.tasks and name not in self._wanted:
                self.resize(name, DEFAULT_SLOTS)

    def _reset(self) -> None:
        while self._unsubscribes:
            self._unsubscribes.popitem()[1]()
        self._pools.clear()
        self._shift = None
        self._stop_asked = asyncio.Event()
        self._in_use = False


async def _shielded(close: Callable[[], Awaitable[object]]) -> None:
    with anyio.CancelScope(shield=True):
        await close()


def _collect(given: Iterable[Callable[..., Any] | ModuleType]) -> dict[str, Callable[..., Any]]:
    tasks: dict[str, Callable[..., Any]] = {}
    for source in [given] if callable(given) or isinstance(given, (ModuleType, str)) else given:
        if isinstance(source, str):
            raise TypeError(f"tasks takes functions and modules, not names; import {source!r} and pass that")
        found: Any = [source]
        if isinstance(source, ModuleType):
            # Reading an attribute of some objects, such as a framework's lazy proxies, has side effects.
            found = [fn for fn in _members(source) if type(fn).__name__ in _TASK_KINDS and own_spec(fn)]
        for fn in found:
            spec = stored_spec(fn)
            check_runnable(fn, kind_of(fn), spec.options)
            if tasks.setdefault(spec.name, fn) is not fn:
                raise ValueError(f"two different tasks are named {spec.name!r}; give one @task(name=...)")
            if spec.timetable is not None:
                codec_of(fn).encode_call((), None, DEFAULT_MAX_PAYLOAD)  # a tick passes no arguments
    if not tasks:
        raise ValueError("the worker was given no task; decorate its functions with @task")
    return tasks


def _members(module: ModuleType) -> Iterator[Any]:
    for name, value in list(vars(module).items()):
        try:
            yield getattr(module, name) if type(value) is LazyImportType else value
        except ImportError as error:  # it may be an optional dependency that no task needs
            log.warning("cannot tell whether %s.%s is a task: %s", module.__name__, name, error)


_TASK_KINDS = ("function", "partial")
