"""Who may see the dashboard, and which requests may change things."""

import hmac
import inspect
import time
from collections.abc import Awaitable, Callable
from urllib.parse import urlencode

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from taskmill.dashboard._inputs import read_form
from taskmill.dashboard._rendering import cookie_path, own_address, redirect, render

Verdict = bool | Response | None
Authorize = Callable[[Request], Verdict | Awaitable[Verdict]]

SESSION_SECONDS = 7 * 86400


class Access:
    """Lets in whoever has the token, or whom `authorize` approves."""

    def __init__(self, token: str | None, authorize: Authorize | None) -> None:
        if token is None and authorize is None:
            raise ValueError(
                "the dashboard shows and changes jobs, so it needs token= (a secret, such as "
                "secrets.token_urlsafe()) or authorize= (a function of the request that returns True to allow it)"
            )
        if authorize is not None and not callable(authorize):
            raise TypeError(f"authorize must be a function of the request, got {type(authorize).__name__}")
        self._token = None if token is None else check_token(token).encode()
        self._authorize = authorize

    def guard(self, app: ASGIApp) -> ASGIApp:
        async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
            refusal = await self._refusal(Request(scope, receive)) if scope["type"] == "http" else None
            await (refusal or app)(scope, receive, send)

        return guarded

    async def sign_in(self, request: Request) -> Response:
        if request.method != "POST":
            return redirect(request, "/")
        _refuse_other_sites(request)
        form = await read_form(request)
        return self._start_session(request, form.get("token", ""), form.get("back", "/"))

    async def sign_out(self, request: Request) -> Response:
        response = redirect(request, "/")
        response.delete_cookie(self._cookie_name(), cookie_path(request))
        return response

    async def _refusal(self, request: Request) -> Response | None:
        if self._token is not None and request.method == "GET" and "token" in request.query_params:
            offered = request.query_params["token"]
            # In place, because the server writes its access log from this scope.
            rest = [pair for pair in request.query_params.multi_items() if pair[0] != "token"]
            request.scope["query_string"] = urlencode(rest).encode()
            return self._start_session(request, offered, own_address(request))
        if self._has_session(request):
            access = "cookie"
        elif self._is_token(_bearer(request)):
            access = "bearer"
        elif (verdict := await self._ask_host(request)) is True:
            access = "host"
        else:
            return verdict or self._ask_for_token(request, own_address(request) if request.method == "GET" else "/")
        request.scope["taskmill.access"] = access
        if request.method not in ("GET", "HEAD"):
            _refuse_other_sites(request)
        return None

    async def _ask_host(self, request: Request) -> Verdict:
        answer = None if self._authorize is None else self._authorize(request)
        verdict = await answer if inspect.isawaitable(answer) else answer
        # Any other true value may be a mistake that lets everyone in, such as an anonymous user.
        if verdict and not isinstance(verdict, bool | Response):
            raise TypeError(f"authorize must return True, False or a Response, got {type(verdict).__name__}")
        return verdict

    def _ask_for_token(self, request: Request, back: str, *, was_wrong: bool = False) -> Response:
        if self._token is None:
            raise HTTPException(403, "The application has not allowed you to see this dashboard. Sign in to it first.")
        response = render(request, "sign_in", 401, back=back, was_wrong=was_wrong)
        response.headers["WWW-Authenticate"] = "Bearer"
        return response

    def _start_session(self, request: Request, offered: str, back: str) -> Response:
        if not self._is_token(offered):
            return self._ask_for_token(request, back, was_wrong=True)
        response = redirect(request, back)
        expiry = str(int(time.time()) + SESSION_SECONDS)
        response.set_cookie(
            self._cookie_name(),
            f"{expiry}.{self._signature(expiry)}",
            SESSION_SECONDS,
            path=cookie_path(request),
            secure=request.scope["scheme"] == "https",
            httponly=True,
        )
        return response

    def _has_session(self, request: Request) -> bool:
        if self._token is None:
            return False
        expiry, _, signature = request.cookies.get(self._cookie_name(), "").partition(".")
        return hmac.compare_digest(signature.encode(), self._signature(expiry).encode()) and int(expiry) > time.time()

    def _is_token(self, offered: str) -> bool:
        return self._token is not None and hmac.compare_digest(offered.strip().encode(), self._token)

    def _signature(self, text: str) -> str:
        return hmac.new(self._token or b"", text.encode(), "sha256").hexdigest()

    def _cookie_name(self) -> str:
        """Browsers share cookies between ports, so dashboards with different tokens need different names."""
        return f"taskmill_{self._signature('name')[:4]}"


def check_token(token: object) -> str:
    if not isinstance(token, str):
        raise TypeError(f"token must be a string, got {type(token).__name__}")
    clean = token.strip()
    if not (clean and clean.isascii() and clean.isprintable()):
        raise ValueError("token must be one or more printable ASCII characters; secrets.token_urlsafe() makes one")
    return clean


def _bearer(request: Request) -> str:
    scheme, _, credentials = request.headers.get("authorization", "").partition(" ")
    return credentials if scheme.lower() == "bearer" else ""


def _refuse_other_sites(request: Request) -> None:
    """Browsers say where a request comes from, and never add a bearer token of their own accord."""
    if (site := request.headers.get("sec-fetch-site")) is not None:
        is_ours = site == "same-origin"
    elif (origin := request.headers.get("origin")) is not None:
        is_ours = origin.partition("://")[2].lower() == request.headers.get("host", "?").lower()
    else:
        is_ours = bool(_bearer(request))
    if not is_ours:
        raise HTTPException(
            403,
            "Changes must come from the dashboard's own pages, or from a script that sends Authorization: Bearer. "
            "A proxy in front of the dashboard must pass the Host header on.",
        )
