"""Store URLs, in the spellings that people use."""

import os
import re
from typing import Literal, NamedTuple
from urllib.parse import unquote

Dialect = Literal["postgres", "sqlite"]

_EXAMPLES = "such as sqlite:///tasks.db or postgresql://user@host/database"
# Settings of other clients. asyncpg would pass them on to the server, which would refuse the connection.
_FOR_OTHER_CLIENTS = re.compile(
    r"((prepared_)?statement_cache_size|async_fallback|pgbouncer|connect_timeout|keepalives\w*|prepare_threshold)="
    r"|(channel_binding|gssencmode)=(disable|prefer)$",
    re.IGNORECASE,
)
_SSL_MODES = {"true": "require", "1": "require", "false": "disable", "0": "disable"}
_HOST_AND_PORT = re.compile(r"(\[[^]]*\]|[^:]*)(:\d{0,5})?")


class Location(NamedTuple):
    dialect: Dialect
    target: str
    """A file's absolute path, or a connection string, which may hold a password."""

    def __str__(self) -> str:
        if self.dialect == "sqlite":
            return f"sqlite:///{self.target.replace('%', '%25').replace('?', '%3F')}"
        return hide_password(self.target)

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
    scheme, separator, rest = re.sub(r"""^(['"])(.*)\1$""", r"\2", text.strip()).partition("://")
    kind = scheme.lower().partition("+")[0]
    if separator and kind in ("postgres", "postgresql"):
        return _postgres(rest)
    if separator and kind in ("sqlite", "sqlite3"):
        return _sqlite(rest)
    if separator and re.fullmatch(r"[\w+.-]{1,30}", scheme):
        raise ValueError(f"{scheme}:// is not a kind of store; use a URL {_EXAMPLES}")
    if re.fullmatch(r"[^@=:]{1,300}\.(db|sqlite3?)", scheme):
        raise ValueError(f"{scheme!r} is not a URL; for a SQLite file, write sqlite:///{scheme}")
    raise ValueError(f"the store is not a URL; use one {_EXAMPLES}")  # not shown, since it may hold a password


def hide_password(url: str) -> str:
    url = re.sub(r"(?i)([?&;\s]\w*password=)[^&]*", r"\1***", url)
    return re.sub(r"(?s)(://[^:/]*):.*@", r"\1:***@", url)


def _postgres(rest: str) -> Location:
    address, _, query = rest.partition("?")
    credentials, at, _ = rest.rpartition("@")
    password = credentials.partition(":")[2] if at and "=" not in credentials.partition("?")[2] else ""
    if re.search(r"[/?#\[\]]", password):
        raise ValueError("the password in the store URL has one of / ? # [ ]; percent-encode it, as %2F for /")
    authority, slash, database = address.partition("/")
    login, at, hosts = authority.rpartition("@")
    if not all(map(_HOST_AND_PORT.fullmatch, hosts.split(","))):
        # Not shown: without its @host, a password stands where the port should.
        raise ValueError("the port in the store URL is not a number; write postgresql://user:password@host:port/name")
    query = "&".join(_setting(part) for part in query.split("&") if part and not _FOR_OTHER_CLIENTS.match(part))
    address = f"{login.replace('@', '%40')}{at}{hosts}{slash}{database}"
    return Location("postgres", f"postgresql://{address}{'?' if query else ''}{query}")


def _setting(part: str) -> str:
    name, _, value = part.partition("=")
    return f"sslmode={_SSL_MODES.get(value.lower(), value)}" if name == "ssl" else part


def _sqlite(rest: str) -> Location:
    path, _, query = rest.partition("?")
    path, settings = unquote(path), query.lower().split("&")
    if "uri=true" in settings:
        path = re.sub("^/file:(//(?=/))?", "/", path)
    if path.strip("/") in ("", ":memory:") or "mode=memory" in settings:
        raise ValueError("a SQLite store needs a file, such as sqlite:///tasks.db; for memory, use TaskQueue")
    if not path.startswith("/"):
        raise ValueError(
            f"sqlite://{path} is ambiguous; write sqlite:///{path} for a relative path "
            f"or sqlite:////{path} for an absolute one"
        )
    return _sqlite_file(path[1:])


def _sqlite_file(path: str) -> Location:
    return Location("sqlite", os.path.abspath(os.path.expanduser(path)))
