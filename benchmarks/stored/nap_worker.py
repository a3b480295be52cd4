"""A worker process for long jobs. Arguments: the store and the number of slots."""

import sys

import uvloop

from benchmarks.stored.tasks import nap
from taskmill import Worker

if __name__ == "__main__":
    uvloop.run(Worker(sys.argv[1], tasks=[nap], queues={"default": int(sys.argv[2])}).run())
