"""A pytest plugin: fixtures for real stores, and the rule that CI skips nothing."""

import os

import pytest

from tests.support.postgres import URL_VARIABLE, Cluster, NotInstalled, PgBouncer, Server
from tests.support.proxy import Proxy


def _or_skip(server, *arguments):
    try:
        return server(*arguments)
    except NotInstalled as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def postgres():
    """A server shared by the tests of one process. Do not stop it."""
    if url := os.environ.get(URL_VARIABLE):
        yield Server(url)
    else:
        with _or_skip(Cluster) as cluster:
            yield cluster


@pytest.fixture
def postgres_url(postgres):
    with postgres.database() as url:
        yield url


@pytest.fixture
def sqlite_url(tmp_path):
    return f"sqlite:///{tmp_path / 'tasks.db'}"


@pytest.fixture(params=["sqlite", "postgres"])
def store_url(request):
    return request.getfixturevalue(f"{request.param}_url")


@pytest.fixture
def own_postgres():
    """A running `Cluster` that the test may stop and restart. Its `url` is an empty database."""
    with _or_skip(Cluster) as cluster:
        yield cluster


@pytest.fixture
def pgbouncer_url(postgres_url):
    """The database of `postgres_url`, through PgBouncer in transaction mode."""
    with _or_skip(PgBouncer, postgres_url) as bouncer:
        yield bouncer.url


@pytest.fixture
def proxy(postgres_url):
    """A `Proxy` in front of the database of `postgres_url`."""
    with Proxy(postgres_url) as proxy:
        yield proxy


def _skip_reason(report):
    return report.longrepr[2].removeprefix("Skipped: ")


def _fail_if_skipped_in_ci(report):
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("CI", "").lower() in ("true", "1"):
        report.outcome, report.longrepr = "failed", f"CI may skip nothing: {_skip_reason(report)}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _fail_if_skipped_in_ci((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return _fail_if_skipped_in_ci((yield))


def pytest_terminal_summary(terminalreporter):
    reasons = [_skip_reason(report) for report in terminalreporter.stats.get("skipped", [])]
    for reason in sorted(set(reasons)):
        terminalreporter.write_line(f"{reasons.count(reason)} not run: {reason}", yellow=True)
