"""procrastinate on its psycopg pool. It keeps finished jobs, but no result."""

import asyncio
import contextlib

from procrastinate import App, PsycopgConnector

from benchmarks.stored.contenders import Contender

CONCURRENCY = 16


class Queue(Contender):
    @contextlib.asynccontextmanager
    async def connected(self):
        self.app = App(connector=PsycopgConnector(conninfo=self.url, min_size=10))

        @self.app.task(name="job")
        async def job(item):
            return self.body(item)

        self.task = job
        async with self.app.open_async():
            if not await self.app.check_connection_async():
                await self.app.schema_manager.apply_schema_async()
            yield

    def submit(self, item):
        return self.task.defer_async(item=item)

    def submit_many(self, items):
        return self.task.batch_defer_async(*({"item": item} for item in items))

    async def waiting(self):
        return await self._count("todo")

    async def finished(self):
        return await self._count("succeeded")

    async def _count(self, status):
        query = "SELECT count(*) FROM procrastinate_jobs WHERE status = %(status)s"
        return (await self.app.connector.execute_query_one_async(query, status=status))["count"]

    @contextlib.asynccontextmanager
    async def working(self):
        running = asyncio.create_task(self.app.run_worker_async(concurrency=CONCURRENCY, install_signal_handlers=False))
        try:
            yield
        finally:
            running.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await running
