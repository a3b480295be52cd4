"""Functions that job processes import."""

import os
import signal
import threading
import time
from pathlib import Path

from taskmill import current_job


class NeedsTwoArguments(Exception):
    def __init__(self, first, second):
        super().__init__(first)


def pid(*_):
    return os.getpid()


def divide(a, b):
    return a / b


def hang(marker):
    Path(marker).write_text(str(os.getpid()))
    time.sleep(60)


def describe():
    job = current_job()
    job.report(1, 2, "half")
    return job.id, job.attempt, job.queue_name


def die_once(marker):
    if not Path(marker).exists():
        Path(marker).touch()
        os._exit(1)
    return current_job().attempt


def misbehave(how):
    match how:
        case "exit":
            os._exit(3)
        case "signal":
            os.kill(os.getpid(), signal.SIGKILL)
        case "system_exit":
            raise SystemExit(4)
        case "result":
            return threading.Lock()
        case "error":
            raise ValueError(threading.Lock())
        case "unloadable_error":
            raise NeedsTwoArguments(1, 2)
        case "submit":
            return current_job().queue
