"""One campaign: a store, a fleet, the faults in a seeded order, and the check."""

import asyncio
import contextlib
import random
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from taskmill import DurableQueue
from tests.chaos import effects
from tests.chaos.checker import Violation, check
from tests.chaos.faults import FAULTS
from tests.chaos.fleet import PRODUCERS, Fleet, Overdue
from tests.chaos.history import History
from tests.chaos.ledger import Ledger
from tests.chaos.tasks import QUEUE_LIMIT
from tests.support.postgres import Cluster
from tests.support.proxy import Proxy

ROUND_SECONDS = 45
"""About how long one round of faults takes. Producers pace themselves to fill it."""
SLOWEST_RATE = 600
TRIES_PER_FAULT = 12


@dataclass
class Plan:
    store: str
    seed: int
    jobs: int
    rounds: int = 1
    faults: list | None = None
    """By default, all that apply to the store."""
    sabotage: str | None = None
    time_limit: float | None = None


@dataclass
class Report:
    history: History
    violations: list[Violation]
    struck: Counter
    seconds: float


@dataclass
class Store:
    name: str
    url: str
    path: Path | None = None
    cluster: Cluster | None = None
    proxies: dict[str, Proxy] = field(default_factory=dict)

    def url_for(self, role):
        return self.proxies[role].url if self.proxies else self.url


@contextlib.contextmanager
def open_store(name, folder):
    if name == "sqlite":
        yield Store(name, f"sqlite:///{folder / 'store.db'}", path=folder / "store.db")
        return
    with Cluster(fsync=True) as cluster, contextlib.ExitStack() as stack:
        proxies = {role: stack.enter_context(Proxy(cluster.url)) for role in ("producer", "worker", "effects")}
        try:
            yield Store(name, cluster.url, cluster=cluster, proxies=proxies)
        finally:
            (folder / "postgres.log").write_bytes(cluster.log.read_bytes())


def run_campaign(plan, folder, say=lambda text: None):
    """The ledger, the logs and a SQLite store are left in `folder`."""
    began = time.monotonic()
    deadline = began + (plan.time_limit or 240 * plan.rounds + plan.jobs / 500)
    ledger = Ledger(folder)
    with open_store(plan.store, folder) as store:
        _ask(store, lambda queue: queue.configure("limited", limit=QUEUE_LIMIT))
        effects.create(store.url)
        rate = max(plan.jobs / (ROUND_SECONDS * plan.rounds), SLOWEST_RATE) / PRODUCERS
        workers = [store.url_for("worker"), plan.sabotage or ""]
        producers = [store.url_for("producer"), str(plan.seed), str(rate)]
        with Fleet(ledger, deadline, workers, producers, store.url_for("effects")) as fleet:
            run = Run(plan, store, ledger, fleet, say)
            try:
                run.conduct()
            except Overdue as error:
                run.violations.append(Violation("unfinished", str(error)))
        if store.cluster and not store.cluster.is_running:
            store.cluster.start()
        history = History(ledger.events, effects.read(store.url))
    return Report(history, run.violations + check(history), run.struck, time.monotonic() - began)


class Run:
    def __init__(self, plan, store, ledger, fleet, say):
        self.store = store
        self.ledger = ledger
        self.fleet = fleet
        self.random = random.Random(plan.seed)
        self.struck = Counter()
        self.violations = []
        self._plan = plan
        self._say = say

    def conduct(self):
        plan = self._plan
        faults = plan.faults or FAULTS[plan.store]
        schedule = [fault for _ in range(plan.rounds) for fault in self.random.sample(faults, len(faults))]
        for _ in range(PRODUCERS):
            self.fleet.start("producer")
        self.wait_for_service()
        for fault in schedule:
            self._inject(fault)
        self.fleet.wait(f"{plan.jobs:,} jobs to be accepted", lambda: len(self.ledger.accepted) >= plan.jobs)
        self._wind_down()

    def wait_for_service(self):
        """Until every process is up, and every producer has had a new job go all the way."""
        for answered in [self._round_trip(producer) for producer in self.fleet.producers]:
            self.fleet.wait("a new job to be submitted, run and resolved", answered)
        self.fleet.wait("every process to be ready", self.fleet.is_ready)

    def _round_trip(self, producer):
        new = set()

        def closes_the_trip(event):
            if event.process == producer and event.what == "accepted":
                new.add(event.id)
            return event.process == producer and event.what == "resolved" and event.id in new

        return self.ledger.search(closes_the_trip)

    def _inject(self, fault):
        for _ in range(TRIES_PER_FAULT):
            self.fleet.pause(self.random.uniform(0.2, 1.0))
            self.ledger.note("fault", detail=fault.__name__)
            began = time.monotonic()
            struck = fault(self)
            self.wait_for_service()
            outcome = "struck" if struck else "missed"
            jobs = len(self.ledger.accepted)
            self._say(f"  {fault.__name__:20} {outcome} {time.monotonic() - began:5.1f} s {jobs:>10,} jobs so far")
            if struck:
                self.struck[fault.__name__] += 1
                return
        self.violations.append(Violation("fault not injected", fault.__name__))

    def _wind_down(self):
        fleet = self.fleet
        for producer in fleet.producers:
            fleet.tell(producer, "finish")
        fleet.wait("every handle to resolve", lambda: not fleet.producers)
        # Nobody awaits the children of a killed parent, or a job whose submit raised.
        fleet.wait("the store to empty", lambda: _is_empty(_ask(self.store, DurableQueue.stats)))
        fleet.wait("every worker to be ready", fleet.is_ready)
        fleet.replaces_workers = False
        for worker in fleet.workers.values():
            worker.terminate()
        fleet.wait("the workers to exit", lambda: not fleet.workers)


def _is_empty(stats):
    return not stats.waiting and not stats.running


def _ask(store, question):
    async def ask():
        async with DurableQueue(store.url) as queue:
            return await question(queue)

    return asyncio.run(ask())
