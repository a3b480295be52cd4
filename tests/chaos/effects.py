"""The application's own table, in the store's database. It has no constraint, so a second effect would show."""

import contextlib
import sqlite3
import threading

import psycopg

_held = threading.local()


def connect(url):
    if url.startswith("sqlite:///"):
        return sqlite3.connect(url.removeprefix("sqlite:///"), timeout=5)
    return psycopg.connect(url)


def create(url):
    with contextlib.closing(connect(url)) as connection:
        connection.execute("CREATE TABLE effects (name text, id text, attempt integer)")
        connection.commit()


def read(url):
    with contextlib.closing(connect(url)) as connection:
        return connection.execute("SELECT name, id, attempt FROM effects").fetchall()


def commit(url, job, name, result):
    """Insert the job's effect and complete the job, in one transaction."""
    connection = vars(_held).pop("connection", None) or connect(url)
    marks = "?, ?, ?" if isinstance(connection, sqlite3.Connection) else "%s, %s, %s"
    try:
        connection.execute(f"INSERT INTO effects VALUES ({marks})", (name, job.id, job.attempt))
        job.complete_in_sync(connection, result)
        connection.commit()
    except BaseException:
        connection.close()
        raise
    _held.connection = connection
