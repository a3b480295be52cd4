import io
import json
import logging
import subprocess
import sys

import pytest

from taskmill import TaskQueue, task
from taskmill.telemetry.logs import JsonFormatter, TextFormatter, add_job_fields, configure_logging

# Outside logging's tree, where pytest would copy each record into its report, which cannot hold a lone surrogate.
log = logging.Logger("shop")

FORGERY = "x\n2030-01-01 00:00:00,000 ERROR forged\r\x1b[2J\x9b\u2028\ud800"


@pytest.fixture
def written():
    """Call it with a formatter, to get the stream that it writes to."""
    handler = logging.StreamHandler(io.StringIO())
    handler.addFilter(add_job_fields)
    log.addHandler(handler)
    yield lambda formatter: handler.setFormatter(formatter) or handler.stream
    log.removeHandler(handler)


@task(name="on_loop")
async def on_loop():
    log.warning("inside")


@task(name="on_thread")
def on_thread():
    log.warning("inside")


@pytest.mark.parametrize("fn", [on_loop, on_thread])
async def test_a_record_names_the_job_that_it_came_from(written, fn):
    stream = written(JsonFormatter())
    async with TaskQueue(name="mail") as queue:
        job = await queue.submit(fn)
    log.warning("outside")
    inside, outside = map(json.loads, stream.getvalue().splitlines())
    assert [inside[name] for name in ("job_id", "task", "queue", "attempt")] == [job.id, fn.__name__, "mail", 1]
    assert "job_id" not in outside


async def test_a_record_about_another_job_is_left_alone(written):
    stream = written(JsonFormatter())
    async with TaskQueue() as queue:
        await queue.submit(log.warning, "about", extra={"job_id": "other"})
    record = json.loads(stream.getvalue())
    assert record["job_id"] == "other"
    assert "task" not in record


def test_users_text_cannot_forge_a_record_or_drive_the_terminal(written):
    stream = written(TextFormatter())
    log.error("got %s", FORGERY, exc_info=ValueError(FORGERY))
    first, *rest = stream.getvalue().splitlines()
    assert first.endswith(r"got x\n2030-01-01 00:00:00,000 ERROR forged\r\x1b[2J\x9b\u2028\ud800")
    assert [line.startswith("  ") and line.isprintable() for line in rest] == [True, True]


def test_json_is_one_valid_line_whatever_is_logged(written):
    stream = written(JsonFormatter())
    extra = {"order": {"id": 7}, "ratio": float("nan"), "by_pair": {(1, 2): 3}, "level": "mine"}
    log.error(FORGERY, exc_info=ValueError("no"), extra=extra)
    assert stream.getvalue().removesuffix("\n").isprintable()
    record = json.loads(stream.getvalue())
    assert (record["message"], record["exception"], record["level"]) == (FORGERY, "ValueError: no", "ERROR")
    assert (record["order"], record["ratio"], record["by_pair"]) == ({"id": 7}, "nan", "{(1, 2): 3}")


def test_configuring_twice_logs_once_at_the_last_level():
    script = (
        "import logging; from taskmill.telemetry.logs import configure_logging;"
        "configure_logging(); configure_logging('JSON', 'warning'); logging.info('hidden'); logging.warning('shown')"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert json.loads(done.stderr)["message"] == "shown"


@pytest.mark.parametrize("arguments", [("xml", "info"), ("text", "loud")])
def test_an_unknown_format_or_level_is_refused(arguments):
    with pytest.raises(ValueError, match=r"got '(xml|loud)'"):
        configure_logging(*arguments)
