import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import httpx
import pytest


@pytest.fixture
def holding(cli, start, until):
    """Starts a worker and has it run a job that lasts until the file `release` exists."""

    def begin(*options, task="hold"):
        id = cli("jobs", "submit", task).out.strip()
        worker = start("worker", "sample", *options)
        until(Path("holding").exists)
        return worker, lambda: cli("jobs", "show", id, "--json").json

    return begin


def pids(cli):
    return {worker["pid"] for worker in cli("workers", "--json").json}


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return bool(state.strip()) and "Z" not in state


def test_the_first_signal_lets_running_jobs_finish(each_store, holding, cli):
    worker, job = holding()
    worker.terminate()
    worker.says("stopping once")
    Path("release").touch()
    assert worker.exit_code() == 0
    assert job()["result"] == "released"
    assert pids(cli) == set()


@pytest.mark.parametrize("processes", ["1", "2"])
def test_the_second_signal_gives_jobs_back(each_store, holding, processes):
    worker, job = holding("--grace", "1h", "--processes", processes)
    worker.send_signal(signal.SIGINT)
    worker.says("stopping once")
    worker.send_signal(signal.SIGINT)
    assert worker.exit_code() == 0
    assert (job()["status"], job()["failed_attempts"]) == ("waiting", [])
    assert "Traceback" not in worker.output


def test_jobs_go_back_when_the_grace_period_ends(holding):
    worker, job = holding("--grace", "100ms")
    worker.terminate()
    assert worker.exit_code() == 0
    assert job()["status"] == "waiting"


def test_repeated_signals_end_a_worker_whose_loop_is_blocked(holding, until):
    worker, _ = holding(task="block")
    until(lambda: worker.terminate() or worker.poll() is not None)
    assert worker.exit_code() == 1


def test_a_signal_ends_a_start_that_hangs(start, until):
    worker = start("worker", "sample", "--lifespan", "sample:never_ready")
    until(Path("holding").exists)
    worker.terminate()
    assert worker.exit_code() == 0
    assert "Traceback" not in worker.output


def test_a_thread_left_by_a_job_does_not_hold_up_the_exit(start, result_of):
    worker = start("worker", "sample")
    result_of("linger")
    worker.terminate()
    assert worker.exit_code() == 0
    assert "a thread that the tasks started" in worker.output


def test_the_options_reach_the_worker(start, cli, result_of, monkeypatch, tmp_path, free_port):
    other = f"sqlite:///{tmp_path}/other.db"
    options = f"-q default=3,extra --lifespan sample:resources --log-format JSON --metrics-port {free_port}"
    worker = start("--store", other, "worker", "sample", "--retention", "forever", *options.split())
    monkeypatch.setenv("TASKMILL_STORE", other)
    assert result_of("resource") == "from the lifespan"
    assert result_of("default_store") == other
    id = cli("jobs", "submit", "echo", "--wait", "--json").json["id"]
    assert cli("workers", "--json").json[0]["slots"] == {"default": 3, "extra": 16}
    metrics = httpx.get(f"http://127.0.0.1:{free_port}/metrics", trust_env=False).text
    assert 'taskmill_job_events_total{event="completed",queue="default",task="resource"} 1.0' in metrics
    assert 'taskmill_worker_slots{queue="default"} 3.0' in metrics
    worker.terminate()
    assert worker.exit_code() == 0
    assert Path("left").exists()
    [record] = [record for record in map(json.loads, worker.output.splitlines()) if record["logger"] == "sample"]
    assert (record["job_id"], record["task"]) == (id, "echo")


SCRIPT = """
from taskmill import DurableQueue, task

@task
def answer():
    return 42

if __name__ == "__main__":
    print(DurableQueue().blocking().submit(answer).result(60))
"""


@pytest.mark.parametrize(("path", "is_package"), [("tools/my-jobs.py", False), ("src/shop/tasks.py", True)])
def test_a_file_has_the_task_names_that_it_has_as_a_script(start, path, is_package):
    file = Path(path)
    file.parent.mkdir(parents=True)
    file.write_text(SCRIPT)
    if is_package:
        file.with_name("__init__.py").touch()
    start("worker", path)
    assert subprocess.run([sys.executable, path], capture_output=True, text=True).stdout == "42\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("missing.tasks", "there is no module 'missing.tasks'"),
        ("missing.py", "there is no Python file 'missing.py'"),
        ("missing --processes 3", "there is no module 'missing'"),
        ("sample:app", "name the module alone"),
        ("os.py", "already means"),
        ("json", "no task"),
        ("sample --queue mail=many", "NAME=SLOTS"),
        ("sample --queue mail:8", "NAME=SLOTS"),
        ("sample --queue mail,8", "NAME=SLOTS"),
        ("sample,missing", "there is no module 'missing'"),
        ("sample --lease soon", "lease must be a duration"),
        ("sample --lifespan sample:nothing", "nothing named 'nothing'"),
        ("sample --log-level loud", "log level must be"),
        ("sample --django", "DJANGO_SETTINGS_MODULE"),
    ],
)
def test_a_mistake_is_one_line(start, monkeypatch, arguments, message):
    monkeypatch.delenv("DJANGO_SETTINGS_MODULE", raising=False)
    Path("os.py").touch()
    worker = start("worker", *arguments.split())
    assert worker.exit_code() == 2
    [line] = worker.output.splitlines()
    assert message in line


