"""The dashboard in headless Chromium, mounted in FastAPI under a prefix."""

import logging
import shutil
from urllib.parse import quote

import pytest
from playwright.async_api import async_playwright, expect
from starlette.responses import HTMLResponse

from taskmill import TaskQueue, Worker
from taskmill.dashboard import _refreshes, create_app
from tests.dashboard.helpers import MARKUP, PAGES, PREFIX, TOKEN, drain, echo, fail, linger, mounted, served

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
on_one_store = pytest.mark.parametrize("store_url", ["sqlite"], indirect=True)

expect.set_options(timeout=30_000)


@pytest.fixture
async def url(queue, monkeypatch):
    monkeypatch.setattr(_refreshes, "SHARED_SECONDS", 0)
    async with served(mounted(create_app(queue, TaskQueue(name="crawler"), token=TOKEN))) as address:
        yield address + PREFIX


@pytest.fixture
async def page(url, caplog):
    """Signed in by link. Fails on a script's error, a breach of the policy or a request to another machine."""
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("chromium is not on PATH")
    caplog.set_level(logging.INFO, "uvicorn.access")
    problems = []
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=chromium, args=FLAGS)
        page = await browser.new_page()
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda message: "Security Policy" in message.text and problems.append(message.text))
        page.on("request", lambda request: request.url.startswith("http://127.0.0.1:") or problems.append(request.url))
        await page.goto(f"{url}/#token={quote(TOKEN, safe='')}")
        await expect(page.get_by_role("heading", name="Overview")).to_be_visible()
        yield page
        await browser.close()
    assert not problems


async def refresh_now(page):
    """As when the tab comes to the front. Returns how many requests that started."""
    return await page.evaluate("""() => {
        const original = fetch;
        let requests = 0;
        window.fetch = (...call) => (requests++, original(...call));
        document.dispatchEvent(new Event("visibilitychange"));
        window.fetch = original;
        return requests;
    }""")


async def test_someone_on_call_signs_in_finds_a_failure_and_fixes_it(page, url, queue, store_url, caplog):
    assert page.url == f"{url}/"
    logged = "".join(record.getMessage() for record in caplog.get_records("setup") if record.name == "uvicorn.access")
    assert "/sign-in" in logged
    assert "sesame" not in logged
    job = await queue.submit(fail, MARKUP)
    await drain(store_url)
    await page.get_by_role("link", name="1 job failed or timed out").click()  # arrives by the timer alone
    await page.get_by_role("link", name="ValueError", exact=True).click()
    await expect(page.locator(".message")).to_have_text(MARKUP)
    assert await page.locator("#planted").count() == 0
    await page.get_by_role("button", name="Retry").click()
    await expect(page.get_by_role("status")).to_contain_text("is back in line")
    await page.get_by_role("link", name="Queues", exact=True).click()
    await page.get_by_role("button", name="Pause default").click()
    await expect(page.get_by_role("button", name="Resume default")).to_be_visible()
    await page.get_by_role("link", name="Clear default").click()
    await page.get_by_role("button", name="Abort 1 job").click()
    await expect(page.get_by_role("status")).to_have_text("Aborted 1 job.")
    assert (await queue.details(job.id)).info.status == "cancelled"
    await page.get_by_role("button", name="Sign out").click()
    await expect(page.get_by_label("Token")).to_be_focused()


