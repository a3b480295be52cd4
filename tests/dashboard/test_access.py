import logging

import httpx
import pytest
from starlette.exceptions import HTTPException
from starlette.responses import RedirectResponse

from taskmill import TaskQueue
from taskmill.dashboard import _access, create_app
from tests.dashboard.helpers import BEARER, PAGES, PREFIX, TOKEN, client_of, mounted, served, text_of

OWN_PAGE = {"Sec-Fetch-Site": "same-origin"}


@pytest.fixture
def pool():
    return TaskQueue(name="private-name")


@pytest.fixture
async def visitor(pool):
    async with client_of(mounted(create_app(pool, token=TOKEN)), PREFIX, headers={}) as client:
        yield client


async def sign_in(client, **fields):
    return await client.post("/sign-in", data={"token": TOKEN, **fields}, headers=OWN_PAGE)


@pytest.mark.parametrize(
    ("settings", "error", "words"),
    [
        ({}, ValueError, "needs token="),
        ({"token": ""}, ValueError, "printable ASCII"),
        ({"token": "  ", "authorize": bool}, ValueError, "printable ASCII"),
        ({"token": b"secret"}, TypeError, "must be a string"),
        ({"authorize": True}, TypeError, "function of the request"),
    ],
)
def test_it_cannot_be_built_without_a_check(pool, settings, error, words):
    with pytest.raises(error, match=words):
        create_app(pool, **settings)


@pytest.mark.parametrize("header", ["", "Bearer", "Bearer wrong", f"Basic {TOKEN}", "Bearer é".encode()])
async def test_nothing_is_shown_or_changed_without_the_token(visitor, pool, header):
    visitor.headers = {"Authorization": header, **OWN_PAGE}
    for path in [*PAGES, "/memory", "/metrics", "/jobs/1", "/bulk/abort", "/unknown"]:
        response = await visitor.get(path)
        assert (response.status_code, response.headers["www-authenticate"]) == (401, "Bearer")
        assert pool.name not in response.text
    assert (await visitor.post("/memory/pause", data={"name": pool.name})).status_code == 401
    assert not pool.stats().paused


async def test_signing_in_sets_a_private_cookie_and_signing_out_removes_it(visitor):
    response = await sign_in(visitor, token=f" {TOKEN}\n", back="/memory")
    assert response.headers["location"] == f"{PREFIX}/memory"
    cookie = response.headers["set-cookie"]
    assert {"HttpOnly", "SameSite=lax", f"Path={PREFIX}"} <= set(cookie.split("; "))
    assert "sesame" not in cookie
    assert (await visitor.get("/")).status_code == 200
    await visitor.post("/sign-out", headers=OWN_PAGE)
    assert (await visitor.get("/")).status_code == 401


async def test_over_https_the_cookie_is_secure(pool):
    async with client_of(create_app(pool, token=TOKEN), headers={}, scheme="https") as client:
        assert "Secure" in (await sign_in(client)).headers["set-cookie"]


async def test_a_wrong_token_is_called_wrong(visitor):
    response = await sign_in(visitor, token="wröng")
    assert "That is not the token" in text_of(response)
    assert not visitor.cookies


async def test_a_session_that_expired_or_was_edited_is_refused(visitor, monkeypatch):
    await sign_in(visitor)
    [(name, value)] = visitor.cookies.items()
    visitor.cookies.clear()
    for cookie, status in [(value, 200), (f"9{value}", 401), ("nonsense", 401)]:
        assert (await visitor.get("/", headers={"Cookie": f"{name}={cookie}"})).status_code == status
    monkeypatch.setattr(_access, "SESSION_SECONDS", -1)
    expired = (await sign_in(visitor)).headers["set-cookie"].partition(";")[0]
    assert (await visitor.get("/", headers={"Cookie": expired})).status_code == 401


