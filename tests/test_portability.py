"""taskmill runs with what only POSIX has taken away. That finds unconditional uses; it is no test on Windows."""

import subprocess
import sys

import pytest

# The standard library and the dependencies choose their own ways by platform, so they keep what they have taken.
WITHOUT_POSIX = """
import asyncio, builtins, os, signal, socket, sys, types

def view(module, *lacking, **changed):
    copy = types.ModuleType(module.__name__)
    vars(copy).update({name: value for name, value in vars(module).items() if name not in lacking}, **changed)
    return copy

def refuse(*arguments):
    raise NotImplementedError

class Sys:
    platform = "win32"
    def __getattr__(self, name):
        return getattr(sys, name)

VIEWS = {
    "sys": Sys(),
    "os": view(os, *'''fork register_at_fork getuid geteuid getgid setsid setpgid getpgid killpg nice uname sysconf
                     sched_getaffinity getloadavg wait4 WNOHANG O_CLOEXEC O_NOFOLLOW mkfifo chown pread'''.split()),
    "signal": view(signal, *'''SIGKILL SIGHUP SIGQUIT SIGUSR1 SIGUSR2 SIGCHLD SIGALRM SIGPIPE SIGSTOP SIGCONT
                             alarm setitimer pthread_kill pthread_sigmask siginterrupt'''.split()),
    "socket": view(socket, "AF_UNIX"),
}
MISSING = {"fcntl", "resource", "termios", "tty", "pty", "pwd", "grp", "posix", "syslog", "readline"}
real_import = builtins.__import__

def import_on_windows(name, globals=None, *rest, **more):
    if (globals or {}).get("__name__", "").startswith("taskmill"):
        if name in MISSING:
            raise ModuleNotFoundError(name)
        if name in VIEWS:
            return VIEWS[name]
    return real_import(name, globals, *rest, **more)

builtins.__import__ = import_on_windows
sys.modules["uvloop"] = None
asyncio.SelectorEventLoop.add_signal_handler = refuse
"""

EVERY_MODULE = """
import importlib, pkgutil, taskmill
for module in pkgutil.walk_packages(taskmill.__path__, "taskmill."):
    if module.name != "taskmill.__main__":
        importlib.import_module(module.name)
"""

EVERY_WAY_TO_RUN = """
import taskmill
from work import double

with taskmill.TaskQueue().blocking() as queue:
    assert queue.submit(asyncio.sleep, 0, 1).result() == 1
    assert queue.submit(double, 1).result() == 2
    assert queue.options(run_in="process").submit(double, 2).result() == 4

async def main():
    async with taskmill.DurableQueue() as queue, taskmill.Worker(tasks=[double]):
        assert await (await queue.submit(double, 3)) == 6

asyncio.run(main())
"""

THE_WORKER_COMMAND = """
import threading, taskmill
from taskmill.cli import main

def stop_after_one_job():
    with taskmill.DurableQueue().blocking() as queue:
        print(queue.submit("work.double", 4).result(), flush=True)
    os.kill(os.getpid(), signal.SIGINT)

threading.Thread(target=stop_after_one_job, daemon=True).start()
main()
"""


@pytest.fixture
def without_posix(tmp_path, sqlite_url, monkeypatch):
    monkeypatch.setenv("TASKMILL_STORE", sqlite_url)
    (tmp_path / "work.py").write_text("import taskmill\n@taskmill.task\ndef double(n: int) -> int: return 2 * n\n")

    def run(code, *arguments):
        command = [sys.executable, "-c", WITHOUT_POSIX + code, *arguments]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=90)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


def test_every_module_imports(without_posix):
    without_posix(EVERY_MODULE)


def test_jobs_run_on_the_loop_on_threads_in_processes_and_from_a_store(without_posix):
    without_posix(EVERY_WAY_TO_RUN)


@pytest.mark.parametrize("processes", ["1", "2"])
def test_the_worker_command_runs_a_job_and_stops_at_ctrl_c(without_posix, processes):
    assert without_posix(THE_WORKER_COMMAND, "worker", "work", "--processes", processes) == "8\n"
