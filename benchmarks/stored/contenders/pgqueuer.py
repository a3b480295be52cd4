"""pgqueuer on asyncpg, with logged tables and no cap on running jobs. It logs each outcome, but keeps no result."""

import asyncio
import contextlib

import asyncpg
import msgspec
from pgqueuer import Queries, QueueManager

from benchmarks.stored.contenders import Contender

BATCH = 500


class Queue(Contender):
    @contextlib.asynccontextmanager
    async def connected(self):
        """Whether a pool or one connection is faster depends on the trial."""
        if hasattr(self.kind, "model_validate_json"):
            self.encode, self.decode = self.kind.__pydantic_serializer__.to_json, self.kind.model_validate_json
        else:
            self.encode, self.decode = msgspec.json.encode, msgspec.json.decode
        async with contextlib.AsyncExitStack() as stack:
            self.reader = await asyncpg.connect(self.url)
            stack.push_async_callback(self.reader.close)
            if self.settings.get("pool"):
                pool = await stack.enter_async_context(asyncpg.create_pool(self.url))
                self.queries = Queries.from_asyncpg_pool(pool)
            else:
                connection = await asyncpg.connect(self.url)
                stack.push_async_callback(connection.close)
                self.queries = Queries.from_asyncpg_connection(connection)
            if not await self.queries.has_table("pgqueuer"):
                await self.queries.install()
            yield

    def submit(self, item):
        return self.queries.enqueue("job", self.encode(item))

    def submit_many(self, items):
        return self.queries.enqueue(["job"] * len(items), list(map(self.encode, items)), [0] * len(items))

    async def waiting(self):
        return await self.reader.fetchval("SELECT count(*) FROM pgqueuer WHERE status = 'queued'")

    async def finished(self):
        return await self.reader.fetchval(
            "SELECT count(*) FROM pgqueuer_log WHERE status IN ('successful', 'exception')"
        )

    @contextlib.asynccontextmanager
    async def working(self):
        manager = QueueManager(self.queries)

        @manager.entrypoint("job")
        async def run(job):
            self.body(self.decode(job.payload))

        running = asyncio.create_task(manager.run(batch_size=BATCH))
        try:
            yield
        finally:
            manager.shutdown.set()
            await running
