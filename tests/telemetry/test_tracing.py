import asyncio

import pytest
from opentelemetry import baggage, context, trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from taskmill import DurableQueue, JobTimeout, Snooze, TaskQueue, Worker, current_job, task
from taskmill.telemetry.tracing import trace_headers, trace_job

tracer = trace.get_tracer("test")


@pytest.fixture(scope="session")
def exporter():
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    trace.set_tracer_provider(provider)  # a process can do this only once
    return exporter


@pytest.fixture
def spans(exporter):
    exporter.clear()
    return exporter.get_finished_spans


@task(name="child")
def child():
    with tracer.start_as_current_span("query"):
        return baggage.get_baggage("tenant")


@task(name="parent")
async def parent():
    return await (await current_job().queue.submit(child))


async def check_one_trace(queue, spans):
    token = context.attach(baggage.set_baggage("tenant", "acme"))
    with tracer.start_as_current_span("request"):
        job = await queue.submit(parent)
    context.detach(token)
    assert await job == "acme"
    named = {span.name: span for span in spans()}
    for outer, inner in (("request", "parent"), ("parent", "child"), ("child", "query")):
        assert named[inner].parent.span_id == named[outer].context.span_id
    assert named["parent"].attributes["messaging.message.id"] == job.id


async def test_a_trace_follows_in_memory_jobs(spans):
    async with TaskQueue(middleware=[trace_job]) as queue:
        await check_one_trace(queue, spans)


async def test_a_trace_follows_stored_jobs(spans, store_url):
    worker = Worker(store_url, tasks=[parent, child], middleware=[trace_job], headers=trace_headers)
    async with DurableQueue(store_url, headers=trace_headers) as queue, worker:
        await check_one_trace(queue, spans)


async def test_errors_and_timeouts_mark_their_span_but_a_snooze_does_not(spans):
    endings = [Snooze(0), ValueError("no")]

    async def unlucky():
        if endings:
            raise endings.pop(0)
        await asyncio.Event().wait()

    async with TaskQueue(middleware=[trace_job], retries=1, backoff=0, timeout=0.2) as queue:
        with pytest.raises(JobTimeout):
            await (await queue.submit(unlucky))
    assert [(span.status.is_ok, span.status.description) for span in spans()] == [
        (True, None),
        (False, "no"),
        (False, "stopped"),
    ]


def test_nothing_is_stored_outside_a_trace():
    assert trace_headers() is None
