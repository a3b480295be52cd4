import asyncio
import math
from datetime import timedelta

import pytest

from taskmill import HookFailed, JobTimeout, Snooze, Status, TaskQueue, current_job
from taskmill._core.retries import LONGEST_BACKOFF, Again, RetryPolicy, decide
from tests.core.helpers import echo, fail, forever, outcomes, until


async def succeed_on(attempt):
    if current_job().attempt < attempt:
        raise ValueError(current_job().attempt)
    return attempt


def test_the_default_backoff_doubles_with_jitter_up_to_a_cap():
    policy = RetryPolicy(10**6, None, None)
    assert [decide(policy, ValueError(), used, 1.0).delay for used in range(3)] == [0.5, 1, 2]
    assert decide(policy, ValueError(), 2, 0.0).delay == 1
    assert decide(policy, ValueError(), 100_000, 1.0) == Again(LONGEST_BACKOFF, uses_retry=True)


@pytest.mark.parametrize(("answer", "delay"), [(None, 0.5), ("2", 2), (-3, 0), (timedelta(seconds=-3), 0)])
def test_a_backoff_function_may_pass_on_a_missing_or_past_retry_after(answer, delay):
    assert decide(RetryPolicy(1, lambda *_: answer, None), ValueError(), 0, 1.0) == Again(delay, uses_retry=True)


async def test_retries_are_extra_attempts_and_the_last_error_is_raised():
    async with TaskQueue(retries=2, backoff=0) as queue:
        lucky, unlucky = await outcomes(await queue.submit_many(succeed_on, [3, 4]))
        never_retried = await outcomes([await queue.options(retries=0).submit(succeed_on, 2)])
    assert (lucky, unlucky.args, never_retried[0].args) == (3, (3,), (1,))
    assert (queue.stats().retried, queue.stats().failed) == (4, 2)


async def test_a_timeout_is_retried_with_a_fresh_deadline():
    async with TaskQueue(retries=2, backoff=0, timeout=0.005) as queue:
        future = await queue.submit(forever)
        with pytest.raises(JobTimeout):
            await future
    assert future.info().attempts == 3
    assert future.info().run_time >= 0.005


@pytest.mark.parametrize("rule", [LookupError, (OSError, KeyError), [KeyError], lambda e: isinstance(e, KeyError)])
async def test_retry_on_chooses_the_errors(rule):
    async with TaskQueue(retries=1, backoff=0, retry_on=rule) as queue:
        futures = await queue.submit_many(fail, [KeyError(), ValueError()])
        await outcomes(futures)
    assert [future.info().attempts for future in futures] == [2, 1]


async def test_a_backoff_function_gets_the_attempt_and_the_error():
    asked = []
    async with TaskQueue(retries=5, backoff=lambda n, error: asked.append((n, *error.args)) or "1ms") as queue:
        await (await queue.submit(succeed_on, 3))
    assert asked == [(1, 1), (2, 2)]


@pytest.mark.parametrize(
    "rule", [{"backoff": lambda *_: 1 / 0}, {"backoff": lambda *_: math.nan}, {"retry_on": lambda _: 1 / 0}]
)
async def test_a_broken_rule_is_logged_and_the_job_keeps_its_own_error(rule, caplog):
    async with TaskQueue(retries=1, **rule) as queue:
        with pytest.raises(KeyError):
            await (await queue.submit(fail, KeyError()))
    assert "not retried" in caplog.text


async def test_a_job_in_backoff_holds_no_slot_and_can_be_cancelled():
    async with TaskQueue(1, retries=1, backoff=600) as queue:
        future = await queue.submit(succeed_on, 2)
        assert await (await queue.submit(echo, 1)) == 1
        await until(lambda: queue.stats().retried)
        assert future.status is Status.WAITING
        future.cancel()
    assert (future.status, future.info().attempts) == (Status.CANCELLED, 1)


async def test_snooze_uses_no_retry():
    def patient():
        if current_job().attempt < 4:
            raise Snooze(0.001)
        raise ValueError

    async with TaskQueue(retries=1, backoff=0) as queue:
        future = await queue.submit(patient)
        await outcomes([future])
    assert future.info().attempts == 5
    with pytest.raises(ValueError, match="Snooze delay"):
        Snooze(-1)


async def test_hooks_and_middleware_surround_each_attempt():
    def layer(name):
        async def middleware(job, call_next):
            steps.append(f"{name}{job.attempt}")
            return await call_next() + 10

        return middleware

    async def after(result):
        await asyncio.sleep(0)
        steps.append(result)

    steps = []
    hooks = {"before": lambda: steps.append("before"), "after": after}
    async with TaskQueue(middleware=[layer("a"), layer("b")], retries=1, backoff=0, **hooks) as queue:
        assert await (await queue.submit(succeed_on, 2)) == 22
    assert steps == ["a1", "b1", "before", "a2", "b2", "before", 2]


@pytest.mark.parametrize("phase", ["before", "after"])
@pytest.mark.parametrize("hook", [lambda *_: {}["missing"], lambda *_: fail(KeyError())], ids=["plain", "async"])
async def test_a_failing_hook_fails_the_attempt_and_names_its_phase(phase, hook):
    async with TaskQueue(retries=1, backoff=0, retry_on=KeyError, **{phase: hook}) as queue:
        future = await queue.submit(echo)
        with pytest.raises(HookFailed, match=phase) as caught:
            await future
    assert (caught.value.phase, type(caught.value.__cause__), future.info().attempts) == (phase, KeyError, 2)


async def test_the_timeout_covers_the_hooks():
    async with TaskQueue(timeout=0.005, after=forever) as queue:
        with pytest.raises(JobTimeout):
            await (await queue.submit(echo))
