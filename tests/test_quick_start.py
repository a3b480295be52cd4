"""The quick start's apps, each with the worker that the page starts for it."""

import contextlib
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.pages import scripts, set_up

PAGE = Path(__file__).parent.parent / "docs/quick-start.md"

FASTAPI_CLIENT = """
import time
from fastapi.testclient import TestClient
from app import app

with TestClient(app) as client:
    id = client.post("/counts?text=one+two").json()["id"]
with TestClient(app) as client:
    while (job := client.get(f"/counts/{id}").json())["status"] in ("waiting", "running"):
        time.sleep(0.05)
    assert job == {"status": "completed", "words": 2}, job
    assert client.get("/counts/unknown").status_code == 404
"""

DJANGO_CLIENT = """
import json
from unittest import mock
import django
django.setup()
from django.db import connection, transaction
from shop import views
from shop.models import Order
from shop.tasks import award_points
from taskmill.testing import RecordingQueue, job_context

with connection.schema_editor() as editor:
    editor.create_model(Order)
with transaction.atomic():
    views.place_order(None)
    transaction.set_rollback(True)
for answer in [views.place_order(None) for _ in range(5)]:
    views.queue.get(json.loads(answer.content)["job"]).result()
assert [order.points for order in Order.objects.all()] == [10] * 5

# What docs/testing.md advises.
recorder = RecordingQueue()
with transaction.atomic(), mock.patch("shop.views.queue", recorder.blocking()):
    order_id = json.loads(views.place_order(None).content)["order"]
    assert [job.args for job in recorder.submitted()] == [(order_id,)]
    with job_context(award_points):
        award_points(order_id)
assert Order.objects.get(id=order_id).points == 10
assert views.queue.count() == 5
"""


@contextlib.contextmanager
def running(command, **settings):
    with subprocess.Popen(command, **settings) as process:
        try:
            yield
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("last_file", "worker", "client"),
    [("app.py", "worker tasks", FASTAPI_CLIENT), ("shop/views.py", "worker shop.tasks --django", DJANGO_CLIENT)],
    ids=["fastapi", "django"],
)
def test_the_app_gets_its_jobs_done(last_file, worker, client, store_url, tmp_path):
    assert f"taskmill {worker}" in PAGE.read_text()
    files = dict(block.values for block in scripts([PAGE]))[last_file]
    place = {"cwd": tmp_path, "env": set_up(files, tmp_path, store_url)}
    taskmill = [sys.executable, "-m", "taskmill"]
    subprocess.run([*taskmill, "migrate"], check=True, **place)
    with running([*taskmill, *worker.split()], **place):
        subprocess.run([sys.executable, "-c", client], check=True, timeout=90, **place)
