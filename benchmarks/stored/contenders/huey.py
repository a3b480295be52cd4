"""huey on SQLite, with fsync and results on. Its calls block the loop, and one worker thread is its fastest."""

import contextlib

from huey import SqliteHuey

from benchmarks.stored.contenders import Contender


class Queue(Contender):
    @contextlib.asynccontextmanager
    async def connected(self):
        self.huey = SqliteHuey(filename=self.url.removeprefix("sqlite:///"), fsync=True)

        @self.huey.task(name="job")
        def job(item):
            return self.body(item)

        self.task = job
        with contextlib.closing(self.huey.storage):
            yield

    async def submit(self, item):
        return self.task(item)

    async def submit_many(self, items):
        return self.task.map([(item,) for item in items])

    async def waiting(self):
        return self.huey.pending_count()

    async def finished(self):
        return self.huey.result_count()

    @contextlib.asynccontextmanager
    async def working(self):
        consumer = self.huey.create_consumer(workers=1, periodic=False)
        consumer.start()
        try:
            yield
        finally:
            consumer.stop(graceful=True)
