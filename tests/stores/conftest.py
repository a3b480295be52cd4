import pytest

from tests.stores.bench import open_bench


@pytest.fixture
async def bench(store_url):
    async with open_bench(store_url) as bench:
        yield bench
