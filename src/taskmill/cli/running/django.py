"""`--django`: a job gets the care of database connections that a request gets."""

import contextlib
import inspect
import os
from collections.abc import Awaitable, Callable, Iterator, Mapping
from importlib import import_module
from typing import Any

from taskmill import JobContext
from taskmill.cli.errors import MISUSED, Problem
from taskmill.cli.running.loading import load_module


class Django:
    def __init__(self) -> None:
        try:
            django = import_module("django")
        except ModuleNotFoundError:
            raise Problem("--django needs Django: pip install django") from None
        settings = os.environ.get("DJANGO_SETTINGS_MODULE")
        if not settings:
            raise Problem("--django needs DJANGO_SETTINGS_MODULE to be set, for example to mysite.settings", MISUSED)
        load_module(settings)
        django.setup()
        self._db = import_module("django.db")
        self._tidy_for_coroutines = import_module("asgiref.sync").sync_to_async(self._tidy)
        self.tasks: Mapping[str, Callable[..., Any]] = {}

    @contextlib.contextmanager
    def around_thread(self) -> Iterator[None]:
        self._tidy()
        try:
            yield
        finally:
            self._tidy()

    async def middleware(self, job: JobContext, call_next: Callable[[], Awaitable[Any]]) -> Any:
        """The ORM's async calls share one thread, with a connection of its own."""
        if inspect.iscoroutinefunction(self.tasks[job.task]):
            await self._tidy_for_coroutines()
        return await call_next()

    def _tidy(self) -> None:
        self._db.reset_queries()  # with DEBUG on, every query is remembered
        self._db.close_old_connections()
