"""Writes verdicts to the store in batches, and keeps trying until they are written."""

import asyncio
import logging
from collections.abc import Callable
from typing import NamedTuple

from taskmill._durable.site import Site
from taskmill._durable.wakeup import Wakeup
from taskmill._stores.errors import StoreError, StoreUnavailable
from taskmill._stores.procedures import finishing
from taskmill._stores.procedures.finishing import Verdict, Written, error_json
from taskmill._stores.sql import Procedure, Row

log = logging.getLogger("taskmill.worker")


_PER_COMMIT = 2000
_BYTES_PER_COMMIT = 16 << 20
_RETRY_SECONDS = 0.1
_LINGER_SECONDS = 0.005


class Entry(NamedTuple):
    verdict: Verdict
    group: str | None
    is_simple: bool
    """A completion whose row nobody else has reason to hold, so that it can be written without looking first."""
    progress: Row | None


class Recorder:
    def __init__(self, site: Site, on_written: Callable[[], None]) -> None:
        self._site = site
        self.store = site.session.store
        self._on_written = on_written
        self._entries: list[Entry] = []
        self._wakeup = Wakeup()
        self.unwritten: dict[str, int] = {}
        """The token of each job whose verdict is not yet in the store."""

    def add(self, entry: Entry, lingers: bool = False) -> None:
        """An entry that `lingers` waits a moment for a `write_before` to take it along."""
        if not self._entries:
            if lingers:
                asyncio.get_running_loop().call_later(_LINGER_SECONDS, self._wakeup.set)
            else:
                self._wakeup.set()
        self._entries.append(entry)
        self.unwritten[entry[0][0]] = entry[0][1]

    def hurry(self) -> None:
        self._wakeup.set()

    def add_verdict(self, verdict: Verdict) -> None:
        self.add(Entry(verdict, None, False, None))

    async def run(self) -> None:
        locked: list[Entry] = []
        while True:
            if not self._entries:
                await self._wakeup.wait(_RETRY_SECONDS if locked else None)
            batch = locked + self._take()
            try:
                locked = await self._write(batch) if batch else []
            except asyncio.CancelledError:
                self._entries[:0] = batch  # for the next `run`; writing a verdict twice changes nothing
                raise

    async def write_before[T](self, procedure: Procedure[T]) -> T:
        """Run a procedure, and first write the verdicts that wait, in its transaction, if all are simple."""
        if not self._entries or not all(entry[2] for entry in self._entries):
            return await self.store.write(procedure)
        batch = self._take()
        try:
            written, result = await self.store.write(_record_then(batch, procedure))
        except BaseException:
            self._entries[:0] = batch
            self._wakeup.set()
            raise
        self._note_written(batch, written)
        return result

    def _take(self) -> list[Entry]:
        batch = self._entries[:_PER_COMMIT]
        size = sum([len(entry[0][4] or "") for entry in batch])
        count = len(batch) if size <= _BYTES_PER_COMMIT else max(1, len(batch) * _BYTES_PER_COMMIT // size)
        del self._entries[:count]
        return batch[:count]

    async def _write(self, batch: list[Entry]) -> list[Entry]:
        """Returns the entries whose rows were locked."""
        careful = refused_before = False
        while True:
            try:
                written = await self.store.write(_record(batch, careful))
                break
            except Exception as error:
                careful = True
                if isinstance(error, StoreUnavailable) or not await self._store_takes_writes():
                    self._site.complain(error)
                    refused_before = False
                    await asyncio.sleep(_RETRY_SECONDS)
                elif len(batch) > 1:  # one bad row must fail only its own job
                    return await self._write(batch[: len(batch) // 2]) + await self._write(batch[len(batch) // 2 :])
                elif refused_before:
                    return await self._write_refusal(batch[0], error)
                else:
                    refused_before = True  # the store may have mended just now
        return self._note_written(batch, written)

    def _note_written(self, batch: list[Entry], written: Written) -> list[Entry]:
        store, unwritten = self.store, self.unwritten
        locked = {verdict.id for verdict in written.locked}
        for entry in batch:
            id, token = entry[0][:2]
            if unwritten.get(id) == token and id not in locked:
                del unwritten[id]
        store.hint("done")
        if written.requeued:
            store.hint("work")
        if written.signalled:
            store.hint("chores")
        self._on_written()
        return [entry for entry in batch if entry.verdict.id in locked] if locked else []

    async def _store_takes_writes(self) -> bool:
        """An error that no row causes, such as a changed password, must not be taken for a job's own."""
        try:
            await self.store.write(finishing.finish([("", 0, "failed", "", None)]))
        except StoreError:
            return False
        return True

    async def _write_refusal(self, entry: Entry, error: Exception) -> list[Entry]:
        id, token, _, detail, *_ = entry.verdict
        if detail == StoreError.__name__ and entry.progress is None:
            self._site.complain(error)  # not even the refusal can be written, so the fault is the store's
            return [entry]
        log.error("the store refused the outcome of job %s: %s", id, error, extra={"job_id": id})
        refusal = Verdict(id, token, "failed", "StoreError", error_json("StoreError", str(error)))
        left = await self._write([Entry(refusal, None, False, None)])
        return [entry] if left else []


def _record_then[T](batch: list[Entry], procedure: Procedure[T]) -> Procedure[tuple[Written, T]]:
    return (yield from _record(batch, careful=False)), (yield from procedure)


def _record(batch: list[Entry], careful: bool) -> Procedure[Written]:
    yield from finishing.report_progress(
        list({entry[3][0]: entry[3] for entry in batch if entry[3] is not None}.values())
    )
    if careful or not all(entry[2] for entry in batch):
        return (yield from finishing.write_verdicts([entry[0] for entry in batch]))
    signalled = yield from finishing.finish([entry[0][:5] for entry in batch], [entry[1] for entry in batch])
    return Written([], False, signalled)
