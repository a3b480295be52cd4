"""Runs the dashboard on a port of its own."""

import asyncio
import contextlib
import ipaddress
import secrets
import socket
import sys
from collections.abc import Iterator
from urllib.parse import quote

import anyio
import uvicorn

from taskmill.dashboard._access import check_token
from taskmill.dashboard._app import create_app
from taskmill.dashboard._sources import Source

_SHUTDOWN_SECONDS = 2


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Signals belong to the program that `serve` is part of."""
        yield


async def serve(*sources: Source, host: str = "127.0.0.1", port: int = 8765, token: str | None = None) -> None:
    """Print a link that signs in, and serve the dashboard until cancelled. Port 0 picks a free one."""
    secret = secrets.token_urlsafe(24) if token is None else check_token(token)
    app = create_app(*sources, token=secret)
    server = _Server(
        uvicorn.Config(app, log_config=None, ws="none", lifespan="off", timeout_graceful_shutdown=_SHUTDOWN_SECONDS)
    )

    async def run(listener: socket.socket) -> None:
        # uvicorn's own lifespan task would log a traceback when the loop ends under it.
        async with app.router.lifespan_context(app):
            await server.serve([listener])

    with _listen(host, port) as listener:
        # A token that was given may be a lasting one, and this output may go to a log.
        _announce(listener, secret if token is None else None)
        serving = asyncio.create_task(run(listener))
        try:
            await asyncio.shield(serving)
        finally:
            server.should_exit = True
            with anyio.CancelScope(shield=True):
                await serving


def _listen(host: str, port: int) -> socket.socket:
    if not isinstance(port, int) or not 0 <= port <= 65535:
        raise ValueError(f"port must be a number from 0 to 65535, got {port!r}")
    if not (name := host.strip().strip("[]")):
        raise ValueError("host is empty; use 127.0.0.1 for this machine alone, or 0.0.0.0 for every network")
    try:
        listener = socket.create_server((name, port), family=socket.AF_INET6 if ":" in name else socket.AF_INET)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise OSError(error.errno, f"{cause} ({name}:{port}); choose another host or port") from None
    # asyncio sets this only on sockets of its own making. Without it, each page waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _announce(listener: socket.socket, token: str | None) -> None:
    host, port = listener.getsockname()[:2]
    address = ipaddress.ip_address(host)
    shown = "localhost" if address.is_unspecified else f"[{host}]" if address.version == 6 else host
    # A browser keeps what follows the # to itself, so no server or proxy logs it.
    ending = " (sign in with your token)" if token is None else f"#token={quote(token, safe='')}"
    print(f"taskmill dashboard: http://{shown}:{port}/{ending}", flush=True)
    if not address.is_loopback:
        print("Other machines can reach it, and HTTP is not encrypted: put it behind HTTPS.", file=sys.stderr)
