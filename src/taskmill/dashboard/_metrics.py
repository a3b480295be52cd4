"""`/metrics`, for Prometheus."""

from collections.abc import Iterable

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

from taskmill.dashboard._rendering import HEADERS
from taskmill.dashboard._sources import sources_of


async def metrics(request: Request) -> Response:
    try:
        from taskmill.telemetry.metrics import CONTENT_TYPE, render_metrics
    except ModuleNotFoundError as error:
        return PlainTextResponse(f"{error}\n", 501, HEADERS)
    sources = sources_of(request)
    texts = [await render_metrics(source) for source in (sources.store, *sources.in_memory) if source is not None]
    return Response(_merged(texts), headers=HEADERS, media_type=CONTENT_TYPE)


def _merged(texts: Iterable[bytes]) -> bytes:
    """Prometheus wants each metric's lines together, and each series once."""
    families: dict[bytes, dict[bytes, bytes]] = {}
    family: dict[bytes, bytes] = {}
    for text in texts:
        for line in filter(None, text.split(b"\n")):
            if line.startswith(b"# HELP "):
                family = families.setdefault(line.split()[2], {})
            family.setdefault(line.rpartition(b" ")[0], line)
    return b"".join(line + b"\n" for family in families.values() for line in family.values())
