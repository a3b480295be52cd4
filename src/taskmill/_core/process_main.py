"""What runs inside a job process."""

import contextlib
import importlib
import inspect
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from contextvars import Context
from typing import Any

from taskmill._core.attempt import as_failure
from taskmill._core.context import CURRENT, JobContext
from taskmill._core.info import Progress


class _JobInProcess(JobContext):
    def __init__(self, send: Callable[[object], None], id: str, task: str, attempt: int, queue: str) -> None:
        self._send: Callable[[object], None] | None = send
        self.id, self.task, self.attempt, self.queue_name = id, task, attempt, queue

    def _publish(self, progress: Progress) -> None:
        if self._send is not None:
            self._send(("progress", progress))


def serve(pipe: Any, module: str | None) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    multiprocessing.current_process().daemon = False  # so that a job may start processes of its own
    if sys.platform != "win32":
        os.set_inheritable(pipe.fileno(), False)  # or a job's subprocess would hide this one's death
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    if module is not None:
        with contextlib.suppress(Exception):  # the job itself will report it
            importlib.import_module(module)
    lock = threading.Lock()

    def send(message: object) -> None:
        with lock:
            pipe.send_bytes(pickle.dumps(message))

    with contextlib.suppress(EOFError, OSError):
        send("ready")
        while True:
            *identity, call = pickle.loads(pipe.recv_bytes())
            job = _JobInProcess(send, *identity)
            reply = Context().run(_run, job, call)
            job._send = None
            for stream in (sys.stdout, sys.stderr):
                with contextlib.suppress(Exception):
                    stream.flush()
            send(reply)


def _run(job: JobContext, call: bytes) -> tuple[str, bytes, str | None]:
    CURRENT.set(job)
    kind, trace = "result", None
    try:
        fn, args, kwargs = pickle.loads(call)
        value = fn(*args, **kwargs)
        if inspect.iscoroutine(value):
            value.close()
            raise TypeError(f"{job.task} returned a coroutine, which cannot leave its process")
    except BaseException as error:
        kind, trace = "error", "\n" + "".join(traceback.format_exception(error)).rstrip()
        value = as_failure(error, job.task)
    try:
        return kind, pickle.dumps(value, pickle.HIGHEST_PROTOCOL), trace
    except Exception as error:
        problem = TypeError(f"the {kind} of {job.task} cannot be pickled from its process: {error}")
        return "error", pickle.dumps(problem), trace or ""


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    if parent is not None:
        parent.join()
        os._exit(1)