def test_an_error_in_the_users_module_has_its_traceback_once(start):
    Path("broken.py").write_text("import not_installed_anywhere\n")
    worker = start("worker", "broken", "--processes", "2")
    assert worker.exit_code() == 1
    assert worker.output.count('broken.py", line 1') == 1


def test_a_metrics_port_in_use_is_one_line(start):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        worker = start("worker", "sample", "--metrics-port", str(taken.getsockname()[1]))
        assert worker.exit_code() == 1
    [line] = worker.output.splitlines()
    assert "already in use" in line


def test_a_dead_child_is_replaced_and_children_end_with_their_parent(start, cli, until, result_of, free_port):
    parent = start("worker", "sample", "--processes", "2", "--metrics-port", str(free_port))
    parent.says(" serves ", times=2)
    first = pids(cli)
    assert result_of("in_process") in first
    assert "taskmill_worker_slots" in httpx.get(f"http://127.0.0.1:{free_port + 1}/metrics", trust_env=False).text
    os.kill(min(first), signal.SIGKILL)
    parent.says(" serves ", times=3)
    everyone = pids(cli) | first
    assert len(everyone) == 3
    parent.kill()
    until(lambda: not any(map(is_running, everyone)))


def test_a_child_that_keeps_failing_is_restarted_ever_more_slowly(start):
    parent = start("worker", "sample", "--processes", "2", "--lifespan", "sample:only_once")
    parent.says("another starts in 0.5 s")
    parent.says("another starts in 1.0 s")
    parent.terminate()
    assert parent.exit_code() == 0


def test_ctrl_c_to_the_whole_group_counts_as_one_signal(holding):
    parent, job = holding("--processes", "2")
    parent.says(" serves ", times=2)
    os.killpg(parent.pid, signal.SIGINT)
    parent.says("the worker has stopped")  # the idle one
    Path("release").touch()
    assert parent.exit_code() == 0
    assert job()["result"] == "released"
    assert "stopping now" not in parent.output


DJANGO_TASKS = """
from asgiref.sync import sync_to_async
from django.contrib.contenttypes.models import ContentType  # needs django.setup()
from django.db import connection
from taskmill import task

@task(name="backend")
def backend():
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_backend_pid()")
        return cursor.fetchone()[0]

@task(name="async_backend")
async def async_backend():
    return await sync_to_async(backend)()
"""


def test_django_jobs_do_not_inherit_old_connections(start, result_of, postgres_url, monkeypatch):
    url = httpx.URL(postgres_url)
    database = {"NAME": url.path[1:], "USER": url.username, "PASSWORD": url.password, "HOST": url.host}
    database |= {"PORT": url.port or "", "ENGINE": "django.db.backends.postgresql"}
    Path("site_settings.py").write_text(
        f"INSTALLED_APPS = ['django.contrib.contenttypes']\nDATABASES = {{'default': {database!r}}}\n"
    )
    Path("site_tasks.py").write_text(DJANGO_TASKS)
    monkeypatch.setenv("DJANGO_SETTINGS_MODULE", "site_settings")
    start("worker", "site_tasks", "--django", "--queue", "default=1").says(" serves ")
    assert len({result_of(name) for name in ["backend", "async_backend"] * 2}) == 4


def test_django_tasks_without_the_flag_name_it(start, monkeypatch):
    monkeypatch.delenv("DJANGO_SETTINGS_MODULE", raising=False)
    Path("site_tasks.py").write_text(DJANGO_TASKS)
    worker = start("worker", "site_tasks")
    assert worker.exit_code() == 1
    assert worker.output.endswith("add --django\n")


TRACING_SETUP = """
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from taskmill import task

trace.set_tracer_provider(TracerProvider())

@task(name="trace_id")
def trace_id():
    return str(trace.get_current_span().get_span_context().trace_id)
"""


async def test_a_trace_continues_in_the_worker_process(start, each_store):
    from opentelemetry.sdk.trace import TracerProvider

    from taskmill import DurableQueue
    from taskmill.telemetry.tracing import trace_headers

    Path("traced.py").write_text(TRACING_SETUP)
    start("worker", "traced", "--trace")
    async with DurableQueue(headers=trace_headers) as queue:
        with TracerProvider().get_tracer("test").start_as_current_span("request") as request:
            job = await queue.submit("trace_id")
        assert await job == str(request.get_span_context().trace_id)
