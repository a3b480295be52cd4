"""Turns templates into responses, with links that work under any prefix."""

import hashlib
from http import HTTPStatus
from importlib.resources import files
from typing import Any
from urllib.parse import quote, unquote, urlencode

import jinja2
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from taskmill.dashboard._formats import FILTERS
from taskmill.dashboard._sources import sources_of

REFRESH_HEADER = "x-taskmill-refresh"

_NOTICE_COOKIE = "taskmill_notice"
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}

_ASSET_TYPES = {"dashboard.css": "text/css", "dashboard.js": "text/javascript", "icon.svg": "image/svg+xml"}
_ASSETS = {name: (files("taskmill.dashboard") / "static" / name).read_bytes() for name in _ASSET_TYPES}

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("taskmill.dashboard"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters.update(FILTERS)
_templates.globals["asset_version"] = hashlib.sha256(b"".join(_ASSETS.values())).hexdigest()[:10]


def link(request: Request, path: str, /, **query: object) -> str:
    """The address of one of the dashboard's pages. Whatever `path` is, it cannot name another site."""
    text = urlencode({name: value for name, value in query.items() if value})
    return f"{_prefix(request)}/{path.lstrip('/')}{'?' if text else ''}{text}"


def cookie_path(request: Request) -> str:
    return _prefix(request) or "/"


def own_address(request: Request) -> str:
    """The path and query of this request, without the prefix."""
    path = quote(request.scope["path"]).removeprefix(_prefix(request))
    query = request.scope["query_string"].decode("latin-1")
    return f"{path}?{query}" if query else path


def _prefix(request: Request) -> str:
    return quote(request.scope.get("root_path", "").rstrip("/"))


def render(request: Request, template: str, status_code: int = 200, /, **values: Any) -> Response:
    notice = "" if REFRESH_HEADER in request.headers else unquote(request.cookies.get(_NOTICE_COOKIE, ""))
    html = _templates.get_template(f"{template}.html").render(
        link=lambda path, **query: link(request, path, **query),
        here=own_address(request),
        sources=sources_of(request),
        signed_in=request.scope.get("taskmill.access"),
        notice=notice,
        **values,
    )
    response = Response(html.encode(errors="backslashreplace"), status_code, HEADERS, "text/html")
    if notice:
        response.delete_cookie(_NOTICE_COOKIE, cookie_path(request))
    return response


def redirect(request: Request, path: str, notice: str = "") -> Response:
    response = RedirectResponse(link(request, path), 303, HEADERS)
    if notice:
        response.set_cookie(_NOTICE_COOKIE, quote(notice[:300]), 60, path=cookie_path(request), httponly=True)
    return response


def error_page(request: Request, status: int, message: str, title: str = "") -> Response:
    title = title or HTTPStatus(status).phrase.capitalize()
    if message.lower() == title.lower():
        message = "There is no page at this address." if status == HTTPStatus.NOT_FOUND else ""
    return render(request, "error", status, title=title, message=message, status=status)


async def asset(request: Request) -> Response:
    if (name := request.path_params["name"]) not in _ASSETS:
        raise HTTPException(404)
    headers = {**HEADERS, "Cache-Control": "max-age=31536000, immutable"}
    return Response(_ASSETS[name], headers=headers, media_type=_ASSET_TYPES[name])
