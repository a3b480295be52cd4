"""Tasks, clients and servers that the dashboard's tests share."""

import asyncio
import contextlib
import html
import re
import socket

import httpx
import uvicorn
from fastapi import FastAPI

from taskmill import Worker, current_job, task

TOKEN = "open sesame+/&"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
PREFIX = "/admin/tasks"
MARKUP = "<img src=x onerror=\"document.title='ran'\"><b id=planted>'&"
PAGES = ["/", "/queues", "/workers", "/jobs", "/failures", "/schedules"]


@task(name="shop.echo")
async def echo(value=None):
    return value


@task(name="shop.fail", retries=1, backoff=0)
async def fail(message):
    raise ValueError(message)


@task(name="shop.linger")
async def linger():
    current_job().report(3, 8, "resizing")
    await asyncio.Event().wait()


async def drain(queue_url):
    await Worker(queue_url, tasks=[echo, fail]).drain()


def mounted(dashboard):
    host = FastAPI()
    host.mount(PREFIX, dashboard)
    return host


def client_of(app, prefix="", headers=BEARER, scheme="http"):
    transport = httpx.ASGITransport(app)
    return httpx.AsyncClient(transport=transport, base_url=f"{scheme}://dashboard.test{prefix}", headers=headers)


def text_of(response):
    """What a person reads on the page."""
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", response.text.replace("<wbr>", ""))).split())


async def read(client, path, **query):
    response = await client.get(path, params=query or None)
    assert response.status_code == 200, text_of(response)
    return text_of(response)


async def eventually(condition):
    async with asyncio.timeout(30):
        while not (answer := await condition()):
            await asyncio.sleep(0.02)
    return answer


async def shows(client, path, words):
    async def page_with_words():
        return words in (text := text_of(await client.get(path))) and text

    return await eventually(page_with_words)


@contextlib.asynccontextmanager
async def served(app):
    """Runs `app` under uvicorn, and gives its address."""
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none", timeout_graceful_shutdown=5))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        serving = asyncio.create_task(server.serve([listener]))
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            await serving
