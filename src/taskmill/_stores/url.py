"""Store URLs, in the spellings that people use."""

import os
import re
from typing import Literal, NamedTuple
from urllib.parse import unquote

Dialect = Literal["postgres", "sqlite"]

_EXAMPLES = "such as sqlite:///tasks.db or postgresql://user@host/database"
_SQLALCHEMY_ONLY = re.compile(r"(prepared_statement_cache_size|async_fallback|pgbouncer)=", re.IGNORECASE)


class Location(NamedTuple):
    dialect: Dialect
    target: str
    """A file's absolute path, or a connection string, which may hold a password."""

    def __str__(self) -> str:
        return f"sqlite:///{self.target}" if self.dialect == "sqlite" else hide_password(self.target)

    def __repr__(self) -> str:
        return str(self)


def locate(url: object) -> Location:
    """Work out which store a URL means. With none, that is `$TASKMILL_STORE`."""
    if url is None:
        url = os.environ.get("TASKMILL_STORE", "")
        if not url.strip():
            raise ValueError(f"no store was given and TASKMILL_STORE is not set; use a URL {_EXAMPLES}")
    if isinstance(url, os.PathLike):
        return _sqlite_file(os.fspath(url))
    # SQLAlchemy's URL object masks its password when it is turned into text.
    text = url.render_as_string(hide_password=False) if hasattr(url, "render_as_string") else url
    if not isinstance(text, str):
        raise TypeError(f"a store URL must be a string {_EXAMPLES}, got {type(url).__name__}")
    scheme, separator, rest = text.strip().strip("'\"").partition("://")
    kind = scheme.lower().partition("+")[0]
    if separator and kind in ("postgres", "postgresql"):
        return _postgres(rest)
    if separator and kind in ("sqlite", "sqlite3"):
        return _sqlite(rest)
    if separator and re.fullmatch(r"[\w+.-]{1,30}", scheme):
        raise ValueError(f"{scheme}:// is not a kind of store; use a URL {_EXAMPLES}")
    if re.fullmatch(r"[^@=]{1,300}\.(db|sqlite3?)", scheme):
        raise ValueError(f"{scheme!r} is not a URL; for a SQLite file, write sqlite:///{scheme}")
    raise ValueError(f"the store is not a URL; use one {_EXAMPLES}")  # not shown, since it may hold a password


def hide_password(url: str) -> str:
    url = re.sub(r"(?i)(password=)[^&]*", r"\1***", url)
    return re.sub(r"(?s)(://[^:/]*):.*@", r"\1:***@", url)


def _postgres(rest: str) -> Location:
    address, _, query = rest.partition("?")
    credentials, at, _ = rest.rpartition("@")
    password = credentials.partition(":")[2] if at and "=" not in credentials.partition("?")[2] else ""
    if re.search(r"[/?#\[\]]", password):
        raise ValueError("the password in the store URL has one of / ? # [ ]; percent-encode it, as %2F for /")
    if "@" in password:
        credentials, _, host = address.rpartition("@")
        address = f"{credentials.replace('@', '%40')}@{host}"
    settings = [re.sub("^ssl=", "sslmode=", part) for part in query.split("&") if not _SQLALCHEMY_ONLY.match(part)]
    query = "&".join(settings)
    return Location("postgres", f"postgresql://{address}{'?' if query else ''}{query}")


def _sqlite(rest: str) -> Location:
    path = unquote(rest.partition("?")[0])
    if path.strip("/") in ("", ":memory:"):
        raise ValueError("a SQLite store needs a file, such as sqlite:///tasks.db; for memory, use TaskQueue")
    if not path.startswith("/"):
        raise ValueError(
            f"sqlite://{path} is ambiguous; write sqlite:///{path} for a relative path "
            f"or sqlite:////{path} for an absolute one"
        )
    return _sqlite_file(path[1:])


def _sqlite_file(path: str) -> Location:
    return Location("sqlite", os.path.abspath(os.path.expanduser(path)))
