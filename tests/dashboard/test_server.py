import asyncio
import re
import signal
import socket
import subprocess
import sys

import httpx
import pytest

from taskmill import TaskQueue
from taskmill.dashboard import serve
from tests.dashboard.helpers import eventually


@pytest.mark.parametrize("token", [None, "lasting-secret"])
async def test_it_serves_on_loopback_until_cancelled_and_prints_only_a_token_that_it_made(store_url, capsys, token):
    async def output():
        return capsys.readouterr().out

    handler = signal.getsignal(signal.SIGTERM)
    serving = asyncio.create_task(serve(store_url, port=0, token=token))
    printed = await eventually(output)
    url, made = re.search(r"(http://127\.0\.0\.1:\d+/)(?:#token=([\w-]{32}))?", printed).groups()
    assert "lasting-secret" not in printed
    async with httpx.AsyncClient(trust_env=False, timeout=30) as client:
        assert (await client.get(url)).status_code == 401
        assert (await client.get(url, headers={"Authorization": f"Bearer {token or made}"})).status_code == 200
        assert signal.getsignal(signal.SIGTERM) is handler
        serving.cancel()
        await asyncio.wait([serving])
    assert serving.cancelled()


async def test_a_port_that_is_taken_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(OSError, match=f"{port}.*choose another host or port"):
            await serve(TaskQueue(), port=port)


@pytest.mark.parametrize(("settings", "words"), [({"port": 70_000}, "0 to 65535"), ({"host": ""}, "host is empty")])
async def test_a_bad_address_is_refused(settings, words):
    with pytest.raises(ValueError, match=words):
        await serve(TaskQueue(), **settings)


def test_importing_it_without_its_extra_names_the_install_command():
    code = "import sys; sys.modules['jinja2'] = None; import taskmill.dashboard"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=60)
    assert "the dashboard needs jinja2: pip install 'taskmill[dashboard]'" in done.stderr
