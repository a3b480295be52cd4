"""Warm processes for `run_in="process"`.

A process job is a thread job whose thread talks to a process. So pickling stays off the loop, and stopping
the job is killing the process, which ends the thread's wait.
"""

import asyncio
import contextlib
import multiprocessing
import multiprocessing.util
import pickle
import signal
import threading
from time import monotonic
from typing import Any

from taskmill._core import process_main
from taskmill._core.errors import JobCrashed
from taskmill._core.job import Job
from taskmill._core.task import innermost

_EXIT_SECONDS = 0.2
"""How long a process gets to exit by itself before it is killed."""


class RemoteTraceback(Exception):
    """The traceback from the job's process, as the cause of its error."""


class _Child:
    def __init__(self, name: str, module: str | None) -> None:
        spawn = multiprocessing.get_context("spawn")
        self.pipe, far_end = spawn.Pipe()
        arguments = (far_end, module, callable(signal.getsignal(signal.SIGTERM)))
        self.process = spawn.Process(target=process_main.serve, args=arguments, name=name, daemon=True)
        with far_end:
            self.process.start()
        # At exit `multiprocessing` sends SIGTERM and waits, which this process might sit out.
        self._kill = multiprocessing.util.Finalize(None, self.process.kill, exitpriority=0)

    def end(self, patience: float = _EXIT_SECONDS) -> str:
        """Make sure that the process is gone, and say how it ended."""
        self.pipe.close()
        self.process.join(patience)
        self._kill()
        self.process.join()
        code = self.process.exitcode or 0
        with contextlib.suppress(ValueError):
            return f"was killed by {signal.Signals(-code).name}"
        return f"exited with code {code}"


class Processes:
    def __init__(self, name: str) -> None:
        self._name = f"taskmill-{name}"
        self._lock = threading.Lock()
        self._idle: list[_Child] = []
        self._busy: dict[Job, _Child] = {}
        self._killed: set[Job] = set()
        self._closed = False
        self.starting: set[Job] = set()
        """Jobs whose process is still starting. That time does not count against their timeout."""

    def call(self, job: Job) -> Any:
        """Run one attempt in a process. Blocks the calling thread."""
        task, reply = job._name, self._exchange(job)
        del job  # the error's traceback holds this frame, and must not keep its own handle alive
        return _unpack(task, *reply)

    def _exchange(self, job: Job) -> tuple[str, bytes, str | None]:
        inside = job._inside()
        try:
            call = pickle.dumps((job._fn, job._args, job._kwargs or {}), pickle.HIGHEST_PROTOCOL)
        except Exception as error:
            raise TypeError(f"{job._name} or its arguments cannot be pickled for a process: {error}") from error
        request = pickle.dumps((inside.id, inside.task, inside.attempt, inside.queue_name, call))
        child, cold = self._acquire(job)
        reply: tuple[str, bytes, str | None] | None = None
        try:
            if cold:
                child.pipe.recv_bytes()
                job._started = monotonic()
                self.starting.discard(job)
            child.pipe.send_bytes(request)
            while (message := pickle.loads(child.pipe.recv_bytes()))[0] == "progress":
                inside._publish(message[1])
            reply = message
        except EOFError, OSError:
            pass
        finally:
            never_started = job in self.starting
            ending = self._release(job, child, healthy=reply is not None)
        if reply is None:
            hint = "; a script must start its queue under `if __name__ == '__main__':`" * never_started
            raise JobCrashed(f"the process that ran {job._name} {ending}{hint}")
        return reply

    def kill(self, job: Job) -> None:
        with self._lock:
            if (child := self._busy.get(job)) is not None:
                self._killed.add(job)
                child.process.kill()

    def retire_one(self) -> None:
        with self._lock:
            child = self._idle.pop(0) if self._idle else None
        if child is not None:
            child.end()

    def close(self) -> None:
        """End the idle processes. Blocks until they are gone."""
        for child in self._dismiss():
            child.end()

    async def close_gently(self) -> None:
        """`close`, without holding up the loop while they exit."""
        children = self._dismiss()
        deadline = monotonic() + 2 * _EXIT_SECONDS
        try:
            while any(child.process.is_alive() for child in children) and monotonic() < deadline:
                await asyncio.sleep(0.002)
        finally:
            for child in children:
                child.end(patience=0)

    def _dismiss(self) -> list[_Child]:
        with self._lock:
            self._closed = True
            children, self._idle = self._idle, []
        for child in children:
            child.pipe.close()
        return children

    def _acquire(self, job: Job) -> tuple[_Child, bool]:
        while True:
            with self._lock:
                child = self._idle.pop() if self._idle else None
            if child is None or child.process.is_alive():
                break
            child.end()
        cold = child is None
        if child is None:
            self.starting.add(job)
            try:
                child = _Child(self._name, getattr(innermost(job._fn), "__module__", None))
            except BaseException:
                self.starting.discard(job)
                raise
        with self._lock:
            self._busy[job] = child
        if job._stop is not None:  # it was stopped before there was a process to kill
            self.kill(job)
        return child, cold

    def _release(self, job: Job, child: _Child, *, healthy: bool) -> str:
        """Keep the process or end it. Returns how it ended."""
        self.starting.discard(job)
        with self._lock:
            self._busy.pop(job, None)
            keep = healthy and job not in self._killed and not self._closed
            self._killed.discard(job)
            if keep:
                self._idle.append(child)
        return "" if keep else child.end()


def _unpack(task: str, kind: str, payload: bytes, trace: str | None) -> Any:
    try:
        value = pickle.loads(payload)
    except Exception as error:
        problem = TypeError(f"the {kind} of {task} cannot be unpickled from its process: {error}")
        raise problem from (RemoteTraceback(trace) if trace else error)
    if kind == "result":
        return value
    raise value from RemoteTraceback(trace)
