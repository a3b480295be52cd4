import asyncio
import dataclasses
import math
from datetime import date
from decimal import Decimal

import pytest

from taskmill import DurableQueue, JobFailed, Status, TaskQueue, current_job, in_job, task
from taskmill.testing import RecordingQueue, job_context


@dataclasses.dataclass
class Basket:
    prices: list[Decimal]


class Mailer:
    pass


@task(name="bill", queue="money", retries=2)
async def bill(basket: Basket, *, day: date | None = None) -> Decimal:
    return sum(basket.prices)


@task(name="ship", key=lambda order: str(order))
def ship(order: int) -> int:
    return order


async def test_a_recorded_job_has_what_a_worker_would_get():
    queue, basket = RecordingQueue(timeout=5), Basket([Decimal(2)])
    future = await queue.options(priority=3, group="shop").submit(bill, basket, day=date(2024, 1, 2))
    await queue.submit("by.name", [1])
    basket.prices.clear()
    [job] = queue.submitted(bill)
    assert (job.id, job.args, job.kwargs) == (future.id, (Basket([Decimal(2)]),), {"day": date(2024, 1, 2)})
    assert (job.queue, job.group, job.key) == ("money", "shop", None)
    assert job.options == {"timeout": 5, "queue": "money", "retries": 2, "priority": 3, "group": "shop"}
    assert [job.task for job in queue.submitted()] == ["bill", "by.name"]


@pytest.mark.parametrize(
    "submit",
    [
        lambda queue: queue.submit(bill, {"prices": []}),
        lambda queue: queue.submit(ship),
        lambda queue: queue.submit("by.name", (1, 2)),
        lambda queue: queue.submit("by.name", "x" * 101),
        lambda queue: queue.submit(len, "a"),
        lambda queue: queue.submit_many(ship, [1, "2"]),
        lambda queue: queue.options(before=print).submit(ship, 1),
    ],
)
async def test_a_recording_queue_refuses_what_a_store_would(submit, sqlite_url):
    recording = RecordingQueue(max_payload=100)
    with pytest.raises((TypeError, ValueError)) as real:
        await submit(DurableQueue(sqlite_url, max_payload=100))
    with pytest.raises(real.type) as recorded:
        await submit(recording)
    assert (str(recorded.value), recording.submitted()) == (str(real.value), [])


async def test_awaiting_a_job_without_a_given_result_says_how_to_give_one():
    future = await RecordingQueue().submit(ship, 1)
    assert future.status is Status.WAITING
    with pytest.raises(RuntimeError, match="results="):
        await future


async def test_given_results_reach_the_handles_through_the_codec():
    queue = RecordingQueue(results={ship: lambda order: 6 // order, "bill": lambda basket: "free"})
    assert [result async for result in queue.map(ship, [1, 2, 2])] == [6, 3, 3]
    assert len(queue.submitted(ship)) == 3
    with pytest.raises(JobFailed, match="ZeroDivisionError"):
        await (await queue.submit(ship, 0))
    with pytest.raises(TypeError, match="the result of bill"):
        await queue.submit(bill, Basket([]))


async def test_a_key_holds_while_its_job_is_unfinished_or_unique():
    for queue in (RecordingQueue(), RecordingQueue(results={ship: ship}, unique_for=math.inf)):
        first, other, again = await queue.submit_many(ship, [1, 2, 1])
        assert [job.id for job in queue.submitted()] == [first.id, other.id]
        assert again.id == first.id
        queue.reset()
        assert [(await queue.submit(ship, 1)).id] == [job.id for job in queue.submitted()]


def test_a_plain_task_can_be_called_and_its_submissions_seen():
    def parent():
        job = current_job()
        job.complete_in_sync("connection", job.dependency_results())
        return job.queue.blocking().submit(ship, 1).result(30)

    with job_context(queue=RecordingQueue(results={ship: ship}), dependency_results=[1, 2]) as job:
        assert parent() == 1
    assert job.completions == [("connection", [1, 2])]
    assert [child.args for child in job.queue.submitted()] == [(1,)]
    assert not in_job()


async def test_a_job_context_supplies_and_records_everything_a_task_uses():
    mailer = Mailer()
    supplied = {"id": "a", "attempt": 3, "resources": (mailer, 1), "dependency_results": [5], "headers": {"h": "v"}}
    with job_context(bill, **supplied) as fake:
        job = await asyncio.to_thread(current_job)
        assert (job.id, job.task, job.queue_name, job.attempt, job.headers) == ("a", "bill", "money", 3, {"h": "v"})
        assert job.resource(Mailer) is mailer
        assert await asyncio.gather(*await job.dependencies()) == [5]
        job.report(1, 2, "half")
        job.report(2)
        await job.queue.submit(ship, 1)
        await job.complete_in("connection", Decimal(1))
        with pytest.raises(TypeError, match="the result of bill"):
            await job.complete_in("connection", object())
        assert not job.stop_requested
        fake.request_stop()
        assert job.stop_requested
    assert fake.progress == [(1, 2, "half"), (2, None, None)]
    assert fake.completions == [("connection", Decimal(1))]
    assert len(fake.queue.submitted(ship)) == 1


def test_a_stand_in_can_be_given_for_a_resource():
    with job_context(resources={Mailer: "stand-in"}) as job:
        assert job.resource(Mailer) == "stand-in"
        with pytest.raises(LookupError, match="exactly one Basket"):
            job.resource(Basket)


async def test_children_really_run_when_the_queue_is_a_real_one():
    async with TaskQueue() as queue:
        with job_context(queue=queue):
            assert await (await current_job().queue.submit(ship, 4)) == 4
