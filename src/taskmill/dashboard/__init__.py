"""A web page for a store and for in-memory queues: an ASGI app to mount, or a server of its own."""

try:
    import jinja2  # noqa: F401
    import starlette  # noqa: F401
    import uvicorn  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"the dashboard needs {error.name}: pip install 'taskmill[dashboard]'", name=error.name
    ) from None

from taskmill.dashboard._app import create_app
from taskmill.dashboard._server import serve

__all__ = ["create_app", "serve"]
