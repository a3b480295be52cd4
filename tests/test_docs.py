"""Every Python block of the README and the docs runs, and every relative link leads somewhere.

Each block is a script of its own, run in an empty folder with a fresh store in `$TASKMILL_STORE`. A block whose
first line is a comment naming a file, such as `# shop/tasks.py`, is that file, and the later blocks of its page
can import it. PostgreSQL URLs are replaced by that of a fresh database, which is then the store too.
"""

import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path
from urllib.parse import unquote

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

FENCE = re.compile(r"^( *)```(?P<language>\w*)[^\n]*\n(?P<code>.*?)^\1```$", re.MULTILINE | re.DOTALL)
FILE_COMMENT = re.compile(r"# ([\w/]+\.py)\b")
POSTGRES_URL = re.compile(r"""postgresql(\+\w+)?://[^\s"']*""")
LINK = re.compile(r"\]\((?!\w+:)([^)\s]+)")


def scripts():
    """For each block: its file's name, and all the files that it may use."""
    for page in PAGES:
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


@pytest.mark.parametrize(("script", "files"), list(scripts()))
def test_the_block_runs(script, files, tmp_path, request):
    needs_postgres = any(map(POSTGRES_URL.search, files.values()))
    store = request.getfixturevalue("postgres_url" if needs_postgres else "sqlite_url")
    address = store.partition("://")[2]
    for name, code in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(POSTGRES_URL.sub(lambda url: f"postgresql{url[1] or ''}://{address}", code))
    done = subprocess.run(
        [sys.executable, script],
        cwd=tmp_path,
        env={**os.environ, "TASKMILL_STORE": store, "PYTHONPATH": str(tmp_path)},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=90,
    )
    assert done.returncode == 0, done.stderr
    assert not re.search("never (retrieved|awaited)|destroyed but it is pending", done.stderr), done.stderr


def prose(page):
    return FENCE.sub("", page.read_text())


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_lead_somewhere(page):
    for link in LINK.findall(re.sub(r"`[^`\n]*`", "", prose(page))):
        path, _, anchor = unquote(link).partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        if anchor and target.suffix == ".md":
            assert anchor in anchors(target), link
