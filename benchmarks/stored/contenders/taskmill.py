"""taskmill, on default settings."""

import contextlib

from benchmarks.stored.contenders import Contender
from taskmill import DurableQueue, Worker, task


class Queue(Contender):
    @contextlib.asynccontextmanager
    async def connected(self):
        body, kind = self.body, self.kind

        @task(name="job")
        async def job(item: kind) -> int:
            return body(item)

        self.task = job
        async with DurableQueue(self.url) as self.queue:
            yield

    def submit(self, item):
        return self.queue.submit(self.task, item)

    def submit_many(self, items):
        return self.queue.submit_many(self.task, items)

    async def waiting(self):
        return await self.queue.count(task=self.task, status="waiting")

    async def finished(self):
        return await self.queue.count(task=self.task, status=["completed", "failed"])

    def working(self, *other_tasks):
        return Worker(self.url, tasks=[self.task, *other_tasks])
