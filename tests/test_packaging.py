"""The wheel, the sdist and a git URL, each installed in a fresh environment outside the checkout.

The dependencies are fetched once. Every install after that sees only them, so none can find taskmill in an index.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

import pytest

from tests.support.pages import run_script, scripts

pytestmark = pytest.mark.timeout(600)  # on a new Python, pip may have to compile the dependencies

ROOT = Path(__file__).parent.parent
BUILD_NEEDS = tomllib.loads((ROOT / "pyproject.toml").read_text())["build-system"]["requires"]
PACKAGE_FILES = {
    path.relative_to(ROOT / "src").as_posix()
    for path in (ROOT / "src/taskmill").rglob("*")
    if path.is_file() and "__pycache__" not in path.parts
}

USES_OF_EXTRAS = {
    "postgres": """
import taskmill
with taskmill.DurableQueue().blocking() as queue:
    assert queue.stats().waiting == 0
""",
    "dashboard": """
import asyncio, socket, taskmill
from taskmill.dashboard import create_app
import uvicorn

async def main():
    app = create_app(taskmill.TaskQueue(), authorize=lambda request: True)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(app))
        serving = asyncio.create_task(server.serve([listener]))
        for path in ("/memory", "/static/dashboard.css", "/metrics"):
            reader, writer = await asyncio.open_connection(*listener.getsockname())
            writer.write(f"GET {path} HTTP/1.0\\r\\nHost: localhost\\r\\n\\r\\n".encode())
            assert b" 200 " in await reader.readline(), path
            writer.close()
        server.should_exit = True
        await serving

asyncio.run(main())
""",
    "metrics": """
import asyncio, taskmill
from taskmill.telemetry.metrics import render_metrics
assert b"taskmill_" in asyncio.run(render_metrics(taskmill.TaskQueue()))
""",
    "tracing": """
import taskmill
from taskmill.telemetry.tracing import trace_job
with taskmill.TaskQueue(middleware=[trace_job]).blocking() as queue:
    assert queue.submit(len, "mill").result() == 4
""",
}


def run(*command, **settings):
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, **settings)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The wheel is built from the sdist, so it lacks whatever that does."""
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--outdir", folder, ROOT)
    [wheel], [sdist] = folder.glob("*.whl"), folder.glob("*.tar.gz")
    return {"wheel": wheel, "sdist": sdist}


@pytest.fixture(scope="module")
def dependencies(built, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dependencies")
    run(sys.executable, "-m", "pip", "wheel", "--wheel-dir", folder, f"{built['wheel']}[all]", *BUILD_NEEDS)
    (folder / built["wheel"].name).unlink()
    return folder


class Environment:
    def __init__(self, folder, dependencies):
        venv.create(folder / "venv", symlinks=True)
        self.folder = folder
        self.python = folder / "venv/bin/python"
        self._dependencies = dependencies

    def pip(self, *arguments):
        offline = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(self._dependencies)}
        command = sys.executable, "-m", "pip", "--python", self.python, *arguments, "--no-compile"
        run(*command, cwd=self.folder, env=os.environ | offline)

    def execute(self, code, store=""):
        variables = os.environ | {"TASKMILL_STORE": store}
        return subprocess.run([self.python, "-Ic", code], env=variables, capture_output=True, text=True)

    def output(self, code, store=""):
        done = self.execute(code, store)
        assert done.returncode == 0, done.stderr
        return done.stdout


@pytest.fixture
def environment(tmp_path, dependencies):
    return Environment(tmp_path, dependencies)


def git_url(sdist, folder):
    shutil.unpack_archive(sdist, folder, filter="data")
    [repository] = folder.iterdir()
    (repository / "PKG-INFO").unlink()
    git = "git", "-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"
    variables = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}  # set in hooks
    for command in (["init"], ["add", "."], ["commit", "--message=Release"]):
        run(*git, *command, cwd=repository, env=variables)
    return f"git+file://localhost{repository}"  # older pips refuse a URL without a host


@pytest.mark.parametrize(("source", "extras"), [("wheel", ""), ("sdist", ""), ("git", "[all]")])
def test_an_install_is_complete_and_runs_the_readme(source, extras, built, environment, tmp_path, request):
    url = git_url(built["sdist"], tmp_path / "git") if source == "git" else built[source].as_uri()
    environment.pip("install", f"taskmill{extras} @ {url}")

    listing = "import importlib.metadata as m, json; print(json.dumps([str(f) for f in m.files('taskmill')]))"
    installed = {name for name in json.loads(environment.output(listing)) if name.startswith("taskmill/")}
    assert installed == PACKAGE_FILES
    assert {"taskmill/py.typed", "taskmill/dashboard/templates/base.html"} < installed

    store = f"sqlite:///{tmp_path / 'tasks.db'}"
    examples = [example.values for example in scripts([ROOT / "README.md"])]
    assert examples
    for number, (script, files) in enumerate(examples):
        run_script(script, files, tmp_path / f"example-{number}", store, environment.python)

    command = environment.python.with_name("taskmill")
    run(command, "migrate", "--store", store, cwd=tmp_path)
    run(command, "status", "--store", store, cwd=tmp_path)
    if extras:
        for use in USES_OF_EXTRAS.values():
            environment.output(use, request.getfixturevalue("postgres_url"))


@pytest.mark.parametrize("extra", USES_OF_EXTRAS)
def test_a_missing_extra_names_a_command_that_adds_it(extra, built, environment, request):
    store = request.getfixturevalue("postgres_url") if extra == "postgres" else ""
    environment.pip("install", built["wheel"])

    error = environment.execute(USES_OF_EXTRAS[extra], store).stderr
    advice = re.search(r": pip (install .*)\n\Z", error)
    assert advice, error
    assert f"[{extra}]" in advice[1]

    environment.pip(*shlex.split(advice[1]))
    environment.output(USES_OF_EXTRAS[extra], store)