@on_one_store
async def test_a_refresh_keeps_typed_text_focus_selection_and_open_sections(page, url, queue, store_url):
    async def arrives():
        job = await queue.submit(echo)
        await refresh_now(page)
        await expect(page.locator("tbody tr").first).to_contain_text(job.id)
        return job

    first = await queue.submit(fail, "no")
    await page.goto(f"{url}/jobs")
    key = page.get_by_label("Key", exact=True)
    await page.get_by_label("Status").select_option("failed")
    await key.press_sequentially("half typ")
    await arrives()
    await expect(key).to_be_focused()
    await expect(key).to_have_value("half typ")
    await expect(page.get_by_label("Status")).to_have_value("failed")

    button = page.get_by_role("button", name=f"Abort job {first.id}")
    await button.focus()
    await arrives()
    await expect(button).to_be_focused()

    await page.get_by_text("3 jobs, newest first").select_text()
    await queue.submit(echo)
    await refresh_now(page)
    await expect(page.locator("#live")).to_have_text("Paused")
    assert await page.evaluate("getSelection().toString()") == "3 jobs, newest first"
    await page.evaluate("getSelection().removeAllRanges()")
    await arrives()

    await drain(store_url)
    await page.goto(f"{url}/jobs/{first.id}")
    await page.locator("summary", has_text="Attempt 1").click()
    await queue.retry(first.id)
    await refresh_now(page)
    await expect(page.get_by_role("heading", level=1)).to_contain_text("Waiting")
    await expect(page.locator("details[open]")).to_contain_text("Attempt 1")


@on_one_store
async def test_rows_hold_still_under_the_pointer_and_refreshing_stops_when_hidden_or_paused(page, url, queue):
    job = await queue.submit(echo)
    await page.goto(f"{url}/jobs")
    await page.get_by_role("button", name="Abort").hover()
    await queue.submit(echo)
    await refresh_now(page)
    await expect(page.get_by_text("2 jobs, newest first")).to_be_visible()
    await expect(page.locator("tbody tr")).to_contain_text([job.id])
    assert await page.locator("tbody tr").count() == 1

    await page.evaluate("Object.defineProperty(document, 'hidden', {value: true, configurable: true})")
    assert await refresh_now(page) == 0
    await page.locator("#live").click()
    await page.evaluate("delete document.hidden")
    assert await refresh_now(page) == 0
    await page.locator("#live").click()
    await expect(page.locator("tbody tr")).to_have_count(2)

    await queue.close()
    await refresh_now(page)
    await expect(page.get_by_role("alert")).to_contain_text("The store is not available. This is the page as of")
    await expect(page.locator("tbody tr")).to_have_count(2)


@on_one_store
async def test_it_fits_a_phone_follows_the_theme_and_works_by_keyboard(page, url, queue, store_url):
    job = await queue.options(key="k" * 200).submit(fail, "x" * 500)
    await drain(store_url)
    await queue.options(queue="q" * 100).submit("t" * 150)
    await queue.add_schedule("nightly", echo, cron="0 3 * * *")
    await queue.submit(linger)
    await page.set_viewport_size({"width": 360, "height": 700})
    async with Worker(store_url, tasks=[linger], grace=0):
        for path in [*PAGES, "/memory", f"/jobs/{job.id}", "/bulk/retry"]:
            await page.goto(url + path)
            too_wide = "[...document.querySelectorAll('html, .card, .tile')].filter(e => e.scrollWidth > e.clientWidth)"
            assert await page.evaluate(f"{too_wide}.map(e => e.outerHTML.slice(0, 200))") == [], path

    for scheme, is_dark in [("light", False), ("dark", True)]:
        await page.emulate_media(color_scheme=scheme)
        red = await page.evaluate(r"Number(getComputedStyle(document.body).backgroundColor.match(/\d+/))")
        assert (red < 128) is is_dark

    await page.keyboard.press("Tab")
    await expect(page.get_by_role("link", name="Skip to the content")).to_be_focused()
    await page.keyboard.type(f"/{job.id}\n")
    await expect(page).to_have_url(f"{url}/jobs/{job.id}")


@on_one_store
async def test_a_form_on_another_port_cannot_use_the_cookie(page, url, queue):
    job = await queue.submit(echo)
    form = HTMLResponse(f'<form method="post" action="{url}/jobs/{job.id}/abort"><button>Go</button></form>')

    async def other_site(scope, receive, send):
        if scope["type"] == "http":
            await form(scope, receive, send)

    async with served(other_site) as address:
        await page.goto(address)
        await page.get_by_role("button").click()
        await expect(page.get_by_text("Changes must come from the dashboard's own pages")).to_be_visible()
    assert (await queue.details(job.id)).info.status == "waiting"
