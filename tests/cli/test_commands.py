import asyncio
import json
import os
import pty
import re
import signal
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import httpx
import pytest

import taskmill
from taskmill import DurableQueue, Worker
from taskmill.telemetry import diagnosis
from tests.cli import sample

READING = ["status", "top", "health", "jobs", "jobs show 1", "queues", "workers", "schedules", "prune", "dashboard"]


@pytest.fixture
def ids(each_store):
    """One completed job, two failed ones, and three that wait in the queue `mail`."""

    async def fill():
        async with DurableQueue() as queue:
            done = await queue.options(key="k").submit(sample.echo, sample.HOSTILE)
            failed = await queue.submit_many(sample.boom, [sample.HOSTILE, "plain"])
            await Worker(tasks=[sample.echo, sample.boom]).drain(skip_delays=True)
            waiting = [await queue.submit(sample.mail) for _ in range(3)]
            await queue.add_schedule("nightly", sample.mail, cron="0 3 * * *")
            return {"done": done.id, "failed": [job.id for job in failed], "waiting": [job.id for job in waiting]}

    return asyncio.run(fill())


def listed(cli, *filters):
    return sorted(job["id"] for job in cli("jobs", "list", "--json", *filters).json)


def test_status_counts_jobs_and_says_why_they_are_stuck(cli, ids):
    state = cli("status", "--json").json
    assert (state["waiting"], state["completed"], state["queues"]["default"]["failed"]) == (3, 1, 2)
    assert [(group["task"], group["count"]) for group in state["failures"]] == [("boom", 2)]
    shown = cli("status").out
    assert re.search(r"^default +0 +0 +2 +1 ", shown, re.MULTILINE)
    assert "no worker serves mail, which has 3 jobs waiting" in shown
    cli("queues", "pause", "mail")
    assert "taskmill queues resume mail" in cli("status").out
    cli("queues", "resume", "mail")
    assert "paused" not in cli("status").out


def test_jobs_are_filtered_and_paged(cli, ids):
    assert listed(cli, "--status", "Failed, timed-out") == listed(cli, "--error", "ValueError") == ids["failed"]
    assert listed(cli, "--queue", "mail") == listed(cli, "--task", "mail") == ids["waiting"]
    assert listed(cli, "--key", "k") == [ids["done"]]
    page = cli("jobs", "list", "-n", "3")
    assert all(id in page.out for id in ids["waiting"])
    assert listed(cli, "--before", page.err.split()[-1]) == [ids["done"], *ids["failed"]]
    assert "did you mean 'boom'?" in cli("jobs", "list", "--task", "bom").err
    assert re.search(r"2 +boom +ValueError: plain", cli("jobs", "failures").out)


def test_a_job_is_shown_in_full_with_users_text_as_text(cli, ids):
    id = ids["failed"][0]
    shown = cli("jobs", "show", f" {id.upper()} ").out
    assert r"ValueError: [bold]x[/bold] :smile: \x1b[2J\x9b\u202e" in shown
    assert "attempt 2 raised ValueError" in shown
    assert "raise ValueError(message)" in shown
    as_json = cli("jobs", "show", id, "--json")
    assert as_json.json["args"] == [sample.HOSTILE]
    assert [failed["error"]["type"] for failed in as_json.json["failed_attempts"]] == ["ValueError"] * 2
    assert not set("\x1b\x9b\u202e") & set(shown + as_json.out + cli("jobs", "show", ids["done"]).out)


def test_retry_and_abort_by_id_go_on_past_a_refusal(cli, ids):
    retry = cli("jobs", "retry", ids["done"], "unknown", ids["failed"][0])
    assert (retry.code, retry.out, len(retry.err.splitlines())) == (1, "Retried 1 job.\n", 2)
    assert listed(cli, "--status", "failed") == ids["failed"][1:]
    abort = cli("jobs", "abort", ids["done"], ids["waiting"][0])
    assert (abort.code, abort.out) == (1, "Aborted 1 job.\n")
    assert listed(cli, "--status", "cancelled") == ids["waiting"][:1]


