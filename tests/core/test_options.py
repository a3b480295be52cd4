import functools
import math
from datetime import datetime, timedelta

import pytest

from taskmill import TaskQueue, task
from taskmill._core.durations import to_seconds
from taskmill._core.task import spec_of, task_name
from tests.core.helpers import echo, fail, outcomes, run_script


@pytest.mark.parametrize("layer", [TaskQueue, task, lambda **options: TaskQueue().options(**options)])
@pytest.mark.parametrize(
    ("options", "kind", "message"),
    [
        ({"retry": 1}, TypeError, "unknown option 'retry'; did you mean 'retries'"),
        ({"timeout": -1}, ValueError, "timeout must be more than 0 seconds, got -1"),
        ({"timeout": 0}, ValueError, "timeout must be more than 0"),
        ({"timeout": math.nan}, ValueError, "got nan"),
        ({"timeout": True}, TypeError, "timeout must be seconds"),
        ({"retries": -1}, ValueError, "retries must be at least 0"),
        ({"retries": None}, TypeError, "whole number"),
        ({"priority": 1.5}, TypeError, "whole number"),
        ({"priority": 2**40}, ValueError, "at most"),
        ({"cost": math.nan}, ValueError, "finite"),
        ({"delay": math.inf}, ValueError, "finite"),
        ({"delay": 10**400}, ValueError, "finite"),
        ({"delay": 1, "at": 5}, ValueError, "not both"),
        ({"at": datetime(2030, 1, 1)}, ValueError, "no time zone"),
        ({"at": "tomorrow"}, TypeError, "datetime or Unix time"),
        ({"at": 1.9e12}, ValueError, "in seconds"),
        ({"backoff": "soon"}, ValueError, "backoff must be a duration"),
        ({"retry_on": int}, TypeError, "exception types"),
        ({"key": object()}, TypeError, "key must be a string"),
        ({"rerun": "yes"}, TypeError, "True or False"),
        ({"group_limit": 0}, ValueError, "at least 1"),
        ({"run_in": "fork"}, ValueError, "one of 'thread', 'process'"),
        ({"before": 3}, TypeError, "before must be callable"),
        ({"queue": "a\nb"}, ValueError, "printable"),
        ({"connection": object()}, TypeError, "connection"),
    ],
)
def test_a_bad_option_is_refused_where_it_is_given(layer, options, kind, message):
    with pytest.raises(kind, match=message):
        layer(**options)


@pytest.mark.parametrize(
    ("settings", "kind", "message"),
    [
        ({"concurrency": 0}, ValueError, "concurrency must be at least 1, got 0"),
        ({"concurrency": "8"}, TypeError, "whole number"),
        ({"concurency": 8}, TypeError, "did you mean 'concurrency'"),
        ({"max_waiting": -1}, ValueError, "at least 0"),
        ({"when_full": "drop"}, ValueError, "'caller_runs'"),
        ({"order": "best"}, ValueError, "'fifo'"),
        ({"rate": 5}, TypeError, r"\(starts, seconds\)"),
        ({"rate": (5, 0)}, ValueError, "period"),
        ({"middleware": echo}, TypeError, "list of functions"),
        ({"middleware": [3]}, TypeError, "callable"),
        ({"name": " "}, ValueError, "name must be"),
        ({"unique_for": 5}, TypeError, "DurableQueue"),
    ],
)
def test_a_bad_setting_is_refused(settings, kind, message):
    with pytest.raises(kind, match=message):
        TaskQueue(**settings)


def test_choices_forgive_case_and_spacing():
    backend = TaskQueue(order=" Response-Ratio ", run_in="PROCESS")._backend
    assert (backend.engine.backlog.order, backend.defaults) == ("response_ratio", {"run_in": "process"})


@pytest.mark.parametrize(
    ("value", "seconds"),
    [(2, 2), (timedelta(minutes=1), 60), (" 1.5 ", 1.5), ("250ms", 0.25), ("1H 30m", 5400), ("2 days", 172800)],
)
def test_durations_have_many_spellings(value, seconds):
    assert to_seconds("delay", value) == seconds


@pytest.mark.parametrize("text", ["", "5 months", "1h30", "-5s", "1:30", "nan", "9" * 500 + "s"])
def test_an_unclear_duration_is_refused(text):
    with pytest.raises(ValueError, match="delay must be"):
        to_seconds("delay", text)


async def test_the_option_nearest_to_the_call_wins():
    marked = task(retries=2, priority=2, unique_for=5)(functools.partial(fail))
    async with TaskQueue(retries=1, priority=1, backoff=0) as queue:
        view = queue.options(retries=3, priority=3)
        calls = [(queue, fail), (queue, marked), (view, marked), (view.options(retries=0), marked), (view, fail)]
        futures = [await submitter.submit(fn, KeyError()) for submitter, fn in calls]
        await outcomes(futures)
    assert [(f.info().attempts, f.info().priority) for f in futures] == [(2, 1), (3, 2), (4, 3), (1, 3), (4, 3)]


async def test_none_undoes_a_farther_option():
    async with TaskQueue(delay=600, key="k") as queue:
        assert await outcomes(await queue.options(delay=None, key=None).submit_many(echo, [1, 2])) == [1, 2]
        assert await (await queue.options(at=0).submit(echo, 3)) == 3


async def test_views_made_per_call_keep_their_own_options():
    async with TaskQueue(backoff=0) as queue:
        futures = [queue.options(retries=n % 3, timeout=60 + n // 2).submit_nowait(fail, KeyError) for n in range(200)]
        await outcomes(futures)
    assert [future.info().attempts for future in futures] == [n % 3 + 1 for n in range(200)]


@pytest.mark.parametrize("lookalike", [1.0, True])
def test_a_bad_value_is_refused_after_an_equal_good_one(lookalike):
    queue = TaskQueue()
    queue.options(retries=1)
    with pytest.raises(TypeError, match="whole number"):
        queue.options(retries=lookalike)


def test_a_task_stays_callable_and_keeps_its_own_name():
    @task(name="billing.double", retries=1)
    def double(number):
        return 2 * number

    renamed = task(name="other")(double)
    assert (double(2), renamed(2)) == (4, 4)
    assert [task_name(fn) for fn in (double, functools.partial(double, 1), renamed)] == [
        *["billing.double"] * 2,
        "other",
    ]
    assert spec_of(double).options == {"retries": 1}
    assert task_name(echo) == "tests.core.helpers.echo"
    with pytest.raises(TypeError, match="must be callable"):
        task("billing.double")


def test_a_task_in_a_script_is_named_after_its_file(tmp_path):
    source = """
        from taskmill import TaskQueue, task

        @task
        def work(): ...

        print(TaskQueue().blocking().submit(work).info().task)
    """
    assert run_script(tmp_path, source) == ["script.work"]
