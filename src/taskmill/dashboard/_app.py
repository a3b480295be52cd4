"""Puts the routes, the guard and the error pages together."""

import contextlib
from collections.abc import AsyncIterator

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route, Router

from taskmill import JobConflict, JobNotFound, QueueClosed, StoreError
from taskmill.dashboard import _actions, _pages
from taskmill.dashboard._access import Access, Authorize
from taskmill.dashboard._metrics import metrics
from taskmill.dashboard._refreshes import SharedRefreshes
from taskmill.dashboard._rendering import asset, error_page
from taskmill.dashboard._sources import Source, Sources

_LIVE_PAGES = {
    "/": _pages.overview,
    "/queues": _pages.queues,
    "/workers": _pages.workers,
    "/jobs": _pages.jobs,
    "/jobs/{id}": _pages.job,
    "/failures": _pages.failures,
    "/schedules": _pages.schedules,
    "/memory": _pages.memory,
}
_CHANGES = {
    "/jobs/{id}/{verb}": _actions.change_job,
    "/bulk/{verb}": _actions.change_in_bulk,
    "/queues/{verb}": _actions.change_queue,
    "/schedules/{verb}": _actions.change_schedule,
    "/memory/{verb}": _actions.change_pool,
}
_EXPECTED_ERRORS: dict[type[Exception], tuple[int, str]] = {
    JobNotFound: (404, "No such job"),
    JobConflict: (409, "Nothing was changed"),
    StoreError: (503, "The store is not available"),
    QueueClosed: (503, "The store is not available"),
}


def create_app(*sources: Source, token: str | None = None, authorize: Authorize | None = None) -> Starlette:
    """The dashboard as an ASGI app, to run alone or to mount under any prefix.

    `sources` are a `DurableQueue` or a store URL, and any `TaskQueue`s and `Router`s; with none, the store is
    `$TASKMILL_STORE`. A request is let in if it has `token`, or if `authorize(request)` returns `True`. At least
    one of the two must be given.
    """
    access, shown, refreshes = Access(token, authorize), Sources(sources), SharedRefreshes()
    private = Router(
        [
            *(Route(path, refreshes.shared(page)) for path, page in _LIVE_PAGES.items()),
            *(Route(path, change, methods=["POST"]) for path, change in _CHANGES.items()),
            Route("/bulk/{verb}", _actions.confirm_bulk),
            Route("/metrics", metrics),
            Route("/sign-out", access.sign_out, methods=["POST"]),
        ]
    )

    @contextlib.asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        try:
            yield
        finally:
            await shown.disconnect()

    app = Starlette(
        routes=[
            Route("/static/{name}", asset),
            Route("/sign-in", access.sign_in, methods=["GET", "POST"]),
            Mount("", access.guard(private)),
        ],
        exception_handlers=dict.fromkeys([HTTPException, *_EXPECTED_ERRORS], _explain),
        lifespan=lifespan,
    )
    app.state.sources = shown
    return app


async def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        response = error_page(request, error.status_code, str(error.detail))
        response.headers.update(error.headers or {})
        return response
    status, title = next(answer for kind, answer in _EXPECTED_ERRORS.items() if isinstance(error, kind))
    return error_page(request, status, str(error), title)