@pytest.mark.parametrize(
    ("command", "question", "status"),
    [
        ("jobs retry --task boom", "Retry 2 jobs?", "failed"),
        ("jobs abort --all", "Abort 3 jobs?", "waiting"),
        ("queues clear mail", "Cancel 3 jobs?", "waiting"),
    ],
)
def test_a_bulk_change_shows_its_count_and_asks(cli, ids, command, question, status):
    for answer in ("n\n", "\n", ""):
        declined = cli(*command.split(), stdin=answer)
        assert declined.code == 1
        assert question in declined.err
    assert "--yes" in declined.err
    assert listed(cli, "--status", status) == ids[status]
    assert cli(*command.split(), stdin=" Y\n").code == 0
    assert listed(cli, "--status", status) == []


def test_yes_skips_the_question_and_prune_deletes_only_what_it_is_told(cli, ids):
    assert cli("jobs", "abort", "--queue", "mail", "--yes") == (0, "Aborted 3 jobs.\n", "")
    assert cli("prune").out == "Deleted 0 jobs.\n"
    assert cli("prune", "--older-than", "0").out == "Deleted 4 jobs.\n"
    assert listed(cli) == ids["failed"]
    assert cli("prune", "--older-than", "0", "--status", "failed").out == "Deleted 2 jobs.\n"


def test_queues_are_configured_and_tasks_moved(cli, ids):
    def settings(name):
        [queue] = [queue for queue in cli("queues", "--json").json if queue["name"] == name]
        return queue["order"], queue["limit"], queue["rate"], queue["waiting"]

    cli("queues", "configure", "mail", "--order", "LIFO", "--limit", "4", "--rate", "100 / min")
    assert settings("mail") == ("lifo", 4, [100, 60], 3)
    cli("queues", "configure", "mail", "--limit", "none", "--rate", "5/2.5s")
    assert settings("mail") == ("lifo", None, [5, 2.5], 3)
    assert "Moved 3 jobs" in cli("queues", "move", "mail", "slow").out
    assert settings("slow") == ("fifo", None, None, 3)
    assert "MOVED TASK" in cli("queues").out
    cli("queues", "move", "mail", "--reset")
    assert cli("status", "--json").json["routes"] == {}


@pytest.mark.parametrize("command", ["pause Mail", "resume mial", "clear mial", "configure mial --limit 1"])
def test_a_misspelt_queue_is_refused(cli, ids, command):
    outcome = cli("queues", *command.split())
    assert (outcome.code, outcome.out) == (1, "")
    assert "did you mean 'mail'?" in outcome.err
    assert [queue["name"] for queue in cli("queues", "--json").json] == ["default", "mail"]


def test_a_queue_can_be_set_up_before_its_first_use(cli, ids):
    assert cli("queues", "pause", "mail2", "--new") == (0, "Paused mail2.\n", "")
    assert cli("queues", "configure", "video", "--rate", "5 per Minute").code == 0
    queues = cli("status", "--json").json["queues"]
    assert (queues["mail2"]["paused"], queues["video"]["rate"]) == (True, [5, 60])


def test_a_filter_that_matches_nothing_suggests_what_was_meant(cli, ids):
    cli("jobs", "submit", "shop.tasks.charge")
    assert "did you mean 'shop.tasks.charge'?" in cli("jobs", "--task", "Charge").err
    assert "did you mean 'ValueError'?" in cli("jobs", "retry", "--error", "valueerror").err
    assert "no worker has the id 'nobody'" in cli("jobs", "--worker", "nobody").err