async def test_a_token_in_the_query_signs_in_and_stays_out_of_the_access_log(pool, caplog):
    caplog.set_level(logging.INFO, "uvicorn.access")
    async with served(mounted(create_app(pool, token=TOKEN))) as url, httpx.AsyncClient(trust_env=False) as client:
        response = await client.get(f"{url}{PREFIX}/memory", params={"token": TOKEN, "a": 1}, follow_redirects=True)
    assert (response.status_code, response.url) == (200, f"{url}{PREFIX}/memory?a=1")
    lines = [record.getMessage() for record in caplog.records if record.name == "uvicorn.access"]
    assert len(lines) == 2
    assert "sesame" not in "".join(lines)


@pytest.mark.parametrize(
    ("headers", "is_allowed"),
    [
        (OWN_PAGE, True),
        ({"Origin": "http://dashboard.test"}, True),
        (BEARER, True),
        ({"Sec-Fetch-Site": "cross-site"}, False),
        ({"Sec-Fetch-Site": "same-site"}, False),
        ({"Origin": "http://dashboard.test:8000"}, False),
        ({"Origin": "null"}, False),
        ({}, False),
    ],
)
async def test_a_cookie_allows_changes_only_from_the_dashboards_own_pages(visitor, pool, headers, is_allowed):
    await sign_in(visitor)
    response = await visitor.post("/memory/pause", data={"name": pool.name}, headers=headers)
    assert (response.status_code, pool.stats().paused) == ((303, True) if is_allowed else (403, False))


async def test_a_get_changes_nothing(visitor, pool):
    assert (await visitor.get("/memory/pause", params={"name": pool.name}, headers=BEARER)).status_code == 405
    assert not pool.stats().paused


@pytest.mark.parametrize(
    "back", ["//other.test/", "https://other.test/", "/\\other.test", "\t//other.test", "\r\nA: b"]
)
async def test_a_form_never_leads_to_another_site(pool, back):
    async with client_of(create_app(pool, token=TOKEN)) as client:
        location = (await sign_in(client, back=back)).headers["location"]
    assert location.startswith("/")
    assert location[1] not in "/\\"
    assert location.isprintable()


async def is_staff(request):
    return request.headers.get("x-user") == "staff"


@pytest.mark.parametrize("authorize", [is_staff, lambda request: is_staff(request), lambda r: "x-user" in r.headers])
async def test_the_hosts_check_decides_and_changes_are_still_guarded(pool, authorize):
    async with client_of(create_app(pool, authorize=authorize), headers={"Authorization": "Bearer"}) as client:
        assert (await client.get("/")).status_code == 403
        assert (await sign_in(client, token="")).status_code == 403
        client.headers["x-user"] = "staff"
        assert (await client.get("/")).status_code == 200
        assert (await client.post("/memory/pause", data={"name": pool.name})).status_code == 403


async def test_the_hosts_check_may_answer_for_itself(pool):
    def challenge(request):
        raise HTTPException(401, headers={"WWW-Authenticate": "Basic"})

    async with client_of(create_app(pool, authorize=challenge)) as client:
        assert (await client.get("/")).headers["www-authenticate"] == "Basic"
    async with client_of(create_app(pool, authorize=lambda request: RedirectResponse("/login"))) as client:
        assert (await client.get("/")).headers["location"] == "/login"


async def test_a_check_that_returns_an_object_lets_nobody_in(pool):
    async with client_of(create_app(pool, authorize=lambda request: "anonymous")) as client:
        with pytest.raises(TypeError, match="must return True, False or a Response, got str"):
            await client.get("/")


async def test_with_both_checks_either_is_enough(pool):
    async with client_of(create_app(pool, token=TOKEN, authorize=is_staff), headers={}) as client:
        answers = [await client.get("/", headers=headers) for headers in (BEARER, {"x-user": "staff"}, {})]
    assert [answer.status_code for answer in answers] == [200, 200, 401]


async def test_every_kind_of_answer_has_a_strict_policy(visitor):
    for path, headers in [("/", {}), ("/", BEARER), ("/unknown", BEARER), ("/static/icon.svg", {})]:
        policy = (await visitor.get(path, headers=headers)).headers["content-security-policy"]
        assert {"default-src 'none'", "frame-ancestors 'none'"} <= set(policy.split("; "))
        assert "unsafe" not in policy
