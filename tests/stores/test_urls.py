import traceback
from pathlib import Path

import pytest
import sqlalchemy

from taskmill import DurableQueue
from taskmill._stores.url import locate

PASSWORD = "hunter2"


@pytest.mark.parametrize(
    ("given", "target"),
    [
        ("postgres://u:p@h/d", "u:p@h/d"),
        (" PostgreSQL://u:p@h:5433/d\n", "u:p@h:5433/d"),
        ('"postgresql://h/d"', "h/d"),
        ("postgresql+asyncpg://h/d?ssl=require&prepared_statement_cache_size=0", "h/d?sslmode=require"),
        ("postgresql+psycopg2://h/d?connect_timeout=5&keepalives_idle=9&ssl=true", "h/d?sslmode=require"),
        ("postgresql://h/d?channel_binding=prefer", "h/d"),
        ("postgresql://h/d?channel_binding=require", "h/d?channel_binding=require"),
        ("postgresql://u:p@ss@h/d", "u:p%40ss@h/d"),
        ("postgresql://u@server:p@h/d", "u%40server:p@h/d"),
        ("postgresql://h:5432/d?user=u@server&password=p'", "h:5432/d?user=u@server&password=p'"),
        ("postgresql://u@[::1]:5432,other/d", "u@[::1]:5432,other/d"),
        ("postgresql:///d?host=/run/postgresql", "/d?host=/run/postgresql"),
        (sqlalchemy.URL.create("postgresql+psycopg", "u", "p/?", "h", database="d"), "u:p%2F%3F@h/d"),
    ],
)
def test_spellings_of_a_postgres_url(given, target):
    assert locate(given) == ("postgres", f"postgresql://{target}")


@pytest.mark.parametrize(
    ("given", "path"),
    [
        ("sqlite:///a.db", "a.db"),
        ("SQLite+aiosqlite:///./a.db?timeout=5", "a.db"),
        ("sqlite:////data/a.db", "/data/a.db"),
        ("sqlite:///~/a.db", "~/a.db"),
        ("sqlite:///my%20jobs.db", "my jobs.db"),
        ("sqlite:///file:a.db?uri=true", "a.db"),
        ("sqlite:///file:/data/a.db?mode=rwc&uri=true", "/data/a.db"),
        (Path("why?%20.db"), "why?%20.db"),
    ],
)
def test_spellings_of_a_sqlite_url(given, path):
    assert locate(given) == ("sqlite", str(Path(path).expanduser().absolute()))
    assert locate(DurableQueue(given).url) == locate(given)


@pytest.mark.parametrize(
    ("given", "advice"),
    [
        ("tasks.db", "write sqlite:///tasks.db"),
        ("sqlite:tasks.db", "such as sqlite:///tasks.db"),
        ("sqlite://tasks.db", "ambiguous"),
        ("sqlite:///:memory:", "needs a file"),
        ("sqlite:///file:a?mode=memory&uri=true", "needs a file"),
        ("", "not a URL"),
        (f"redis://:{PASSWORD}@h", "redis:// is not a kind of store"),
        (f"host=h password={PASSWORD}", "not a URL"),
        (f"u:{PASSWORD}@h/a.db", "not a URL"),
        (f"postgresql://u:{PASSWORD}/d", "port .* is not a number"),
        (f"postgresql://u:{PASSWORD}?a=b@h/d", "port .* is not a number"),
        (f"postgresql://u:{PASSWORD}/x@h/d", "percent-encode"),
        (f"postgresql://u:{PASSWORD}#@h/d", "percent-encode"),
    ],
)
def test_a_wrong_url_gets_advice_and_no_password(given, advice):
    with pytest.raises(ValueError, match=advice) as caught:
        DurableQueue(given)
    assert PASSWORD not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize(
    "address",
    ["u:{}@h/d", ":{}@h", "u:a:{0}@{0}@h/d", "u:{}password=@h/d", "h/d?password={}", "h:1/d?a=b&sslpassword=x@{}"],
)
def test_a_queue_never_shows_its_password(address):
    queue = DurableQueue(f"postgresql://{address.format(PASSWORD)}")
    assert "***" in queue.url
    assert PASSWORD not in f"{queue.url} {queue!r} {vars(queue._backend)}"


def test_the_environment_names_the_store_when_no_url_does(monkeypatch):
    monkeypatch.setenv("TASKMILL_STORE", "postgres://h/d")
    assert DurableQueue().url == "postgresql://h/d"
    monkeypatch.setenv("TASKMILL_STORE", " ")
    with pytest.raises(ValueError, match="TASKMILL_STORE is not set"):
        DurableQueue()
