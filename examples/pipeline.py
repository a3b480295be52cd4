"""Download texts, count their words in processes, and write one JSON line for each.

python examples/pipeline.py URLS.txt OUTPUT.jsonl

Each `map` reads only a little ahead of the next, so a slow disk slows the downloads and memory stays flat
however long the list is. A URL that keeps failing stops the run; the lines before it are kept.
"""

import argparse
import asyncio
import json
import os
import re
from collections import Counter
from collections.abc import Iterable
from typing import TextIO

import aiohttp

from taskmill import TaskQueue


def parse(download: tuple[str, str]) -> dict[str, object]:
    """At module level, where a process can import it."""
    url, text = download
    words = Counter(re.findall(r"\w+", text.lower()))
    return {"url": url, "words": words.total(), "commonest": [word for word, _ in words.most_common(3)]}


async def run(urls: Iterable[str], output: TextIO) -> int:
    async with (
        aiohttp.ClientSession(raise_for_status=True) as session,
        TaskQueue(8, timeout=30, retries=2) as network,
        TaskQueue(os.cpu_count() or 1, timeout=60, run_in="process") as processes,
        TaskQueue(1) as disk,
    ):

        async def download(url: str) -> str:
            async with session.get(url) as response:
                return await response.text(errors="replace")

        def write(record: dict[str, object]) -> None:
            output.write(json.dumps(record) + "\n")

        texts = network.map(download, urls, with_input=True)
        records = processes.map(parse, texts)
        async for _ in disk.map(write, records):
            pass
    return disk.stats().completed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("urls", help="a file with one URL per line")
    parser.add_argument("output", help="the file to write")
    options = parser.parse_args()
    with open(options.urls, encoding="utf-8") as lines, open(options.output, "w", encoding="utf-8") as output:
        written = asyncio.run(run((line.strip() for line in lines if line.strip()), output))
    print(f"{written} records written")
