import pytest

from taskmill import DurableQueue
from taskmill.dashboard import create_app
from tests.dashboard.helpers import PREFIX, TOKEN, client_of, mounted


@pytest.fixture
async def queue(store_url):
    async with DurableQueue(store_url) as queue:
        yield queue


@pytest.fixture
async def client(queue):
    """Has the token of a dashboard that is mounted in FastAPI under a prefix."""
    async with client_of(mounted(create_app(queue, token=TOKEN)), PREFIX) as client:
        yield client
