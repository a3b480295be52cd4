"""Task modules that use `lazy import`."""

import importlib
import sys
from decimal import Decimal

import pytest

from taskmill import DurableQueue, Worker
from tests.durable.worker_helpers import soon

MODULES = {
    "lazy_prices": """
from taskmill import task
lazy from decimal import Decimal

@task
async def doubled(price: Decimal) -> Decimal:
    return 2 * price
""",
    "lazy_tasks": """
lazy from lazy_prices import doubled
lazy from not_installed import something
lazy import not_installed_either
""",
}


@pytest.fixture
def module(tmp_path, monkeypatch):
    for name, source in MODULES.items():
        (tmp_path / f"{name}.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    yield importlib.import_module("lazy_tasks")
    for name in MODULES:
        sys.modules.pop(name, None)


async def test_a_lazily_imported_task_is_found_and_its_lazily_imported_types_are_restored(module, store_url):
    async with Worker(store_url, tasks=[module]), DurableQueue(store_url) as queue:
        assert await soon(await queue.submit(module.doubled, Decimal("1.10"))) == Decimal("2.20")


def test_a_lazy_import_that_fails_is_named_and_spoils_no_other(module, sqlite_url, caplog):
    assert list(Worker(sqlite_url, tasks=[module]).tasks) == ["lazy_prices.doubled"]
    assert "lazy_tasks.something" in caplog.text
