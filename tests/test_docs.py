"""Every Python block of the README and the docs runs, and every relative link leads somewhere.

Each block is a script of its own, run in an empty folder with a fresh store in `$TASKMILL_STORE`. A block whose
first line is a comment naming a file, such as `# shop/tasks.py`, is that file, and the later blocks of its page
can import it. PostgreSQL URLs are replaced by that of a fresh database, which is then the store too.
From a Django `models.py` on, a page's blocks are imported in a Django project.
"""

import re
from pathlib import Path
from urllib.parse import unquote

import pytest

from tests.support.pages import FENCE, POSTGRES_URL, run_script, scripts

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

LINK = re.compile(r"\]\((?!\w+:)([^)\s]+)")


@pytest.mark.parametrize(("script", "files"), list(scripts(PAGES)))
def test_the_block_runs(script, files, tmp_path, request):
    needs_postgres = any(map(POSTGRES_URL.search, files.values()))
    run_script(script, files, tmp_path, request.getfixturevalue("postgres_url" if needs_postgres else "sqlite_url"))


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
