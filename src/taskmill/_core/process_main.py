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


def serve(pipe: Any, module: str | None, parent_handles_sigterm: bool) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    multiprocessing.current_process().daemon = False  # so that a job may start processes of its own
    if sys.platform != "win32":
        if parent_handles_sigterm:
            _sit_out_sigterm()
        os.set_inheritable(pipe.fileno(), False)  # or a job's subprocess would hide this one's death
    _exit_with_parent()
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


def _sit_out_sigterm() -> None:
    """A service manager signals every process at once, and the parent may want its jobs to finish."""
    signal.signal(signal.SIGTERM, lambda *_: None)  # the job's own subprocesses would inherit SIG_IGN
    os.register_at_fork(after_in_child=lambda: signal.signal(signal.SIGTERM, signal.SIG_DFL))


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None

    def watch() -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    if sys.platform == "linux":
        import fcntl

        # The thread needs the GIL, which C code may hold for good. So the kernel also kills us when the pipe closes.
        fcntl.fcntl(parent.sentinel, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(parent.sentinel, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(parent.sentinel, fcntl.F_SETFL, os.O_ASYNC)
