"""`DurableQueue`: the submit calls on a store."""

import os
from collections.abc import Awaitable, Callable
from typing import Any, Self, Unpack, overload

from taskmill._core.durations import Duration, to_seconds
from taskmill._core.future import TaskFuture
from taskmill._core.options import JobOptions, check_callable, check_count, check_defaults
from taskmill._core.submitter import Submitter
from taskmill._durable.codec import DEFAULT_MAX_PAYLOAD, TaskCodec, codec_of
from taskmill._durable.controls import Controls
from taskmill._durable.handle import StoredFuture, not_found
from taskmill._durable.ids import clean_id
from taskmill._durable.producer import Headers, Producer
from taskmill._durable.recipes import check_storable
from taskmill._stores import schema
from taskmill._stores.errors import JobConflict
from taskmill._stores.procedures import control, reading
from taskmill._stores.url import locate

StoreUrl = str | os.PathLike[str] | None
LARGEST_PAYLOAD = 100 << 20


class DurableQueue(Controls, Submitter):
    """Submits jobs to a SQLite file or a PostgreSQL database, and inspects and controls them.

    Without a URL the store is `$TASKMILL_STORE`. Job options given here are the defaults. `store_timeout` is how
    long a write waits for a store that is locked or restarting. `headers` is called at each submit, and the job
    reads what it returned as `current_job().headers`.
    """

    _backend: Producer

    def __init__(
        self,
        url: StoreUrl = None,
        *,
        max_payload: int = DEFAULT_MAX_PAYLOAD,
        store_timeout: Duration = 15,
        headers: Headers | None = None,
        **options: Unpack[JobOptions],
    ) -> None:
        defaults = check_defaults(options)
        check_storable(defaults)
        self._overrides = None
        self._backend = Producer(
            locate(url),
            defaults,
            check_count("max_payload", max_payload, 1, LARGEST_PAYLOAD),
            to_seconds("store_timeout", store_timeout, endless=True),
            None if headers is None else check_callable("headers", headers),
        )

    @property
    def url(self) -> str:
        """The store's URL, without its password."""
        return str(self._backend.location)

    async def open(self, *, migrate: bool = True) -> None:
        """Connect now, creating or upgrading the schema. Otherwise the first call does.

        With `migrate=False`, a missing or older schema raises `StoreError` instead. A closed queue opens again.
        """
        self._backend.reopen()
        await self._backend.session().open(migrate=migrate)

    def schema_sql(self, from_version: int = 0) -> str:
        """The SQL that `open` runs on a store of that schema version, where 0 is an empty database."""
        steps = schema.steps_from(self._backend.location.dialect, check_count("from_version", from_version, 0))
        return "".join(f"{step};\n" for step in steps)

    async def close(self) -> None:
        """Finish the submissions under way and disconnect. Stored jobs go on."""
        await self._backend.close(None)

    async def __aenter__(self) -> Self:
        try:
            await self.open()
        except BaseException:
            await self._backend.close_session()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    @overload
    async def get[T](self, id: str, task: Callable[..., Awaitable[T]]) -> TaskFuture[T]: ...
    @overload
    async def get[T](self, id: str, task: Callable[..., T]) -> TaskFuture[T]: ...
    @overload
    async def get(self, id: str, task: str | None = None) -> TaskFuture[Any]: ...
    async def get(self, id: str, task: Any = None) -> TaskFuture[Any]:
        """A handle to any stored job. With `task` its result has that task's type, and otherwise is plain JSON."""
        id, session = clean_id(id), self._backend.session()
        codec = None if task is None else TaskCodec(task.strip()) if isinstance(task, str) else codec_of(task)
        row = (await session.read(lambda: reading.jobs([id]))).get(id)
        if row is None:
            raise not_found(id)
        if codec is not None and codec.name != row.task:
            raise TypeError(f"job {id} is one of {row.task}, not of {codec.name}")
        return StoredFuture.of(session, row, codec)

    @overload
    async def retry[T](self, id: str, task: Callable[..., Awaitable[T]]) -> TaskFuture[T]: ...
    @overload
    async def retry[T](self, id: str, task: Callable[..., T]) -> TaskFuture[T]: ...
    @overload
    async def retry(self, id: str, task: str | None = None) -> TaskFuture[Any]: ...
    async def retry(self, id: str, task: Any = None) -> TaskFuture[Any]:
        """Run a failed, timed-out or cancelled job again with all its retries, and return a new handle.

        Dependants that failed because of it wait for it again. Raises `JobConflict` if it cannot be retried.
        """
        id = clean_id(id)
        refusal = (await self._backend.session().write(lambda: control.retry([id]), "chores")).get(id)
        if refusal is not None:
            raise JobConflict(f"job {id} cannot be retried: {refusal}")
        return await self.get(id, task)

    async def abort(self, id: str) -> bool:
        """Abort a job without waiting for it to stop. Returns `False` if it had finished already."""
        id = clean_id(id)
        if await self._backend.session().write(lambda: control.abort([id]), "chores", "done"):
            return True
        await self.get(id)  # raises if there is no such job
        return False

    def __repr__(self) -> str:
        return f"<DurableQueue {self.url}>"