def test_commands_are_understood_as_people_type_them(cli, ids):
    assert cli("jobs", "abort", ",\n".join(ids["waiting"] * 2)).out == "Aborted 3 jobs.\n"
    assert sorted(job["id"] for job in cli("--json", "Jobs", "--status", "Canceled").json) == ids["waiting"]
    for pasted in ('"{}",', "{}]:", "http://localhost:8765/jobs/{}"):
        assert cli("jobs", "show", pasted.format(ids["done"]), "--json").json["id"] == ids["done"]
    assert cli("jobs", "retry", ",").code == 1
    assert listed(cli, "--status", "failed") == ids["failed"]
    assert cli("help", "jobs") == cli("jobs", "--help")
    assert "failures" in cli("jobs", "-h").out


def test_status_names_slow_jobs_and_queues_that_are_behind(cli, start, until, monkeypatch):
    held = [cli("jobs", "submit", "hold").out.strip() for _ in range(2)]
    start("worker", "sample", "--queue", "default=1")
    until(Path("holding").exists)
    for limit in ("NEVER_SLOW_SECONDS", "SLOW_WITHOUT_HISTORY_SECONDS", "LONG_WAIT_SECONDS"):
        monkeypatch.setattr(diagnosis, limit, -1 if limit == "LONG_WAIT_SECONDS" else 0)
    until(lambda: "behind, with 1 job waiting: add workers or slots" in cli("status").out)
    assert f"taskmill jobs show {held[0]}" in cli("status").out


def test_schedules_are_listed_paused_and_removed(cli, ids):
    assert "0 3 * * *" in cli("schedules").out
    for action, paused in (("pause", [True]), ("resume", [False]), ("remove", [])):
        assert cli("schedules", action, "nightly").code == 0
        assert [schedule["paused"] for schedule in cli("schedules", "--json", "list").json] == paused


def test_commands_reach_a_running_worker(each_store, cli, start, until, result_of):
    cli("migrate")
    assert cli("health") == (0, "ok\n", "")
    assert cli("health", "--local").code == 1
    start("worker", "sample").says(" serves ")
    assert cli("health", "--local", "--queue", "mail", "--json").json == {"healthy": True, "problems": []}
    assert "no worker serves video" in cli("health", "--queue", "video").err

    assert result_of("echo") == [[], {}]
    assert result_of("echo", "[1, [2]]") == [[1, [2]], {}]
    assert result_of("echo", '{"fn": 1}') == [[], {"fn": 1}]
    assert result_of("echo", '"text"') == [["text"], {}]
    assert cli("jobs", "submit", "echo", "-", "--wait", stdin="7").json == [[7], {}]
    failed = cli("jobs", "submit", "boom", '"no"', "--wait")
    assert (failed.code, failed.out) == (1, "")
    assert "failed: ValueError: no" in failed.err
    unknown = cli("jobs", "submit", "ecko", "--max-wait", "50ms")
    assert unknown.code == 1
    assert "did you mean 'echo'?" in unknown.err
    assert "is still waiting" in unknown.err
    assert "no worker knows that task" in cli("status").out

    [worker] = cli("workers", "--json").json
    assert cli("workers", "resize", worker["id"], "mail", "2").code == 0
    until(lambda: "mail=0/2" in cli("workers").out)


def test_submit_takes_job_options(cli):
    options = ["--queue", "slow", "--priority", "5", "--delay", "1h", "--key", "k"]
    job = cli("jobs", "submit", "echo", "--json", *options).json
    assert (job["queue"], job["priority"], job["key"], job["status"]) == ("slow", 5, "k", "waiting")
    assert cli("jobs", "submit", "echo", *options).out.strip() == job["id"]


def test_health_fails_on_a_long_wait_unless_the_queue_is_paused(cli, ids):
    assert cli("health", "--max-wait", "1h").code == 0
    assert "mail has 3 jobs ready" in cli("health", "--max-wait", "0.001ms").err
    cli("queues", "pause", "mail")
    assert cli("health", "--max-wait", "0.001ms").code == 0


