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
    queues = [sources.store, *(pool.queue for pool in sources.pools.values())]
    texts = [await render_metrics(queue) for queue in queues if queue is not None]
    return Response(_merged(texts), headers=HEADERS, media_type=CONTENT_TYPE)


def _merged(texts: Iterable[bytes]) -> bytes:
    """Prometheus wants each metric's lines together, and each series once.

    The gauges of queues that share a name add up. The rest is the process's own count, which every text repeats.
    """
    families: dict[bytes, dict[bytes, bytes]] = {}
    family: dict[bytes, bytes] = {}
    adds_up = False
    for text in texts:
        for line in filter(None, text.split(b"\n")):
            series, _, value = line.rpartition(b" ")
            if line.startswith(b"# HELP "):
                family = families.setdefault(line.split()[2], {})
            elif line.startswith(b"# TYPE "):
                adds_up = value == b"gauge" and not series.endswith(b"_created")
            elif adds_up and series in family:
                value = str(float(family[series]) + float(value)).encode()
            family[series] = value
    return b"".join(b"%s %s\n" % line for family in families.values() for line in family.items())
