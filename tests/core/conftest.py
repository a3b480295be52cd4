import pytest

from tests.core.helpers import Gate


@pytest.fixture
def gate():
    gate = Gate()
    yield gate
    gate.open()


@pytest.fixture
def short_close(monkeypatch):
    """Shortens the waits of a `close` that is sure to sit them out."""
    monkeypatch.setattr("taskmill._core.closing.UNWIND_SECONDS", 0.05)
    monkeypatch.setattr("taskmill._core.closing.STUCK_SECONDS", 0.05)
