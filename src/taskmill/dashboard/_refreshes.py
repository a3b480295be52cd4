"""Lets the open tabs of one page share a reading of the store."""

from collections.abc import Awaitable, Callable
from time import monotonic

from starlette.requests import Request
from starlette.responses import Response

from taskmill.dashboard._rendering import REFRESH_HEADER, link, own_address

Endpoint = Callable[[Request], Awaitable[Response]]

SHARED_SECONDS = 2.0
"""Less than the time between a tab's refreshes, so that no tab goes back in time."""


class SharedRefreshes:
    """Only background refreshes are shared. A page that someone opens is always read anew."""

    def __init__(self) -> None:
        self._recent: dict[str, tuple[float, Response]] = {}

    def shared(self, page: Endpoint) -> Endpoint:
        async def endpoint(request: Request) -> Response:
            if REFRESH_HEADER not in request.headers:
                return await page(request)
            now, address = monotonic(), link(request, own_address(request))
            self._recent = {key: entry for key, entry in self._recent.items() if now - entry[0] < SHARED_SECONDS}
            if (entry := self._recent.get(address)) is None:
                response = await page(request)
                entry = self._recent[address] = now, response
            # A copy, since the host's middleware may add one person's cookies to a response's headers.
            return Response(entry[1].body, entry[1].status_code, entry[1].headers)

        return endpoint