def test_health_gives_up_on_a_server_that_never_answers(cli):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"postgresql://user:secret@127.0.0.1:{silent.getsockname()[1]}/jobs"
        outcome = cli("health", "--store", url, "--timeout", "0.2", "--json")
    assert outcome.code == 1
    assert "did not answer" in json.loads(outcome.out)["problems"][0]
    assert "secret" not in outcome.out + outcome.err


def test_the_printed_sql_makes_a_working_store(cli):
    sql = cli("migrate", "--sql").out
    assert not Path("tasks.db").exists()
    with closing(sqlite3.connect("tasks.db")) as database:
        database.executescript(sql)
    assert cli("jobs", "--json").json == []


@pytest.mark.parametrize("place", range(3))
def test_the_store_can_stand_anywhere(cli, place):
    cli("jobs", "submit", "echo", "--store", "sqlite:///other.db")
    words = ["jobs", "list", "--json"]
    words[place:place] = ["--store", "sqlite:///other.db"]
    assert len(cli(*words).json) == 1


@pytest.mark.parametrize("command", READING)
def test_a_mistyped_path_makes_no_file(cli, command):
    outcome = cli(*command.split())
    assert outcome.code == 1
    assert "there is no store at" in outcome.err
    assert not Path("tasks.db").exists()


def test_only_migrate_and_submit_create_a_schema(each_store, cli):
    Path("tasks.db").touch()
    for command in READING:
        outcome = cli(*command.split())
        assert outcome.code == 1
        assert "has no taskmill schema" in outcome.err
    assert "created or upgraded the store" in cli("jobs", "submit", "echo").err
    assert "created" not in cli("jobs", "submit", "echo").err
    assert "was already up to date" in cli("migrate").out


def test_a_path_with_escapes_is_found(cli):
    assert "is now up to date" in cli("migrate", "--store", "sqlite:///50%25%3F.db").out
    assert cli("health", "--store", "sqlite:///50%25%3F.db").code == 0


@pytest.mark.parametrize(
    ("command", "code", "lines"),
    [
        ("status >&-", 0, 0),
        ("jobs abort --all <&-", 1, 2),
        ("jobs submit echo - <&-", 2, 1),
        ("health >/dev/full", 1, 1),
        ("status >/dev/full", 1, 1),
        ("jobs", 0, 0),
    ],
)
def test_a_closed_full_or_ascii_stream_gives_no_traceback(cli, monkeypatch, command, code, lines):
    cli("jobs", "submit", "tâche")
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    done = subprocess.run(["sh", "-c", f'"$0" -m taskmill {command}', sys.executable], capture_output=True, text=True)
    assert (done.returncode, len(done.stderr.splitlines())) == (code, lines), done.stderr


@pytest.mark.parametrize("command", ["health", "top --json"])
def test_a_pipe_that_nobody_reads_ends_a_command_quietly(cli, start, monkeypatch, command):
    cli("migrate")
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    reader, writer = os.pipe()
    os.close(reader)
    process = start(*command.split(), stdout=writer)
    os.close(writer)
    assert (process.exit_code(), process.output) == (1, "")


@pytest.mark.parametrize(
    ("command", "code", "message"),
    [
        ("stats", 2, "No such command"),
        ("status --store tasks.db", 2, "sqlite:///tasks.db"),
        ("status postgresql://user:secret@host/db", 2, "user:***@host"),
        ("jobs list --status broken", 2, "'waiting'"),
        ("jobs show nothing", 1, "is not in the store"),
        ("jobs submit echo {name:1}", 2, "not JSON"),
        ("jobs submit echo NaN", 2, "argument 1"),
        ("jobs retry", 2, "say which jobs"),
        ("jobs retry 1 --all", 2, "not both"),
        ("jobs retry --status running", 2, "can be retried"),
        ("queues configure mail", 2, "say what to change"),
        ("queues configure mail --rate 10", 2, "10/s"),
        ("queues move mail", 2, "--reset"),
        ("schedules pause nothing", 1, "no schedule named"),
        ("workers resize nobody mail 1", 1, "no running worker"),
        ("top", 2, "needs a terminal"),
        ("top --interval 0", 2, "above zero"),
    ],
)
def test_a_mistake_is_one_line(cli, command, code, message):
    cli("migrate")
    outcome = cli(*command.split())
    [line] = [line for line in outcome.err.splitlines() if not line.startswith("note:")]
    assert (outcome.code, outcome.out) == (code, "")
    assert message in line


