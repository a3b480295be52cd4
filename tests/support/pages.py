"""Finds the Python blocks of Markdown pages, and runs them."""

import os
import re
import subprocess
import sys
import textwrap

import pytest
from sqlalchemy import make_url

FENCE = re.compile(r"^( *)```(?P<language>\w*)[^\n]*\n(?P<code>.*?)^\1```$", re.MULTILINE | re.DOTALL)
FILE_COMMENT = re.compile(r"# ([\w/]+\.py)\b")
POSTGRES_URL = re.compile(r"""postgresql(\+\w+)?://[^\s"']*""")


def scripts(pages):
    """For each block: its file's name, and all the files that it may use."""
    for page in pages:
        text = page.read_text()
        named = {}
        for block in FENCE.finditer(text):
            if block["language"] == "python":
                code = textwrap.dedent(block["code"])
                name = "example.py"
                if comment := FILE_COMMENT.match(code):
                    name = comment[1]
                    named[name] = code
                line = text.count("\n", 0, block.start()) + 1
                yield pytest.param(name, {**named, name: code}, id=f"{page.name}:{line}")


def write_files(files, folder, store):
    address = store.partition("://")[2]
    for name, code in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(POSTGRES_URL.sub(lambda url: f"postgresql{url[1] or ''}://{address}", code))


def django_settings(apps, store):
    url = make_url(store)
    database = {"NAME": url.database}
    if url.drivername == "sqlite":
        database |= {"ENGINE": "django.db.backends.sqlite3", "OPTIONS": {"transaction_mode": "IMMEDIATE"}}
    else:
        database |= {"ENGINE": "django.db.backends.postgresql", "HOST": url.host, "PORT": url.port}
        database |= {"USER": url.username, "PASSWORD": url.password}
    return f"INSTALLED_APPS = {apps!r}\nDATABASES = {{'default': {database!r}}}\n"


def set_up(files, folder, store):
    """Write the files, and return the environment to run them in. Django models get a project around them."""
    environment = {**os.environ, "TASKMILL_STORE": store, "PYTHONPATH": str(folder)}
    write_files(files, folder, store)
    apps = [name.split("/")[0] for name, code in files.items() if name.endswith("/models.py") and "django" in code]
    if apps:
        (folder / "site_settings.py").write_text(django_settings(apps, store))
        environment["DJANGO_SETTINGS_MODULE"] = "site_settings"
    return environment


def run_script(script, files, folder, store, python=sys.executable):
    environment = set_up(files, folder, store)
    command = [python, script]
    if environment.get("DJANGO_SETTINGS_MODULE") == "site_settings":
        module = script.removesuffix(".py").replace("/", ".")
        command = [python, "-c", f"import django; django.setup(); import {module}"]
    done = subprocess.run(
        command,
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=90,
    )
    assert done.returncode == 0, done.stderr
    assert not re.search("never (retrieved|awaited)|destroyed but it is pending", done.stderr), done.stderr
