import contextlib
import io
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import pytest

from taskmill.cli.app import run

PATIENCE = 60


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return value


class Process(subprocess.Popen):
    """A real `taskmill` in a process group of its own."""

    def __init__(self, arguments, log, **streams):
        self.log = log
        with log.open("w") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output, **streams}
            # -P, because the installed command does not have the current folder on its path either.
            super().__init__([sys.executable, "-P", "-m", "taskmill", *arguments], start_new_session=True, **streams)

    @property
    def output(self):
        return self.log.read_text()

    def says(self, text, times=1):
        wait_for(lambda: self.output.count(text) >= times or self.poll() is not None)
        assert self.output.count(text) >= times, self.output

    def exit_code(self):
        return self.wait(PATIENCE)


@pytest.fixture
def until():
    return wait_for


@pytest.fixture
def free_port():
    """A port whose successor is free too."""
    while True:
        with socket.create_server(("127.0.0.1", 0)) as first, contextlib.suppress(OSError, OverflowError):
            port = first.getsockname()[1]
            socket.create_server(("127.0.0.1", port + 1)).close()
            return port


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch, sqlite_url):
    shutil.copy(Path(__file__).with_name("sample.py"), tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TASKMILL_STORE", sqlite_url)


@pytest.fixture
def each_store(store_url, monkeypatch):
    monkeypatch.setenv("TASKMILL_STORE", store_url)
    return store_url


@pytest.fixture
def cli(capsys, monkeypatch):
    """Runs a command in this process, which is much quicker than starting one."""

    def invoke(*arguments, stdin=""):
        monkeypatch.setattr(sys, "stdin", io.StringIO(stdin))
        capsys.readouterr()
        return Outcome(run(list(arguments)), *capsys.readouterr())

    return invoke


@pytest.fixture
def start(tmp_path):
    started = []

    def launch(*arguments, **streams):
        started.append(Process(arguments, tmp_path / f"output{len(started)}", **streams))
        return started[-1]

    yield launch
    for process in started:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@pytest.fixture
def result_of(cli):
    return lambda *call: cli("jobs", "submit", *call, "--max-wait", str(PATIENCE)).json