def test_a_missing_extra_is_named(cli):
    cli("migrate")
    for library, command, extra in [
        ("starlette", "dashboard", "dashboard"),
        ("prometheus_client", "worker sample --metrics-port 1", "metrics"),
        ("opentelemetry", "worker sample --trace", "tracing"),
    ]:
        script = f"import sys; sys.modules[{library!r}] = None; from taskmill.cli import main; main()"
        done = subprocess.run([sys.executable, "-c", script, *command.split()], capture_output=True, text=True)
        [line] = done.stderr.splitlines()
        assert done.returncode == 1
        assert f"pip install 'taskmill[{extra}]'" in line


def test_help_loads_nothing_heavy():
    done = subprocess.run([sys.executable, "-Ximporttime", "-m", "taskmill", "--help"], capture_output=True, text=True)
    assert "schedules" in done.stdout
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"rich", "anyio", "msgspec", "sqlite3", "uvloop", "taskmill._durable"}


def test_help_needs_nothing_of_the_library():
    script = f"""
import sys, types
package = sys.modules["taskmill"] = types.ModuleType("taskmill")
package.__path__ = {taskmill.__path__!r}
sys.modules["asyncio"] = None
from taskmill.cli import main
main()
"""
    done = subprocess.run([sys.executable, "-c", script, "--help"], capture_output=True, text=True)
    assert "schedules" in done.stdout, done.stderr


@pytest.mark.parametrize(("stop", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 0)])
def test_top_follows_the_store_and_restores_the_terminal(cli, start, monkeypatch, stop, code):
    cli("migrate")
    monkeypatch.setenv("TERM", "xterm")
    ours, theirs = pty.openpty()
    top = start("top", "--interval", "0.1", stdout=theirs)
    os.close(theirs)
    with open(ours, "rb", buffering=0) as terminal:

        def read_until(text):
            seen = b""
            while text not in seen:
                seen += terminal.read(65536)

        read_until(b"No queues yet")
        cli("queues", "pause", "video")
        read_until(b"video (paused)")
        top.send_signal(stop)
        read_until(b"\x1b[?1049l")  # leaves the alternate screen
        assert top.exit_code() == code
    assert top.output.strip() == ""


def test_ctrl_c_at_a_question_changes_nothing(cli, start):
    cli("jobs", "submit", "echo")
    asking = start("jobs", "abort", "--all", stdin=subprocess.PIPE)
    with asking.stdin:
        asking.says("Abort 1 job?")
        asking.send_signal(signal.SIGINT)
        assert asking.exit_code() == 130
    assert "Traceback" not in asking.output
    assert len(listed(cli, "--status", "waiting")) == 1


@pytest.mark.parametrize(("stop", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 0)])
def test_the_dashboard_is_served_until_a_signal(cli, start, free_port, stop, code):
    cli("jobs", "submit", "echo")
    token = "a-long-enough-test-token"
    dashboard = start("dashboard", "--port", str(free_port), "--token", token)
    dashboard.says(f"127.0.0.1:{free_port}")
    headers = {"Authorization": f"Bearer {token}"}
    metrics = httpx.get(f"http://127.0.0.1:{free_port}/metrics", headers=headers, trust_env=False, timeout=60)
    assert 'taskmill_jobs{queue="default",status="waiting"} 1.0' in metrics.text
    second = cli("dashboard", "--port", str(free_port))
    assert second.code == 1
    assert len(second.err.splitlines()) == 1
    dashboard.send_signal(stop)
    assert dashboard.exit_code() == code
    assert "Traceback" not in dashboard.output
