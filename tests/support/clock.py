"""Sets a store's own clock, from which every due time, tick and age comes."""

import time
from types import SimpleNamespace
from urllib.parse import urlsplit

import psycopg

from taskmill._stores import sqlite


class StoreClock:
    """Make it before anything connects. The clock keeps running from wherever it is put."""

    def __init__(self, url, monkeypatch):
        self._url = url
        self._lead = 0.0
        if url.startswith("sqlite"):
            monkeypatch.setattr(sqlite, "time", SimpleNamespace(**vars(time) | {"time": self.now}))
            return
        # A function in a schema that comes before pg_catalog in the search path hides the built-in one.
        self._execute(f"""
            CREATE TABLE clock AS SELECT interval '0' AS lead;
            CREATE FUNCTION statement_timestamp() RETURNS timestamptz STABLE LANGUAGE sql
                AS 'SELECT pg_catalog.statement_timestamp() + lead FROM clock';
            ALTER DATABASE {urlsplit(url).path[1:]} SET search_path = public, pg_catalog""")

    def now(self):
        return time.time() + self._lead

    def advance(self, seconds):
        self._lead += seconds
        if not self._url.startswith("sqlite"):
            self._execute(f"UPDATE clock SET lead = make_interval(secs => {self._lead:f})")

    def set(self, instant):
        self.advance(instant - self.now())

    def _execute(self, statement):
        with psycopg.connect(self._url, autocommit=True) as connection:
            connection.execute(statement)
