"""Crawl one site and list its broken links: one request at a time per host, and each URL once.

python examples/link_checker.py URL
"""

import argparse
import asyncio
import contextlib
import sys
import time
from email.utils import parsedate_to_datetime
from html.parser import HTMLParser

import aiohttp
from yarl import URL

from taskmill import Snooze, TaskQueue, current_job, task

MOST_ATTEMPTS = 4
LONGEST_PAUSE = 60


class Links(HTMLParser):
    def __init__(self, page: URL, html: str) -> None:
        super().__init__()
        self.page = page
        self.found: list[URL] = []
        self.feed(html)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "a" and (href := dict(attrs).get("href")):
            with contextlib.suppress(ValueError):
                link = self.page.join(URL(href.strip())).with_fragment(None)
                if link.scheme in ("http", "https") and link.host:
                    self.found.append(link)


def retry_after(header: str) -> float:
    """The header holds seconds or a date."""
    try:
        seconds = int(header) if header.isdigit() else parsedate_to_datetime(header).timestamp() - time.time()
    except ValueError:
        seconds = 1
    return min(max(seconds, 0), LONGEST_PAUSE)


async def check_site(session: aiohttp.ClientSession, start: URL) -> dict[URL, str | None]:
    """For each URL reached, what is wrong with it, or `None`."""
    problems: dict[URL, str | None] = {}

    # The key merges submissions of a URL that is still unfinished; `problems` remembers the finished ones.
    @task(key=str, group=lambda url: url.host_port_subcomponent)
    async def visit(url: URL) -> None:
        job = current_job()
        try:
            async with session.get(url) as response:
                if response.status in (429, 503) and job.attempt < MOST_ATTEMPTS:
                    # A snoozing job frees its slot but keeps its place in the group, so only this host waits.
                    raise Snooze(retry_after(response.headers.get("Retry-After", "")))
                ours = url == start or response.url.origin() == start.origin()
                is_page = response.ok and ours and response.content_type == "text/html"
                html = await response.text(errors="replace") if is_page else ""
        except (aiohttp.ClientError, TimeoutError) as error:
            problems[url] = type(error).__name__
            return
        problems[url] = None if response.ok else f"HTTP {response.status}"
        for link in Links(response.url, html).found:
            if link not in problems:
                await job.queue.submit(visit, link)

    async with TaskQueue(16) as queue:  # leaving the block waits for the jobs that jobs made, too
        await queue.submit(visit, start)
    return problems


async def main(start: URL) -> int:
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=30)) as session:
        problems = await check_site(session, start)
    broken = sorted(f"{url}: {problem}" for url, problem in problems.items() if problem)
    print(*broken, f"{len(problems)} checked, {len(broken)} broken", sep="\n")
    return 1 if broken else 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", type=URL)
    url = parser.parse_args().url
    if url.scheme not in ("http", "https") or not url.host:
        parser.error(f"the URL must start with http:// or https://, got {str(url)!r}")
    sys.exit(asyncio.run(main(url.with_fragment(None))))
