"""Pieces of SQL that several procedures share."""

from collections.abc import Iterable

from taskmill._stores.sql import Procedure, Sql

AT_REST = "(status || '') NOT IN ('ready', 'running')"
"""Spelled exactly like the condition of the index that it selects."""

WAITING = ("unrouted", "held", "delayed", "ready", "suspect")
FINAL = ("completed", "failed", "timed_out", "cancelled")

COORDINATE = Sql("SELECT pg_advisory_xact_lock(7461736, 2)", sqlite="SELECT 1")
"""One transaction at a time changes who is held: by dependencies, by groups or by hand."""

ROUTED_QUEUE = "COALESCE((SELECT queue FROM taskmill_routes WHERE task = taskmill_jobs.task), queue)"

PAYLOAD = "COALESCE(payload, (SELECT body FROM taskmill_payloads WHERE job_id = id))"

NOW = Sql("SELECT {now}")

_SIGNAL = Sql("INSERT INTO taskmill_signals (kind, subject) SELECT :kind, value FROM {each subjects}")


def signal(kind: str, subjects: Iterable[str]) -> Procedure[bool]:
    """Ask for a `job`, the dependants of a `parent`, or a `group` to be looked at again. It takes no lock.

    `rest` is for the remaining dependants of a parent that has too many for one transaction.
    """
    distinct = list(dict.fromkeys(subjects))
    if distinct:
        yield _SIGNAL(kind=kind, subjects=distinct)
    return bool(distinct)


def sort_key(queue: str) -> str:
    """Where a job stands among those of its priority, under the order of `queue`."""
    return f"""CASE COALESCE((SELECT ordering FROM taskmill_queues WHERE name = {queue}), 'fifo')
        WHEN 'fifo' THEN submitted_at WHEN 'lifo' THEN -submitted_at WHEN 'shortest' THEN cost
        WHEN 'longest' THEN -cost WHEN 'response_ratio' THEN cost_class ELSE {{random}} END"""
